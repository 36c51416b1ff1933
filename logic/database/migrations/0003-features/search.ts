import { BLOB, NUMBER, type SchemaBuilder } from "../../schema-builder.js";

export async function addSearchIndex(schema: SchemaBuilder): Promise<void> {
  await schema.createTable("search_blocks", {
    columns: { conversation: NUMBER, seq: NUMBER, oldest_at: NUMBER, newest_at: NUMBER, signature: BLOB },
    key: ["conversation", "seq"],
    hasLargeRows: true,
  });
  await schema.createTable("search_progress", {
    columns: { conversation: NUMBER, indexed_seq: NUMBER, followed_seq: NUMBER, dropped_seq: NUMBER, version: NUMBER },
    key: ["conversation"],
  });
}
