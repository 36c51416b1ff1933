import { bytesOf, FLAG, ID, nullable, NUMBER, USER, ZERO, type SchemaBuilder } from "../schema-builder.js";

export async function createSessionTables(schema: SchemaBuilder): Promise<void> {
  await schema.createTable("revocations", {
    columns: { user: USER, device_id: ID, version: NUMBER, signed_out_at: ZERO, banned_until: ZERO },
    key: ["user", "device_id"],
    indexes: { version: ["version"] },
  });
  await schema.createTable("presence", {
    columns: {
      user: USER,
      hidden: FLAG,
      nodes: nullable(bytesOf(255)),
      platforms: nullable(bytesOf(4096)),
      seen_at: NUMBER,
      changed_at: NUMBER,
    },
    key: ["user"],
    indexes: { nodes: ["nodes"] },
  });
}
