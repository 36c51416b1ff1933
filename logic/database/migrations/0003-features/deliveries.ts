import { BLOB, bytesOf, CONVERSATION_ID, NUMBER, USER, type SchemaBuilder } from "../../schema-builder.js";

export async function addDeliveryTables(schema: SchemaBuilder): Promise<void> {
  await schema.createTable("reminder_queue", {
    columns: { app: bytesOf(32), made_at: NUMBER, payload: BLOB },
    key: "serial",
    indexes: { by_app: ["app", "id"] },
  });
  await schema.createTable("reminders", {
    columns: { conversation: NUMBER, user: USER, seq: NUMBER, thread_seq: NUMBER, sent_at: NUMBER },
    key: ["conversation", "user"],
    indexes: { by_user: ["user"] },
  });
  await schema.createTable("user_activity", {
    columns: { user: USER, kind: bytesOf(16), recorded_at: NUMBER, payload: BLOB },
    key: ["user", "kind"],
    indexes: { by_age: ["recorded_at"] },
  });
  await schema.createTable("notification_records", {
    columns: {
      user: USER,
      conversation_id: CONVERSATION_ID,
      // A provider, a space and a device's id.
      target: bytesOf(144),
      slot: NUMBER,
      from_seq: NUMBER,
      to_seq: NUMBER,
      outcome: bytesOf(32),
      answer: bytesOf(200),
      attempt: NUMBER,
      recorded_at: NUMBER,
    },
    key: ["user", "conversation_id", "target", "slot"],
    indexes: { by_age: ["recorded_at"] },
  });
  await schema.createTable("just_erased", { columns: { user: USER, erased_at: NUMBER }, key: ["user"] });
}
