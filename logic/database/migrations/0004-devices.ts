import { bytesOf, FLAG, ID, NUMBER, USER, type SchemaBuilder } from "../schema-builder.js";

export async function createDeviceTables(schema: SchemaBuilder): Promise<void> {
  await schema.createTable("devices", {
    columns: {
      user: USER,
      device_id: ID,
      provider: bytesOf(16),
      token: bytesOf(4096),
      p256dh: ID,
      auth: ID,
      digest: bytesOf(64),
      registered_at: NUMBER,
    },
    key: ["user", "device_id"],
    unique: { by_digest: ["digest"] },
  });
  await schema.createTable("notification_choices", { columns: { user: USER, previews: FLAG }, key: ["user"] });
}
