import {
  BLOB,
  bytesOf,
  CONVERSATION_ID,
  FLAG,
  ID,
  nullable,
  NUMBER,
  USER,
  ZERO,
  type SchemaBuilder,
} from "../schema-builder.js";

const WORD = bytesOf(16);
const APP = bytesOf(32);

async function createConversationTables(schema: SchemaBuilder): Promise<void> {
  await schema.createTable("counters", { columns: { name: bytesOf(64), value: NUMBER }, key: ["name"] });
  await schema.createTable("workers", {
    columns: { worker: NUMBER, holder: bytesOf(64), ends_at: NUMBER },
    key: ["worker"],
  });
  await schema.createTable("conversations", {
    columns: {
      conversation: NUMBER,
      id: CONVERSATION_ID,
      kind: WORD,
      head: NUMBER,
      floor_seq: NUMBER,
      members_seq: NUMBER,
      revised_seq: NUMBER,
      last_message_seq: NUMBER,
      member_count: NUMBER,
      active_at: NUMBER,
      changed_at: NUMBER,
      due_at: nullable(NUMBER),
      pruned_seq: ZERO,
      details: nullable(BLOB),
    },
    key: ["conversation"],
    unique: { by_id: ["id"] },
    indexes: { by_due: ["due_at"] },
  });
  await schema.createTable("members", {
    columns: {
      conversation: NUMBER,
      user: USER,
      state: { ...WORD, fallback: "none" },
      role: { ...WORD, fallback: "member" },
      from_seq: ZERO,
      to_seq: ZERO,
      joined_seq: ZERO,
      joined_at: ZERO,
      changed_seq: ZERO,
      silenced_until: ZERO,
      last_sent_at: ZERO,
      read_seq: ZERO,
      read_at: ZERO,
      delivered_seq: ZERO,
      pinned: FLAG,
      muted: FLAG,
      hidden_below_seq: ZERO,
      cleared_seq: ZERO,
    },
    key: ["conversation", "user"],
    indexes: {
      by_user: ["user", "conversation", "from_seq", "to_seq"],
      by_change: ["conversation", "changed_seq", "user"],
    },
  });
  await schema.createTable("events", {
    columns: {
      conversation: NUMBER,
      seq: NUMBER,
      sender: ID,
      client_id: nullable(ID),
      message_id: nullable(NUMBER),
      counts: FLAG,
      sent_at: NUMBER,
      format: { ...FLAG, fallback: 1 },
      payload: BLOB,
    },
    key: ["conversation", "seq"],
    unique: { by_client_id: ["conversation", "sender", "client_id"] },
    indexes: { by_message_id: ["message_id"] },
  });
  await schema.createTable("mentions", {
    columns: { conversation: NUMBER, user_id: ID, seq: NUMBER, sender: ID },
    key: ["conversation", "user_id", "seq"],
  });
  await schema.createTable("outbox", { columns: { due_at: NUMBER, payload: BLOB }, key: "serial" });
  await schema.createTable("users", { columns: { user: USER, version: ZERO, profile: nullable(BLOB) }, key: ["user"] });
  await schema.createTable("list_items", {
    columns: { user: USER, list: WORD, id: CONVERSATION_ID, seq: NUMBER, removed: FLAG, payload: BLOB },
    key: ["user", "list", "id"],
    indexes: { by_seq: ["user", "list", "seq"] },
  });
}

async function createContentTables(schema: SchemaBuilder): Promise<void> {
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

async function createSessionTables(schema: SchemaBuilder): Promise<void> {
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

async function createDeviceTables(schema: SchemaBuilder): Promise<void> {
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

async function createFeedTables(schema: SchemaBuilder): Promise<void> {
  await schema.createTable("feed", {
    columns: { app: APP, made_at: NUMBER, size: NUMBER, done: ZERO, payload: BLOB },
    key: "serial",
    indexes: { by_app: ["app", "id"] },
  });
  await schema.createTable("feed_turns", { columns: { app: APP, holder: bytesOf(64), ends_at: NUMBER }, key: ["app"] });
}

export async function createFirstTables(schema: SchemaBuilder): Promise<void> {
  await createConversationTables(schema);
  await createContentTables(schema);
  await createSessionTables(schema);
  await createDeviceTables(schema);
  await createFeedTables(schema);
}
