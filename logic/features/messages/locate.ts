import { Refusal } from "../../../common/errors.js";
import { conversationRefOf, type ConversationRef } from "../../../common/ids.js";
import type { Db } from "../../database/database.js";

const MAX_MESSAGE_ID = 2n ** 63n - 1n;

/** Where one of an app's messages is stored, if it is. */
export async function locateMessage(
  db: Db,
  app: string,
  messageId: string,
): Promise<{ ref: ConversationRef; seq: number } | undefined> {
  if (!/^\d{1,19}$/.test(messageId) || BigInt(messageId) > MAX_MESSAGE_ID)
    throw new Refusal("INVALID_FIELD", "messageId must be the string of digits that send gave.");
  const row = await db
    .selectFrom("events")
    .innerJoin("conversations", "conversations.conversation", "events.conversation")
    .select(["id", "seq"])
    .where("message_id", "=", messageId)
    .executeTakeFirst();
  const ref = row && conversationRefOf(row.id);
  return ref?.app === app ? { ref, seq: row!.seq } : undefined;
}
