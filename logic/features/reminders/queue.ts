// The messages that may yet need a reminder. Every message of an app waits equally long, so the queue is in due order.
import { isFromTheFuture } from "../../../common/clock.js";
import { decode, encode } from "../../../common/codec/protobuf.js";
import { groupBy } from "../../../common/collections.js";
import { MessageRanges, type MessageRange } from "../../../proto/gen/tidings/internal/v1/records.js";
import type { Delivery } from "../../../proto/gen/tidings/internal/v1/tiers.js";
import { insertAll } from "../../database/bulk.js";
import type { Db } from "../../database/database.js";

const ROWS_PER_PAGE = 500;
const RANGES_PER_PAGE = 2000;

/** One range for each conversation. */
function merge(ranges: MessageRange[]): MessageRange[] {
  const merged = new Map<string, MessageRange>();
  for (const { conversationId, fromSeq, toSeq } of ranges) {
    const known = merged.get(conversationId) ?? { conversationId, fromSeq, toSeq };
    known.fromSeq = Math.min(known.fromSeq, fromSeq);
    known.toSeq = Math.max(known.toSeq, toSeq);
    merged.set(conversationId, known);
  }
  return [...merged.values()];
}

/** Runs in the messages' own transaction, and adds one row for each of `apps` that has some. */
export function enqueueMessages(db: Db, apps: Set<string>, deliveries: Delivery[]): Promise<void> {
  const messages = deliveries.filter(({ notify, app }) => notify && apps.has(app));
  const rows = [...groupBy(messages, ({ app }) => app)].map(([app, own]) => {
    const ranges = merge(own.map(({ conversationId, seq }) => ({ conversationId, fromSeq: seq, toSeq: seq })));
    return { app, made_at: Date.now(), payload: encode(MessageRanges, { ranges }) };
  });
  return insertAll(db, "reminder_queue", rows);
}

export interface DuePage {
  ids: number[];
  ranges: MessageRange[];
  /** More rows may be due. */
  isFull: boolean;
}

/** An app's oldest rows, as far as they were made by `dueBy`. */
export async function readDue(db: Db, app: string, dueBy: number): Promise<DuePage> {
  const oldest = db.selectFrom("reminder_queue").where("app", "=", app).orderBy("id");
  const times = await oldest.select(["id", "made_at"]).limit(ROWS_PER_PAGE).execute();
  const firstEarly = times.findIndex(({ made_at }) => made_at > dueBy && !isFromTheFuture(made_at));
  const dueIds = (firstEarly < 0 ? times : times.slice(0, firstEarly)).map(({ id }) => id);
  const rows = dueIds.length > 0 ? await oldest.select(["id", "payload"]).where("id", "in", dueIds).execute() : [];

  const ids: number[] = [];
  const ranges: MessageRange[] = [];
  for (const { id, payload } of rows) {
    if (ranges.length >= RANGES_PER_PAGE) break;
    ids.push(id);
    ranges.push(...decode(MessageRanges, payload).ranges);
  }
  return { ids, ranges: merge(ranges), isFull: ids.length < rows.length || ids.length === ROWS_PER_PAGE };
}

export async function dequeue(db: Db, ids: number[]): Promise<void> {
  if (ids.length > 0) await db.deleteFrom("reminder_queue").where("id", "in", ids).execute();
}

/** Deletes an app's rows that were made before `time`, and says how many. */
export async function dropBefore(db: Db, app: string, time: number): Promise<number> {
  const oldest = db.selectFrom("reminder_queue").select(["id", "made_at"]).where("app", "=", app).orderBy("id");
  for (let dropped = 0; ;) {
    const rows = await oldest.limit(ROWS_PER_PAGE).execute();
    const ids = rows.filter(({ made_at }) => made_at < time).map(({ id }) => id);
    if (ids.length === 0) return dropped;
    await dequeue(db, ids);
    dropped += ids.length;
  }
}
