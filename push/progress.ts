import type { Notifier } from "./notifications/notifier.js";
import type { Deliverer, SentBatch } from "./realtime/deliverer.js";

/** What is left to wait for once a batch's writes are on their way. Neither promise rejects. */
export interface Progress {
  /** Its connect nodes have confirmed it, or were evicted. */
  written: Promise<unknown>;
  /** Its notifications are safe in their queues too. False if they were not made, so that the batch must come again. */
  finished: Promise<boolean>;
}

export type FollowBatch = (sent: SentBatch, mayRefuse: boolean) => Progress;

/** Those who are offline are notified at once, so that no slow connect node delays an urgent message. */
export const batchFollower =
  (deliverer: Deliverer, notifier: Notifier): FollowBatch =>
  (sent, mayRefuse) => {
    const written = Promise.all([...sent.links].map((link) => link.confirmation()));
    if (!notifier.isEnabled) return { written, finished: written.then(() => true) };
    if (mayRefuse && notifier.isBackedUp) return { written, finished: written.then(() => false) };
    const notified = notifier.notifyFor(sent, deliverer.missedIn(sent));
    const handedOver = written.then(() => notifier.noteWritten(sent));
    const finished = Promise.all([notified, handedOver]).then(
      () => true,
      () => false,
    );
    return { written, finished };
  };
