import { randomUUID } from "node:crypto";
import { estimateBytes, referencesOf } from "../../../common/bus/lanes.js";
import type { Delivery } from "../../../proto/gen/tidings/internal/v1/tiers.js";
import { NEEDS_REHYDRATION, type Publisher } from "./publisher.js";

/** Past this, push is too slow for the queue, and RabbitMQ buffers for it. */
const MAX_UNWRITTEN_BYTES = 8 << 20;
const MAX_HELD_BYTES = 16 << 20;
/** About what a batch holds in memory besides its deliveries. */
const BATCH_BYTES = 1024;
/** How long deliveries wait for a fence's echo. */
const FENCE_WAIT_MS = 200;

/** One commit's deliveries for one queue, until push has finished with them or RabbitMQ has them. */
export interface RoutedBatch {
  route: DirectRoute;
  deliveries: Delivery[];
  madeAt: number;
  bytes: number;
  isWritten: boolean;
  settle(outcome?: Promise<void>): void;
}

export interface DirectLink {
  send(batch: RoutedBatch): void;
  /** Stops waiting for this node, and has each route `recover` what it sent there. */
  giveUp(): void;
}

/**
 * Takes one queue's deliveries straight to the push node that consumes it, or else through RabbitMQ. When it changes
 * paths, it holds new deliveries until the earlier ones have passed, so that none overtakes another.
 */
export class DirectRoute {
  /** Set from when the route goes direct until push has written all that it was sent. */
  link: DirectLink | undefined;
  private unwrittenBytes = 0;
  /** Set while the route changes paths. */
  private held: RoutedBatch[] | undefined;
  private heldBytes = 0;
  /** The fence whose echo is awaited, and whether anything has entered the queue behind it. */
  private fence: { id: string; isLast: boolean; timer?: NodeJS.Timeout } | undefined;

  constructor(private readonly publisher: Publisher) {}

  get queueName(): string {
    return this.publisher.queue.name;
  }

  publish(deliveries: Delivery[], madeAt: number): Promise<void> {
    if (!this.link && !this.held) return this.publishToBus(deliveries, madeAt);
    let bytes = BATCH_BYTES;
    for (const delivery of deliveries) bytes += estimateBytes(delivery);
    return new Promise((settle) => {
      const batch = { route: this, deliveries, madeAt, bytes, isWritten: false, settle };
      if (this.held) this.hold(batch);
      else this.send(batch);
    });
  }

  /** Asks whoever consumes the queue to take it directly. Nothing is held yet, since nobody may answer. */
  probe(): void {
    if (!this.link && !this.held) this.sendFence();
  }

  /** A push node has reached a fence in the queue, and so has had everything before it. */
  echoed(fenceId: string, link: DirectLink): void {
    if (fenceId !== this.fence?.id) return;
    if (this.fence.isLast) return this.switchTo(link);
    clearTimeout(this.fence.timer);
    this.held ??= [];
    this.sendFence().timer = setTimeout(() => this.switchTo(undefined), FENCE_WAIT_MS);
  }

  /** Moves to RabbitMQ once push has written what it was sent. */
  leave(): void {
    this.held ??= [];
    if (this.unwrittenBytes === 0) this.switchTo(undefined);
  }

  written(batch: RoutedBatch): void {
    if (batch.isWritten) return;
    batch.isWritten = true;
    this.unwrittenBytes -= batch.bytes;
    if (this.held && this.unwrittenBytes === 0) this.switchTo(undefined);
  }

  /** Sends a failed link's unfinished batches through RabbitMQ. They may have been recalled since, so push reloads them. */
  recover(link: DirectLink, unfinished: RoutedBatch[]): void {
    for (const batch of unfinished) batch.settle(this.publishToBus(referencesOf(batch.deliveries), NEEDS_REHYDRATION));
    if (link === this.link) this.switchTo(undefined);
  }

  private sendFence() {
    const fence: DirectRoute["fence"] = { id: randomUUID(), isLast: true };
    this.fence = fence;
    this.publisher.publishFence(fence.id);
    return fence;
  }

  private publishToBus(deliveries: Delivery[], madeAt: number): Promise<void> {
    if (this.fence) this.fence.isLast = false;
    return this.publisher.publish(deliveries, madeAt);
  }

  private send(batch: RoutedBatch): void {
    this.unwrittenBytes += batch.bytes;
    this.link!.send(batch);
    if (this.unwrittenBytes > MAX_UNWRITTEN_BYTES) this.leave();
  }

  private hold(batch: RoutedBatch): void {
    this.held!.push(batch);
    this.heldBytes += batch.bytes;
    if (this.heldBytes <= MAX_HELD_BYTES) return;
    if (this.link) this.link.giveUp();
    else this.switchTo(undefined);
  }

  private switchTo(link: DirectLink | undefined): void {
    const { held = [] } = this;
    clearTimeout(this.fence?.timer);
    this.fence = undefined;
    this.held = undefined;
    this.heldBytes = 0;
    this.unwrittenBytes = 0;
    this.link = link;
    for (const batch of held) batch.settle(this.publish(batch.deliveries, batch.madeAt));
  }
}
