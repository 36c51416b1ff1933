import { DeadLetter, Delivery, DeliveryBatch } from "../../proto/gen/tidings/internal/v1/tiers.js";
import type { Queue } from "./bus.js";

/** Each lane has its own queues and budgets. `crowd` takes the deliveries of very large groups out of `chat`. */
export type Lane = "chat" | "room" | "lobby" | "crowd";

/** With no audience, a delivery is for every session. */
export const RESYNC_EVERYONE: DeliveryBatch = {
  deliveries: [Delivery.create({ effect: { resync: true } })],
  madeAt: 0,
};

export type DeliveryQueues = Record<Lane, Queue<DeliveryBatch>[]>;

export function deliveryQueues(partitions: number): DeliveryQueues {
  const queuesOf = (lane: Lane) =>
    Array.from({ length: partitions }, (_, partition) => ({
      name: `${lane}.${partition}`,
      codec: DeliveryBatch,
      isOrdered: true,
      whenMade: RESYNC_EVERYONE,
    }));
  return { chat: queuesOf("chat"), room: queuesOf("room"), lobby: queuesOf("lobby"), crowd: queuesOf("crowd") };
}

export const DEAD_LETTERS: Queue<DeadLetter> = { name: "dead", codec: DeadLetter, isOrdered: false };

export const isEvent = (delivery: Delivery) => delivery.seq > 0 && !delivery.signal;

/** What is left of deliveries once everything that people wrote in a conversation is taken out. */
export const referencesOf = (deliveries: Delivery[]): Delivery[] =>
  deliveries.filter(({ signal }) => !signal).map((each) => (isEvent(each) ? { ...each, frame: undefined } : each));
