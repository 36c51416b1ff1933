// Notifies users of messages that a connect node sent them, and that they never acknowledged.
import { delayQueueFor } from "../../../common/bus/notify-queues.js";
import { decode } from "../../../common/codec/protobuf.js";
import { Refusal } from "../../../common/errors.js";
import { NotificationJob, type PendingAcks } from "../../../proto/gen/tidings/internal/v1/notifier.js";
import { UnacknowledgedBatch, type Unacknowledged } from "../../../proto/gen/tidings/internal/v1/tiers.js";
import { upsertAll } from "../../database/bulk.js";
import type { Deps } from "./deps.js";

/** Push must have heard that a session has ended before it asks whether the user has another. */
const DEPARTURE_MS = 1000;
const PAGES_PER_SWEEP = 20;

/** Queues jobs as if the users had been offline. Only push knows every provider, so it drops the jobs that have none. */
export async function notifyUnacknowledged({ bus }: Pick<Deps, "bus">, items: Unacknowledged[]): Promise<void> {
  const now = Date.now();
  try {
    for (const unlessOnline of [false, true]) {
      const jobs = items
        .filter((item) => Boolean(item.unlessOnline) === unlessOnline)
        .map(({ app, userId, conversationId, firstSeq, seq }) =>
          NotificationJob.create({
            app,
            conversationId,
            userIds: [userId],
            fromSeq: firstSeq,
            toSeq: seq,
            unlessOnline,
          }),
        );
      const dueAt = unlessOnline ? now + DEPARTURE_MS : 0;
      if (jobs.length > 0) await bus.publish(delayQueueFor(0), { jobs, dueAt, queuedAt: now, account: "", testId: "" });
    }
    await bus.checkpoint?.();
  } catch {
    throw new Refusal("UNAVAILABLE");
  }
}

/** Stores what a connect node would have to report if its sessions ended now. */
export function savePendingAcks({ transact }: Deps, { node, formerNode, pages }: PendingAcks): Promise<void> {
  const kept = pages.filter(({ payload }) => payload.length > 0);
  const emptied = pages.filter(({ payload }) => payload.length === 0).map(({ page }) => page);
  return transact(async ({ db }) => {
    const rows = kept.map(({ page, payload }) => ({ node, page, payload }));
    await upsertAll(db, "pending_acks", ["node", "page"], rows);
    const table = db.deleteFrom("pending_acks");
    if (emptied.length > 0) await table.where("node", "=", node).where("page", "in", emptied).execute();
    if (formerNode) await table.where("node", "=", formerNode).execute();
  });
}

/** Reports on behalf of the connect nodes that have ended. One logic node does it. */
export async function sweepPendingAcks(deps: Deps): Promise<void> {
  const { cluster, database } = deps;
  if (!deps.owns("pending acks")) return;
  const rows = await database.reads.selectFrom("pending_acks").select("node").distinct().execute();
  const hasEnded = (node: string) =>
    cluster.isStable && !cluster.nodes("connect").some(({ incarnation }) => incarnation === node);
  // A node that has only just started may not be in the list yet.
  if (rows.some(({ node }) => hasEnded(node))) await cluster.refresh();

  for (const { node } of rows) {
    const oldest = database.reads.selectFrom("pending_acks").selectAll().where("node", "=", node).orderBy("page");
    while (hasEnded(node)) {
      const pages = await oldest.limit(PAGES_PER_SWEEP).execute();
      if (pages.length === 0) break;
      await Promise.all(
        pages.map(({ payload }) => notifyUnacknowledged(deps, decode(UnacknowledgedBatch, payload).items)),
      );
      const numbers = pages.map(({ page }) => page);
      await database.writes.deleteFrom("pending_acks").where("node", "=", node).where("page", "in", numbers).execute();
    }
  }
}
