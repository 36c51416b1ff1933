import { CONVERSATION_ID, FLAG, NUMBER, type SchemaBuilder } from "../../schema-builder.js";

export async function addChatState(schema: SchemaBuilder): Promise<void> {
  await schema.createTable("pairs", { columns: { id: CONVERSATION_ID, version: NUMBER }, key: ["id"] });
  await schema.addColumn("members", "history_unread", FLAG);
}
