import {
  BLOB,
  bytesOf,
  CONVERSATION_ID,
  ID,
  nullable,
  NUMBER,
  USER,
  type SchemaBuilder,
} from "../../schema-builder.js";

export async function addOperators(schema: SchemaBuilder): Promise<void> {
  const app = bytesOf(32);
  await schema.createTable("operator_sessions", {
    columns: {
      digest: bytesOf(64),
      state: bytesOf(16),
      name: ID,
      role: bytesOf(16),
      app,
      started_at: NUMBER,
      ends_at: NUMBER,
    },
    key: ["digest"],
    indexes: { by_name: ["name", "digest"], by_end: ["ends_at"] },
  });
  await schema.createTable("audit", {
    columns: {
      app,
      id: bytesOf(32),
      kind: bytesOf(16),
      operator: ID,
      user: nullable(USER),
      address: nullable(CONVERSATION_ID),
      reason: nullable(BLOB),
      payload: BLOB,
    },
    key: ["app", "id"],
    indexes: {
      by_kind: ["app", "kind", "id"],
      by_operator: ["app", "operator", "id"],
      by_user: ["user", "id"],
      by_address: ["address", "id"],
    },
  });
}
