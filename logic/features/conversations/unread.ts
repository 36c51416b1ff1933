// Unread counts are derived from the log when asked for. Nothing counts them up, so nothing can drift.
import { sql, type RawBuilder } from "kysely";
import { chunks } from "../../../common/collections.js";
import { qualify } from "../../../common/ids.js";
import { PER_ROW, SHARED } from "../../api/costs.js";
import type { Caller } from "../../auth/caller.js";
import { POLICIES } from "../../core/model/kinds.js";
import type { View } from "../../core/reader/conversation-reader.js";
import { joinSpans, lengthOf, walkTimeline } from "../../core/reader/timeline.js";
import { chargeForScan } from "../../core/store/scan-cost.js";
import type { Db } from "../../database/database.js";
import { EVERY_MEMBER } from "../messages/mentions.js";
import { hasNotBlocked } from "../users/ties.js";

export const MAX_UNREAD = 999;
/** How many events the first query counts: enough to reach the cap, even with some that are not messages. */
const FIRST_WINDOW = 1100;
/** Up to this many events are read one by one, replies and all, since finding the timeline among them takes a query. */
const MAX_UNWALKED = 256;
/** Reading this many replies costs about as much as one more range in a query. */
const MAX_READ_GAP = 32;
/** Well within SQLite's limit on an expression's depth. */
const RANGES_PER_QUERY = 100;

/** The read mark, or the point before which nothing counts: what was said before joining, or has been cleared. */
export function readSeqOf({ row }: View): number {
  if (!row) return 0;
  const firstSeq = row.history_unread ? row.from_seq : row.joined_seq;
  return Math.max(row.read_seq, firstSeq - 1, row.cleared_seq);
}

/** For `members` joined to `conversations`. Whether that message is unread shows only when it is counted. */
export const HAS_NEWER_MESSAGE = sql<boolean>`last_message_seq > read_seq
  and (last_message_seq >= joined_seq or history_unread = 1)`;

export const firstUnreadSeq = (view: View) => Math.max(readSeqOf(view) + 1, view.minSeq);

/** Picks, of `members` joined to `conversations`, those that add to a user's total: the muted and the hidden do not. */
export const ADDS_TO_TOTAL = sql<boolean>`to_seq = 0 and from_seq > 0 and kind <> 'lobby' and muted = 0
  and last_message_seq >= hidden_below_seq and ${HAS_NEWER_MESSAGE}`;

/** Events that one reader has not read. */
interface Range {
  app: string;
  key: number;
  readerId: string;
  fromSeq: number;
  toSeq: number;
  /** Replies in threads may lie between them. */
  hasReplies: boolean;
}

const unreadRanges = (views: View[]): Range[] =>
  views
    .filter(({ row, state }) => row?.state === "member" && POLICIES[state.ref.kind].notifiesOffline)
    .map((view) => ({
      app: view.state.ref.app,
      key: view.state.key,
      readerId: view.readerId,
      fromSeq: firstUnreadSeq(view),
      toSeq: view.state.lastMessageSeq,
      hasReplies: view.state.lastReplySeq >= view.minSeq,
    }))
    .filter(({ fromSeq, toSeq }) => fromSeq <= toSeq);

/** Adds to `counts` the rows in each range that others sent and that match. */
async function countInto(
  counts: Map<number, number>,
  db: Db,
  table: "events" | "mentions",
  ranges: Range[],
  matches: (range: Range) => RawBuilder<unknown>,
): Promise<void> {
  for (const some of chunks(ranges, RANGES_PER_QUERY)) {
    const conditions = some.map((range) => {
      const { key, readerId, fromSeq, toSeq } = range;
      // As parameters, so that SQLite keeps few of these large statements prepared.
      const inRange = sql`conversation = ${key} and seq between ${fromSeq} and ${toSeq}`;
      // `nullif` stands for `<>`, so that no database prefers the index of senders to the range.
      return sql`(${inRange} and nullif(sender, ${readerId}) is not null and ${matches(range)})`;
    });
    const rows = await db
      .selectFrom(table)
      .select(["conversation", (row) => row.fn.countAll<number>().as("found")])
      .where(sql<boolean>`${sql.join(conditions, sql` or `)}`)
      .groupBy("conversation")
      .execute();
    for (const { conversation, found } of rows) counts.set(conversation, (counts.get(conversation) ?? 0) + found);
  }
}

/** The parts of a range that hold its first `size` events of the timeline, and where the rest of it begins. */
async function nextWindow(db: Db, range: Range, size: number, payer?: Caller) {
  if (!range.hasReplies || lengthOf(range) <= MAX_UNWALKED) {
    const toSeq = Math.min(range.toSeq, range.fromSeq + size - 1);
    return { parts: [{ ...range, toSeq }], restSeq: toSeq + 1 };
  }
  const { timeline, runs } = await walkTimeline(db, range.key, range, 1, size);
  const spans = joinSpans(timeline, MAX_READ_GAP);
  if (payer) payer.extraCost += SHARED + PER_ROW * spans.length;
  chargeForScan(payer, runs.length);
  const restSeq = Math.max(timeline.at(-1)?.toSeq ?? 0, runs.at(-1)?.toSeq ?? 0) + 1;
  return { parts: spans.map((span) => ({ ...range, ...span })), restSeq };
}

/**
 * Unread counts by conversation key. A long log is counted in growing windows, and only as far as the cap. A run of
 * events that do not count has no bound, so `payer` is charged for all that were read.
 */
export async function countUnread(db: Db, views: View[], payer?: Caller): Promise<Map<number, number>> {
  const counts = new Map<number, number>();
  let remaining = unreadRanges(views);
  for (let size = FIRST_WINDOW; remaining.length > 0; size *= 2) {
    const windows: Range[] = [];
    for (const range of remaining) {
      const { parts, restSeq } = await nextWindow(db, range, size, payer);
      windows.push(...parts);
      range.fromSeq = restSeq;
    }
    await countInto(counts, db, "events", windows, () => sql`counts = 1`);
    for (const window of windows) chargeForScan(payer, lengthOf(window));
    remaining = remaining.filter(({ key, fromSeq, toSeq }) => fromSeq <= toSeq && (counts.get(key) ?? 0) < MAX_UNREAD);
  }
  return new Map([...counts].map(([key, count]) => [key, Math.min(count, MAX_UNREAD)]));
}

/** The keys of the conversations in which an unread message mentions the reader, who has not blocked its sender. */
export async function findMentions(db: Db, views: View[], payer?: Caller): Promise<Set<number>> {
  const counts = new Map<number, number>();
  await countInto(
    counts,
    db,
    "mentions",
    unreadRanges(views),
    ({ app, readerId }) => sql`user_id in (${readerId}, ${EVERY_MEMBER})
      and ${hasNotBlocked(sql`${qualify(app, readerId)}`, sql.ref("mentions.sender"))}`,
  );
  for (const count of counts.values()) chargeForScan(payer, count);
  return new Set(counts.keys());
}
