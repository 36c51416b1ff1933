import { setMaxListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import type { Bus } from "../../common/bus/bus.js";
import { DELAY_QUEUES } from "../../common/bus/notify-queues.js";
import { isFromTheFuture } from "../../common/clock.js";
import { qualify, type Qualified } from "../../common/ids.js";
import type { Stoppable } from "../../common/async/async.js";
import { heldRecord, type NotificationRecordBuffer, type PushReason } from "../../common/notification-records.js";
import type { NotificationJob, NotificationBatch } from "../../proto/gen/tidings/internal/v1/notifier.js";
import type { JobQueues } from "./job-queues.js";

const BATCHES_PER_QUEUE = 256;
/**
 * How long a due job waits for the online cache to recover. After that, its users are notified even if they may be
 * online.
 */
const MAX_PRESENCE_WAIT_MS = 15_000;
const PRESENCE_POLL_MS = 500;

/** Resolves with whether each user is online, or with undefined if that cannot be known. */
export type FindOnline = (users: Qualified[]) => Promise<boolean[] | undefined>;

export interface DelayParts {
  bus: Bus;
  queues: JobQueues;
  findOnline: FindOnline;
  records: NotificationRecordBuffer;
  runTest: (testId: string) => Promise<void>;
}

/**
 * Removes the online users from the jobs that have `unlessOnline`. Returns undefined if the batch should wait for the
 * cache.
 */
async function withoutOnline(
  { jobs, dueAt }: NotificationBatch,
  { findOnline, records }: DelayParts,
): Promise<NotificationJob[] | undefined> {
  const users = jobs.flatMap(({ app, userIds, unlessOnline }) =>
    unlessOnline ? userIds.map((id) => qualify(app, id)) : [],
  );
  if (users.length === 0) return jobs;
  const online = await findOnline(users);
  if (!online && Date.now() < dueAt + MAX_PRESENCE_WAIT_MS) return undefined;
  let next = 0;
  return jobs.map((job) => {
    if (!job.unlessOnline) return job;
    const userIds: string[] = [];
    for (const userId of job.userIds) {
      if (online?.[next]) records.add(heldRecord(users[next]!, job, "CAME_ONLINE" satisfies PushReason));
      else userIds.push(userId);
      next++;
    }
    return { ...job, unlessOnline: false, userIds };
  });
}

/** Holds batches until they are due. A held batch is unacknowledged, so another node takes it over after a crash. */
export function consumeDelayQueues(parts: DelayParts): Stoppable {
  const { bus, queues } = parts;
  const stopping = new AbortController();
  const { signal } = stopping;
  setMaxListeners(0, signal);
  const hold = (ms: number) => (ms > 0 ? sleep(ms, undefined, { signal }).catch(() => undefined) : undefined);

  async function keep(batch: NotificationBatch, delayMs: number): Promise<unknown> {
    const leavesAt = Math.min(batch.dueAt, batch.queuedAt + delayMs);
    // One millisecond is added, since a timer can fire that much early by the wall clock.
    await hold(Math.min(delayMs, leavesAt + 1 - Date.now()));
    if (isFromTheFuture(batch.queuedAt)) {
      batch.queuedAt = Date.now();
      batch.dueAt = batch.queuedAt;
    }
    const isDue = Date.now() >= batch.dueAt;
    const jobs = isDue ? await withoutOnline(batch, parts) : undefined;
    if (jobs) return queues.now(jobs, batch.account);
    if (isDue) await hold(batch.queuedAt + PRESENCE_POLL_MS - Date.now());
    return queues.later(batch.jobs, batch.dueAt, batch.account);
  }

  const consumers = DELAY_QUEUES.map((queue) =>
    bus.consume(queue, BATCHES_PER_QUEUE, async (received) => {
      const batch = queues.read(received);
      if (batch?.testId) await parts.runTest(batch.testId);
      else if (batch) await keep(batch, queue.delayMs);
    }),
  );
  return {
    async stop() {
      const stopped = Promise.all(consumers.map((consumer) => consumer.stop()));
      stopping.abort();
      await stopped;
    },
  };
}
