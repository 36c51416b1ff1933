// Which conversations come next in a user's list.
import { sql } from "kysely";
import { MAX_CLOCK_SKEW_MS } from "../../../common/clock.js";
import type { Kind, Qualified } from "../../../common/ids.js";
import type { Db } from "../../database/database.js";
import { activeAtInSql } from "./activity.js";
import { currentEntries, SHELVES, unindexedOf, type Inbox } from "./inbox.js";
import { HAS_NEWER_MESSAGE } from "./unread.js";

export type SortKey = [pinned: number, listedAt: number, conversation: number];

export interface ListQuery {
  user: Qualified;
  inbox: Inbox | undefined;
  kind: Kind | undefined;
  unreadOnly: boolean;
  includeHidden: boolean;
  after: SortKey | undefined;
  /** The first page's time, by which all pages are ordered. */
  now: number;
  limit: number;
}

const comesAfter = ({ after, now }: ListQuery, table: string) =>
  after
    ? sql<boolean>`(pinned, ${activeAtInSql(now)}, ${sql.table(table)}.conversation) < (${sql.join(after)})`
    : sql<boolean>`true`;

/** A private chat is listed from its first message on: a block or a friendship alone does not show it. */
function fromLog(db: Db, list: ListQuery) {
  let query = unindexedOf(db, list.user, list.inbox)
    .select(["pinned", activeAtInSql(list.now).as("listed_at"), "members.conversation as conversation"])
    .where("to_seq", "=", 0)
    .where("from_seq", ">", 0)
    .where("kind", "!=", "lobby")
    .where("active_at", ">", 0)
    .where(comesAfter(list, "members"));
  if (list.kind) query = query.where("kind", "=", list.kind);
  if (list.unreadOnly) query = query.where(HAS_NEWER_MESSAGE);
  if (!list.includeHidden) query = query.whereRef("last_message_seq", ">=", "hidden_below_seq");
  return query;
}

function shelvesOf({ unreadOnly, includeHidden }: ListQuery): number[] {
  const shelves: number[] = [SHELVES.unread, SHELVES.mutedUnread];
  if (includeHidden) shelves.push(SHELVES.hiddenUnread);
  if (!unreadOnly) shelves.push(SHELVES.read);
  if (!unreadOnly && includeHidden) shelves.push(SHELVES.hiddenRead);
  return shelves;
}

/** The head of each run of entries that the index holds in the list's order, and the entries from a wrong clock. */
function fromInbox(db: Db, inbox: Inbox, list: ListQuery) {
  const { after, now, limit } = list;
  const shelves = shelvesOf(list);
  const latest = now + MAX_CLOCK_SKEW_MS;
  const entries = currentEntries(db, inbox)
    .select(["pinned", activeAtInSql(now).as("listed_at"), "conversation"])
    .where(comesAfter(list, "inbox_entries"));
  const pins = after?.[0] === 0 ? ([0] as const) : ([0, 1] as const);
  const runs = shelves.flatMap((shelf) =>
    pins.map((pinned) =>
      entries
        .where("shelf", "=", shelf)
        .where("pinned", "=", pinned)
        .where("active_at", "<=", pinned === after?.[0] ? Math.min(after[1], latest) : latest)
        .orderBy("active_at", "desc")
        .orderBy("conversation", "desc")
        .limit(limit),
    ),
  );
  return [
    ...runs.map((run) => db.selectFrom(run.as("run")).selectAll()),
    entries.where("shelf", "in", shelves).where("pinned", "in", pins).where("active_at", ">", latest),
  ];
}

/** The sort keys of the next conversations that may be in the list. */
export function nextInList(db: Db, list: ListQuery) {
  const { inbox, kind = "private" } = list;
  return fromLog(db, list)
    .unionAll(inbox && kind === "private" ? fromInbox(db, inbox, list) : [])
    .orderBy("pinned", "desc")
    .orderBy("listed_at", "desc")
    .orderBy("conversation", "desc")
    .limit(list.limit);
}
