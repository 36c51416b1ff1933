// What a dead letter names, and how it is put back. The Admin API and `tidings dead-letters` share this.
import { NotificationBatch, type NotificationJob } from "../../proto/gen/tidings/internal/v1/notifier.js";
import { DeliveryBatch, type DeadLetter } from "../../proto/gen/tidings/internal/v1/tiers.js";
import { decode, encode } from "../codec/protobuf.js";

export const jobsIn = ({ job }: DeadLetter): NotificationJob[] => (job ? decode(NotificationBatch, job).jobs : []);

/** The letter with only the deliveries or jobs of some apps, or nothing if it has none of theirs. */
export function shareOf(letter: DeadLetter, isWanted: (app: string) => boolean): DeadLetter | undefined {
  const { batch, job } = letter;
  if (job) {
    const notifications = decode(NotificationBatch, job);
    const jobs = notifications.jobs.filter(({ app }) => isWanted(app));
    return jobs.length > 0 ? { ...letter, job: encode(NotificationBatch, { ...notifications, jobs }) } : undefined;
  }
  const deliveries = batch?.deliveries.filter(({ app }) => isWanted(app)) ?? [];
  return deliveries.length > 0 ? { ...letter, batch: { deliveries, madeAt: batch!.madeAt } } : undefined;
}

/** What a letter puts back into its queue, if anything. */
export function replayOf({ batch, job }: DeadLetter): Uint8Array | undefined {
  if (job) return job;
  // Only events are replayed, since an old effect could undo a subscription that is valid by now.
  const deliveries =
    batch?.deliveries.filter(({ seq }) => seq > 0).map((delivery) => ({ ...delivery, effect: undefined })) ?? [];
  // A `madeAt` of 0 makes the batch stale, so push rehydrates its events from the database.
  return deliveries.length > 0 ? encode(DeliveryBatch, { deliveries, madeAt: 0 }) : undefined;
}
