import { BLOB, bytesOf, FLAG, ID, NUMBER, USER, ZERO, type SchemaBuilder } from "../../schema-builder.js";

export async function addThreads(schema: SchemaBuilder): Promise<void> {
  await schema.addColumn("conversations", "last_reply_seq", ZERO);
  await schema.addColumn("conversations", "last_reply_at", ZERO);
  await schema.createTable("threads", {
    columns: { conversation: NUMBER, root_seq: NUMBER, newest_seq: NUMBER, newest_at: NUMBER, summary: BLOB },
    key: ["conversation", "root_seq"],
  });
  await schema.createTable("thread_events", {
    columns: { conversation: NUMBER, root_seq: NUMBER, seq: NUMBER, sender: ID, counts: FLAG, summary: BLOB },
    key: ["conversation", "root_seq", "seq"],
    indexes: { by_seq: ["conversation", "seq"] },
  });
  await schema.createTable("thread_runs", {
    columns: { conversation: NUMBER, from_seq: NUMBER, to_seq: NUMBER, min_root_seq: NUMBER },
    key: ["conversation", "from_seq"],
    // SQLite prefers the key to an index that lacks a column, and would read all of a conversation's runs.
    indexes: { by_end: ["conversation", "to_seq", "min_root_seq"] },
  });
  await schema.createTable("thread_follows", {
    columns: {
      conversation: NUMBER,
      root_seq: NUMBER,
      user: USER,
      reason: bytesOf(16),
      followed_at: NUMBER,
      read_seq: NUMBER,
    },
    key: ["conversation", "root_seq", "user"],
    indexes: { by_user: ["user", "reason", "followed_at"] },
  });
}
