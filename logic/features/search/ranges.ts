// Reads ranges of many conversations' logs, in queries whose results are small whatever the messages hold.
import { sql } from "kysely";
import type { EventKey } from "../../core/store/events.js";
import { selectInChunks, tuplesIn } from "../../database/bulk.js";
import type { Db } from "../../database/database.js";
import { usingIndex } from "../../database/hints.js";

/** Well within SQLite's limit on an expression's depth. */
export const RANGES_PER_QUERY = 100;
/** Reading and checking this many takes a few milliseconds. */
export const EVENTS_PER_QUERY = 1024;
/** A larger event is read by itself, so that one query returns at most 2 MiB. */
const MAX_INLINE_BYTES = 2048;

/** Both ends are included. */
export interface Range {
  conversation: number;
  fromSeq: number;
  toSeq: number;
}

export const lengthOf = ({ fromSeq, toSeq }: Range) => toSeq - fromSeq + 1;

export const inRanges = (ranges: readonly Range[]) =>
  sql<boolean>`(${sql.join(
    ranges.map(
      ({ conversation, fromSeq, toSeq }) =>
        sql`(conversation = ${conversation} and seq between ${fromSeq} and ${toSeq})`,
    ),
    sql` or `,
  )})`;

/** The events of up to `RANGES_PER_QUERY` ranges, in no order. A large one has no `payload`. */
export const selectEvents = (db: Db, ranges: readonly Range[]) =>
  db
    .selectFrom(usingIndex("events", "primary"))
    .select(["conversation", "seq", "sent_at"])
    .select(sql<Uint8Array | null>`case when length(payload) <= ${MAX_INLINE_BYTES} then payload end`.as("payload"))
    .where(inRanges(ranges));

/** Groups ranges, none longer than `EVENTS_PER_QUERY`, into those that one query may read. */
export function batchesOf<Each extends Range>(ranges: readonly Each[]): Each[][] {
  const batches: Each[][] = [];
  let events = Infinity;
  for (const range of ranges) {
    if (events + lengthOf(range) > EVENTS_PER_QUERY || batches.at(-1)!.length === RANGES_PER_QUERY) {
      batches.push([]);
      events = 0;
    }
    batches.at(-1)!.push(range);
    events += lengthOf(range);
  }
  return batches;
}

/** When each event was sent, in their order. One that retention has just deleted gets 0, as the oldest of all. */
export async function readTimes(db: Db, eventKeys: readonly EventKey[]): Promise<number[]> {
  const rows = await selectInChunks(eventKeys, (chunk) =>
    db
      .selectFrom("events")
      .select(["conversation", "seq", "sent_at"])
      .where(tuplesIn(["conversation", "seq"], chunk)),
  );
  const times = new Map(rows.map((row) => [`${row.conversation} ${row.seq}`, row.sent_at]));
  return eventKeys.map(([conversation, seq]) => times.get(`${conversation} ${seq}`) ?? 0);
}
