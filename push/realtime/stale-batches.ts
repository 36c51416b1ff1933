import type { Received } from "../../common/bus/bus.js";
import { FULL_BATCH_BYTES, isEvent, referencesOf, estimateBytes } from "../../common/bus/lanes.js";
import type { Delivery, DeliveryBatch } from "../../proto/gen/tidings/internal/v1/tiers.js";
import type { CallLogic } from "../call-logic.js";

/** A frame older than this may show a message that has since been recalled. */
const STALE_MS = 3000;

/** A batch that has been received and is waiting to be sent. It is decoded on first use. */
export class QueuedBatch {
  /** When logic first made the batch. It is 0 until the batch is decoded, and for a batch of references. */
  madeAt = 0;
  /** Known once the batch is decoded. */
  fence: string | undefined;
  private decoded: DeliveryBatch | undefined;
  private isRedelivered: boolean;

  constructor(readonly received: Received<DeliveryBatch>) {
    this.isRedelivered = received.isRedelivered;
  }

  /** Throws if the message cannot be decoded. */
  get batch(): DeliveryBatch {
    if (!this.decoded) {
      this.decoded = this.received.read();
      this.madeAt = this.decoded.madeAt;
      this.fence = this.decoded.fence;
    }
    return this.decoded;
  }

  get isStale(): boolean {
    // A time that is far ahead came from a wrong clock, and says nothing of the batch's age.
    return this.isRedelivered || Math.abs(Date.now() - this.batch.madeAt) >= STALE_MS;
  }

  replace(batch: DeliveryBatch): void {
    this.decoded = batch;
    this.isRedelivered = false;
  }
}

/**
 * Has logic rehydrate one queue's stale batches from the database. The stale batches behind the first share its call,
 * since one call for each would clear a backlog more slowly than it grows.
 */
export class StaleBatchReloader {
  private readonly waiting = new Set<QueuedBatch>();

  constructor(private readonly callLogic: CallLogic) {}

  add(received: Received<DeliveryBatch>): QueuedBatch {
    const queued = new QueuedBatch(received);
    this.waiting.add(queued);
    return queued;
  }

  /** Returns the batch, rehydrated first if it is stale. */
  async take(queued: QueuedBatch): Promise<DeliveryBatch> {
    this.waiting.delete(queued);
    // If the shared call fails, try this batch alone, so that a bad batch behind it does not make it fail.
    if (queued.isStale) await this.rehydrate(queued, this.waiting).catch(() => this.rehydrate(queued, []));
    return queued.batch;
  }

  private async rehydrate(first: QueuedBatch, others: Iterable<QueuedBatch>): Promise<void> {
    const parts = new Map<QueuedBatch, Delivery[]>();
    let bytes = 0;
    for (const queued of [first, ...others]) {
      if (bytes >= FULL_BATCH_BYTES || !queued.isStale) break;
      const references = referencesOf(queued.batch.deliveries);
      parts.set(queued, references);
      for (const delivery of references) bytes += estimateBytes(delivery);
    }
    const all = { deliveries: [...parts.values()].flat(), madeAt: Date.now() };
    const { deliveries } = all.deliveries.some(isEvent) ? await this.callLogic("internal/refill", all) : all;
    const madeAt = Date.now();
    for (const [queued, { length }] of parts) queued.replace({ deliveries: deliveries.splice(0, length), madeAt });
  }
}
