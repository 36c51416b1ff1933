import { bytesOf, CONVERSATION_ID, nullable, NUMBER, USER, ZERO, type SchemaBuilder } from "../schema-builder.js";

export async function createContentTables(schema: SchemaBuilder): Promise<void> {
  await schema.createTable("streams", {
    columns: { conversation: NUMBER, seq: NUMBER, received: NUMBER, due_at: NUMBER },
    key: ["conversation", "seq"],
    indexes: { by_due: ["due_at"] },
  });
  await schema.createTable("uploads", {
    columns: {
      id: bytesOf(32),
      state: bytesOf(16),
      user: nullable(USER),
      address: CONVERSATION_ID,
      name: bytesOf(255),
      content_type: bytesOf(255),
      size: NUMBER,
      conversation: ZERO,
      seq: ZERO,
      due_at: nullable(NUMBER),
    },
    key: ["id"],
    indexes: { by_user: ["user"], by_message: ["conversation", "seq"], by_due: ["due_at"] },
  });
}
