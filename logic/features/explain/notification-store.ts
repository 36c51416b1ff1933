// What was done about each notification. Each conversation has its own slots, so a flood in one replaces no other's.
import { heldRecord, type NotificationRecordBuffer } from "../../../common/notification-records.js";
import type { Qualified } from "../../../common/ids.js";
import type { NotificationRecord } from "../../../proto/gen/tidings/internal/v1/records.js";
import type { NotificationAttempt } from "../../../proto/gen/tidings/v1/deliveries.js";
import { upsertAll } from "../../database/bulk.js";
import type { Db } from "../../database/database.js";
import type { OnHeld } from "../notifications/check.js";
import type { Deps } from "./deps.js";
import { withoutErased } from "./lifetime.js";
import type { NotificationRow } from "./tables.js";

/** For each user, conversation and device. A record stays at least until this many more events have been sent. */
export const SLOTS = 32;

function rowOf(record: NotificationRecord): NotificationRow {
  const { provider, fromSeq, toSeq } = record;
  return {
    user: record.user as Qualified,
    conversation_id: record.conversationId,
    target: provider && `${provider} ${record.deviceId}`,
    slot: (toSeq || fromSeq) % SLOTS,
    from_seq: fromSeq,
    to_seq: toSeq,
    outcome: record.outcome,
    answer: record.answer,
    attempt: record.attempt,
    recorded_at: record.at,
  };
}

export async function storeNotifications({ transact, settings }: Deps, records: NotificationRecord[]): Promise<void> {
  if (settings.recordKeepMs === 0) return;
  // Every node writes rows in the same order, so that commits seldom deadlock.
  const rows = records.map(rowOf).sort((a, b) => Number(a.user > b.user) - Number(a.user < b.user));
  await transact(async ({ db }) => {
    const key: (keyof NotificationRow)[] = ["user", "conversation_id", "target", "slot"];
    await upsertAll(db, "notification_records", key, await withoutErased(db, rows));
  });
}

/** Returns the listener of one check. Messages in a row that one rule holds back share a record. */
export function heldRecorder(buffer: NotificationRecordBuffer): OnHeld {
  const runs = new Map<object, { last: NotificationRecord; count: number }>();
  return ({ job }, user, rule, fromSeq, toSeq) => {
    // The message itself says whose it is.
    if (rule === "OWN_MESSAGE") return;
    const known = runs.get(user);
    if (known?.last.outcome === rule) {
      known.last.fromSeq = fromSeq;
      return;
    }
    const last = heldRecord(user.user, { conversationId: job.conversationId, fromSeq, toSeq }, rule);
    const count = (known?.count ?? 0) + 1;
    runs.set(user, { last, count });
    if (count <= SLOTS) buffer.add(last);
  };
}

export interface Covering {
  /** For each device and the webhook: the attempt that showed this message, or else the nearest later one. */
  attempts: NotificationAttempt[];
  /** The last time that it was held back. */
  held: NotificationRow | undefined;
}

export function attemptOf({ target, outcome, answer, attempt, to_seq, recorded_at }: NotificationRow) {
  const space = target.indexOf(" ");
  const [provider, deviceId] = [target.slice(0, space), target.slice(space + 1)];
  return { provider, deviceId, result: outcome, answer, attempt, seq: to_seq, at: recorded_at };
}

/** The records about one message. */
export async function loadCovering(
  db: Db,
  user: Qualified,
  { conversationId, seq, sentAt }: { conversationId: string; seq: number; sentAt: number },
  since: number,
): Promise<Covering> {
  const rows = await db
    .selectFrom("notification_records")
    .selectAll()
    .where("user", "=", user)
    .where("conversation_id", "=", conversationId)
    .where("from_seq", "<=", seq)
    .execute();
  const covering = rows.filter(
    ({ to_seq, recorded_at }) => recorded_at >= since && (to_seq ? to_seq >= seq : recorded_at >= sentAt),
  );
  const nearest = new Map<string, NotificationRow>();
  for (const row of covering.toSorted((a, b) => b.to_seq - a.to_seq)) if (row.target) nearest.set(row.target, row);
  return {
    attempts: [...nearest.keys()].sort().map((target) => attemptOf(nearest.get(target)!)),
    held: covering.filter(({ target }) => !target).sort((a, b) => b.recorded_at - a.recorded_at)[0],
  };
}
