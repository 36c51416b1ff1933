// Makes and stores the entries of an inbox.
import { sql } from "kysely";
import { conversationRefOf, unqualify, type Qualified } from "../../../common/ids.js";
import type { Caller } from "../../auth/caller.js";
import { ConversationState } from "../../core/model/state.js";
import { viewOf, type View } from "../../core/reader/conversation-reader.js";
import { lockIdle } from "../../core/store/conversations.js";
import { selectInChunks, upsertAll } from "../../database/bulk.js";
import type { Db } from "../../database/database.js";
import { usingIndex } from "../../database/hints.js";
import type { Deps } from "./deps.js";
import { IS_INDEXABLE, membershipsIn, SHELVES, type Inbox } from "./inbox.js";
import { IS_SYNCED, levelFor, POSITION } from "./positions.js";
import type { InboxEntry } from "./tables.js";
import { countUnread } from "./unread.js";

const indexableAmong = (db: Db, user: Qualified, keys: number[]) => membershipsIn(db, user, keys).where(IS_INDEXABLE);

const seqAndLevelOf = (user: Qualified) =>
  [
    sql<number>`case when ${IS_SYNCED} then ${POSITION} else 0 end`.as("seq"),
    sql<number>`case when ${IS_SYNCED} then ${levelFor(user)} else 0 end`.as("level"),
  ] as const;

/** While these stay the same, so does a conversation's entry. */
const readFacts = (db: Db, user: Qualified, keys: number[]) =>
  selectInChunks(keys, (chunk) =>
    indexableAmong(db, user, chunk)
      .select(["members.conversation", "read_seq", "pinned", "muted", "hidden_below_seq"])
      .select(seqAndLevelOf(user)),
  );

type Facts = Awaited<ReturnType<typeof readFacts>>[number];
type Listing = Pick<InboxEntry, "shelf" | "pinned" | "active_at" | "unread">;
export type Versions = Omit<InboxEntry, keyof Listing | "user">;

async function readEntries(db: Db, user: Qualified, keys: number[]): Promise<Map<number, InboxEntry>> {
  const rows = await selectInChunks(keys, (chunk) =>
    db
      .selectFrom(usingIndex("inbox_entries", "primary"))
      .selectAll()
      .where("conversation", "in", chunk)
      .where("user", "=", user),
  );
  return new Map(rows.map((row) => [row.conversation, row]));
}

const NEVER_INDEXED = { seq: 0, level: 0, version: 0, moved_version: 0, earlier_seq: 0, earlier_version: 0 };

/** An entry takes `version` only for what its user may know of, so a token shows nothing else. */
function versionsOf({ conversation, seq, level }: Facts, entry: InboxEntry | undefined, version: number): Versions {
  const before = entry ?? NEVER_INDEXED;
  const hasMoved = seq !== before.seq;
  return {
    conversation,
    seq,
    level,
    version: hasMoved || level !== before.level ? version : before.version,
    moved_version: hasMoved ? version : before.moved_version,
    earlier_seq: hasMoved ? before.seq : before.earlier_seq,
    earlier_version: hasMoved ? before.moved_version : before.earlier_version,
  };
}

/** What these conversations' entries would say if they were indexed after every other change. It stores nothing. */
export async function previewVersions(db: Db, user: Qualified, keys: number[]): Promise<Versions[]> {
  const entries = await readEntries(db, user, keys);
  const facts = await readFacts(db, user, keys);
  return facts.map((each) => versionsOf(each, entries.get(each.conversation), Infinity));
}

function shelfOf({ state, row }: View, unread: number): number {
  if (state.ref.kind !== "private" || state.activeAt === 0) return SHELVES.unlisted;
  if (state.lastMessageSeq < row!.hidden_below_seq) return unread ? SHELVES.hiddenUnread : SHELVES.hiddenRead;
  if (!unread) return SHELVES.read;
  return row!.muted ? SHELVES.mutedUnread : SHELVES.unread;
}

/** How each conversation is listed, and the row from which that was worked out. */
async function readListings(db: Db, user: Qualified, keys: number[], payer?: Caller) {
  const entries = await readEntries(db, user, keys);
  const rows = await indexableAmong(db, user, keys)
    .selectAll("members")
    .selectAll("conversations")
    .select(seqAndLevelOf(user))
    .execute();
  const views = rows.map((row) => {
    const view = viewOf(new ConversationState(conversationRefOf(row.id), row), unqualify(user), row);
    // A message never becomes unread again, so a bot's long run of its own messages is passed over only once.
    const entry = entries.get(row.conversation);
    return entry?.unread === 0 ? { ...view, minSeq: Math.max(view.minSeq, entry.seq + 1) } : view;
  });
  const counts = await countUnread(db, views, payer);
  return new Map(
    rows.map((row, i) => {
      const { conversation, pinned, active_at } = row;
      const unread = counts.get(conversation) ?? 0;
      const listing: Listing = { shelf: shelfOf(views[i]!, unread), pinned, active_at, unread };
      return [conversation, { row, listing }];
    }),
  );
}

const areTrueOf = (facts: Facts, row: Facts | undefined) =>
  (Object.keys(facts) as (keyof Facts)[]).every((name) => facts[name] === row?.[name]);

export async function readInboxVersion(db: Db, user: Qualified): Promise<number> {
  return (await db.selectFrom("inboxes").select("version").where("user", "=", user).executeTakeFirst())?.version ?? 0;
}

/** Locks the inbox until the transaction ends, so that its versions become visible in order. */
async function lockInbox(db: Db, user: Qualified): Promise<number> {
  await db
    .insertInto("inboxes")
    .values({ user, version: 0 })
    .onConflict((conflict) => conflict.column("user").doUpdateSet({ version: sql`version` }))
    .execute();
  return readInboxVersion(db, user);
}

/**
 * Indexes a few conversations, and returns how many. It counts before it takes any lock, so that sends wait only for
 * a short transaction. A conversation that has changed in between stays unindexed.
 */
export async function indexConversations(
  { database, transact }: Pick<Deps, "database" | "transact">,
  { user, generation }: Inbox,
  keys: number[],
  payer?: Caller,
): Promise<number> {
  const listings = await readListings(database.reads, user, keys, payer);

  return transact(async ({ db }) => {
    const version = (await lockInbox(db, user)) + 1;
    const facts = await readFacts(db, user, await lockIdle(db, keys));
    const unchanged = facts.filter((each) => areTrueOf(each, listings.get(each.conversation)?.row));
    if (unchanged.length === 0) return 0;
    const indexed = unchanged.map(({ conversation }) => conversation);
    const before = await readEntries(db, user, indexed);
    const entries = unchanged.map((each) => ({
      user,
      ...listings.get(each.conversation)!.listing,
      ...versionsOf(each, before.get(each.conversation), version),
    }));

    const marks = indexed.map((conversation) => ({ conversation, user, indexed_in: generation }));
    await upsertAll(db, "inbox_entries", ["conversation", "user"], entries);
    await upsertAll(db, "members", ["conversation", "user"], marks);
    if (entries.some((entry) => entry.version === version))
      await upsertAll(db, "inboxes", ["user"], [{ user, version }]);
    await db
      .updateTable("conversations")
      .set({ is_indexed: 1 })
      .where("conversation", "in", indexed)
      .where("kind", "=", "private")
      .where("is_indexed", "=", 0)
      .execute();
    return entries.length;
  });
}
