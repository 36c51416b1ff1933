import type { Bus, Queue } from "../../../common/bus/bus.js";
import { FULL_BATCH_BYTES, estimateBytes } from "../../../common/bus/lanes.js";
import type { Delivery, DeliveryBatch } from "../../../proto/gen/tidings/internal/v1/tiers.js";

/** The `madeAt` of a batch that holds only references. Push finds it stale, and has logic read its events again. */
export const NEEDS_REHYDRATION = 0;

interface Gathered extends DeliveryBatch {
  bytes: number;
  confirmed: Promise<void>;
  settle(outcome: Promise<void>): void;
}

/**
 * Publishes to one queue, in order. What comes while one batch is unconfirmed is the next, since a message costs
 * RabbitMQ and push far more than a delivery in it does.
 */
export class Publisher {
  private gathered: Gathered | undefined;
  private unconfirmed = 0;

  constructor(
    private readonly bus: Bus,
    readonly queue: Queue<DeliveryBatch>,
  ) {}

  publish(deliveries: Delivery[], madeAt: number): Promise<void> {
    // Push drops the signals of a batch that it rehydrates, so fresh deliveries must not share one with references.
    const isReferences = madeAt === NEEDS_REHYDRATION;
    const hasReferences = this.gathered?.madeAt === NEEDS_REHYDRATION;
    if (isReferences !== hasReferences) this.flush();
    const batch = (this.gathered ??= newBatch(madeAt));
    for (const delivery of deliveries) {
      batch.deliveries.push(delivery);
      batch.bytes += estimateBytes(delivery);
    }
    if (this.unconfirmed === 0 || batch.bytes >= FULL_BATCH_BYTES) this.flush();
    return batch.confirmed;
  }

  /** Puts a fence behind everything so far. A fence that is lost is simply never echoed. */
  publishFence(fence: string): void {
    this.flush();
    this.bus.publish(this.queue, { deliveries: [], madeAt: Date.now(), fence }).catch(() => undefined);
  }

  private flush(): void {
    const { gathered } = this;
    if (!gathered) return;
    this.gathered = undefined;
    this.unconfirmed++;
    const published = this.bus.publish(this.queue, { deliveries: gathered.deliveries, madeAt: gathered.madeAt });
    gathered.settle(
      published.finally(() => {
        this.unconfirmed--;
        if (this.unconfirmed === 0) this.flush();
      }),
    );
  }
}

function newBatch(madeAt: number): Gathered {
  let settle!: Gathered["settle"];
  const confirmed = new Promise<void>((resolve) => (settle = resolve));
  return { deliveries: [], madeAt, bytes: 0, confirmed, settle };
}
