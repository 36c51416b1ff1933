// Reads ranges of many conversations' logs, in queries whose results are small whatever the messages hold.
import { sql, type Expression, type SqlBool } from "kysely";
import type { Event } from "../../../proto/gen/tidings/v1/event.js";
import { eventOf, type EventKey } from "../../core/store/events.js";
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

export interface StoredEvent {
  conversation: number;
  seq: number;
  sentAt: number;
  /** A large one is left unread, and has 0 bytes. */
  event: Event | undefined;
  bytes: number;
}

const SMALL_PAYLOAD = sql<Uint8Array | null>`case when length(payload) <= ${MAX_INLINE_BYTES} then payload end`;

function decoded(conversation: number, payload: Uint8Array): StoredEvent {
  const event = eventOf({ payload });
  return { conversation, seq: event.seq, sentAt: event.sentAt, event, bytes: payload.length };
}

/** The events of up to `RANGES_PER_QUERY` ranges, in no order. */
export async function readEvents(
  db: Db,
  ranges: readonly Range[],
  filter?: Expression<SqlBool>,
): Promise<StoredEvent[]> {
  const query = db
    .selectFrom(usingIndex("events", "primary"))
    .select("conversation")
    .where(inRanges(ranges))
    .$if(filter !== undefined, (all) => all.where(filter!));
  // A row costs the drivers several times what it costs the database, so each conversation's events come as one.
  const joined = await query
    .select((row) => row.cast<Uint8Array>(sql`group_concat(${SMALL_PAYLOAD})`, "binary").as("payloads"))
    .select(sql<string>`group_concat(length(payload))`.as("lengths"))
    .groupBy("conversation")
    .execute();
  const lengths = joined.map((row) => JSON.parse(`[${row.lengths}]`) as number[]);
  if (lengths.every((own) => Math.max(...own) <= MAX_INLINE_BYTES)) {
    const events: StoredEvent[] = [];
    for (const [i, { conversation, payloads }] of joined.entries()) {
      let start = 0;
      for (const length of lengths[i]!) {
        events.push(decoded(conversation, payloads.subarray(start, start + length)));
        // A comma follows each payload.
        start += length + 1;
      }
    }
    return events;
  }

  const rows = await query.select(["seq", "sent_at", SMALL_PAYLOAD.as("payload")]).execute();
  return rows.map(({ conversation, seq, sent_at, payload }) =>
    payload ? decoded(conversation, payload) : { conversation, seq, sentAt: sent_at, event: undefined, bytes: 0 },
  );
}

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
