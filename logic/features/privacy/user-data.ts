import { sql } from "kysely";
import { appOf, isSystemChat, SYSTEM, unqualify, type Qualified } from "../../../common/ids.js";
import { conversationsOfKind } from "../../core/store/conversations.js";
import type { Db } from "../../database/database.js";

/** Every conversation that may hold a user's data, by key. It has all lobbies, since posting there leaves no member row. */
export async function conversationsTouchedBy(
  db: Db,
  user: Qualified,
): Promise<{ conversation: number; id: Qualified }[]> {
  const joined = await db
    .selectFrom("members")
    .innerJoin("conversations", "conversations.conversation", "members.conversation")
    .select(["members.conversation", "id"])
    .where("user", "=", user)
    .where("kind", "!=", "lobby")
    .execute();
  const lobbies = await conversationsOfKind(db, appOf(user), "lobby").select(["conversation", "id"]).execute();
  return [...joined, ...lobbies].sort((a, b) => a.conversation - b.conversation);
}

interface Found {
  conversation: number;
  id: Qualified;
}

const hasGrownSinceErasure = (user: Qualified) => sql<boolean>`conversations.head > coalesce((
  select through_seq from erasures where erasures.user = ${user} and erasures.conversation = conversations.conversation
), 0)`;

/** A page of the conversations, other than lobbies, in which a user may have something that is not erased. */
export const findUnerasedChats = (db: Db, user: Qualified, after: Found | undefined, limit: number): Promise<Found[]> =>
  db
    .selectFrom("members")
    .innerJoin("conversations", "conversations.conversation", "members.conversation")
    .select(["members.conversation", "id"])
    .where("members.user", "=", user)
    .where("members.conversation", ">", after?.conversation ?? 0)
    .where("kind", "!=", "lobby")
    .where((row) => row.or([hasGrownSinceErasure(user), sql<boolean>`read_seq + delivered_seq + pinned + muted > 0`]))
    .orderBy("members.conversation")
    .limit(limit)
    .execute();

export const findUnerasedLobbies: typeof findUnerasedChats = (db, user, after, limit) =>
  conversationsOfKind(db, appOf(user), "lobby", after && unqualify(after.id))
    .select(["conversation", "id"])
    .where(hasGrownSinceErasure(user))
    .limit(limit)
    .execute();

/** The senders whose events are the user's data. In their chats with the system, that includes the system. */
export const authorsFor = (conversationId: string, userId: string) =>
  isSystemChat(conversationId) ? [userId, SYSTEM] : [userId];
