import type { Counter, Histogram } from "prom-client";
import type { Bus, Queue, Received } from "../common/bus/bus.js";
import { DEAD_LETTERS, RESYNC_EVERYONE } from "../common/bus/lanes.js";
import type { Log } from "../common/log.js";
import type { DeliveryBatch } from "../proto/gen/tidings/internal/v1/tiers.js";
import type { AskLogic } from "./ask-logic.js";
import type { Deliverer, Sent } from "./deliver.js";
import type { Gears } from "./gears.js";
import type { Members } from "./members.js";
import type { Notifier } from "./notify/notifier.js";
import type { PresenceFeed } from "./online/presence-feed.js";
import { plan } from "./plan.js";
import { Refills, type Arrival } from "./refills.js";

export interface BatchParts {
  bus: Bus;
  ask: AskLogic;
  feed: PresenceFeed;
  members: Members;
  gears: Gears;
  deliverer: Deliverer;
  notifier: Notifier;
  deadLetters: Counter;
  lagSeconds: Histogram;
  deliverySeconds: Histogram;
  log: Log;
}

/** Makes the handler of one queue. Its batches are sent one after another, and confirmed side by side. */
export function batchHandler(queue: Queue<DeliveryBatch>, parts: BatchParts) {
  const { bus, ask, feed, members, gears, deliverer, notifier, deadLetters, log } = parts;
  const lane = queue.name.split(".")[0]!;
  const [lagSeconds, deliverySeconds] = [parts.lagSeconds.labels(lane), parts.deliverySeconds.labels(lane)];
  const refills = new Refills(ask);
  let previous: Promise<unknown> = Promise.resolve();

  async function send(arrival: Arrival, fence: Promise<boolean>): Promise<Sent> {
    try {
      const planned = await plan(await refills.take(arrival), members, gears);
      if (arrival.madeAt) lagSeconds.observe(Math.max(0, Date.now() - arrival.madeAt) / 1000);
      return await deliverer.deliver(planned, await fence);
    } catch (error) {
      log.error({ err: error, queue: queue.name }, "a batch goes to the dead letters");
      deadLetters.inc();
      await bus.publish(DEAD_LETTERS, { queue: queue.name, cause: String(error), batch: arrival.references });
      return deliverer.deliver(await plan(RESYNC_EVERYONE, members, gears), false);
    }
  }

  return async (received: Received<DeliveryBatch>): Promise<void> => {
    const [arrival, fence] = [refills.add(received), feed.fence()];
    let startedAt = 0;
    const sending = previous.then(() => {
      startedAt = performance.now();
      return send(arrival, fence);
    });
    previous = sending.catch(() => undefined);
    const sent = await sending;
    await Promise.all([...sent.links].map((link) => link.confirmation()));
    deliverySeconds.observe((performance.now() - startedAt) / 1000);
    const misses = notifier.isOn && deliverer.missedIn(sent);
    if (misses && misses.length > 0) await notifier.queue(misses);
  };
}
