import { waitingQueueFor } from "../../common/bus/notify-queues.js";
import { Refusal } from "../../common/errors.js";
import { Notice } from "../../proto/gen/tidings/internal/v1/notifier.js";
import type { Context } from "../context.js";

export interface Miss {
  app: string;
  userId: string;
  conversationId: string;
  /** The first and the last event that were not acknowledged. */
  firstSeq: number;
  seq: number;
}

/** Has users notified as if they had been offline. Only push knows every provider, so it drops what has none. */
export async function notifyUnacknowledged({ bus }: Pick<Context, "bus">, misses: Miss[]): Promise<void> {
  if (misses.length === 0) return;
  const notices = misses.map(({ app, userId, conversationId, firstSeq, seq }) =>
    Notice.create({ app, conversationId, userIds: [userId], fromSeq: firstSeq, toSeq: seq }),
  );
  await bus.publish(waitingQueueFor(0), { notices, dueAt: 0, queuedAt: 0, outlet: "" }).catch(() => {
    throw new Refusal("UNAVAILABLE");
  });
}
