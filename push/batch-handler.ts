import type { Histogram } from "prom-client";
import type { Queue, Received } from "../common/bus/bus.js";
import { RESYNC_EVERYONE } from "../common/bus/lanes.js";
import type { DeliveryBatch } from "../proto/gen/tidings/internal/v1/tiers.js";
import type { CallLogic } from "./call-logic.js";
import type { DeadLetters } from "./dead-letters.js";
import type { PresenceSubscriber } from "./online-cache/presence-subscriber.js";
import type { FollowBatch, Progress } from "./progress.js";
import type { Deliverer } from "./realtime/deliverer.js";
import type { EarlyWrites } from "./realtime/early-writes.js";
import type { LobbyGearSwitch } from "./realtime/lobby-gears.js";
import type { MemberCache } from "./realtime/member-cache.js";
import { plan, type PlannedWrite } from "./realtime/plan.js";
import { StaleBatchReloader, type QueuedBatch } from "./realtime/stale-batches.js";

export interface BatchParts {
  callLogic: CallLogic;
  subscriber: PresenceSubscriber;
  members: MemberCache;
  gears: LobbyGearSwitch;
  deliverer: Deliverer;
  earlyWrites: EarlyWrites;
  follow: FollowBatch;
  deadLetters: DeadLetters;
  lagSeconds: Histogram;
  deliverySeconds: Histogram;
}

type Deliver = (planned: PlannedWrite[]) => Promise<Progress>;

/** Handles one delivery queue's batches. It sends them one at a time, and awaits their confirmations concurrently. */
export class BatchHandler {
  private readonly lagSeconds: Histogram.Internal<string>;
  private readonly deliverySeconds: Histogram.Internal<string>;
  private readonly reloader: StaleBatchReloader;
  private previous: Promise<unknown> = Promise.resolve();
  /** Batches that are confirmed together are timed once, from the turn of the first. */
  private lastTimed: Progress | undefined;

  constructor(
    private readonly queue: Queue<DeliveryBatch>,
    private readonly parts: BatchParts,
  ) {
    const lane = queue.name.split(".")[0]!;
    this.lagSeconds = parts.lagSeconds.labels(lane);
    this.deliverySeconds = parts.deliverySeconds.labels(lane);
    this.reloader = new StaleBatchReloader(parts.callLogic);
  }

  /** Handles a message from the bus. If it is a fence, `echo` gets it once all before it are sent. */
  async handleQueued(received: Received<DeliveryBatch>, echo: (fence: string) => void): Promise<void> {
    const { subscriber, deliverer, follow } = this.parts;
    const queued = this.reloader.add(received);
    // The marker is sent now, so that it overlaps with the wait for earlier batches.
    const isCacheTrusted = subscriber.fence();
    const { finished } = await this.sendInTurn(queued, async (planned) =>
      follow(await deliverer.deliver(planned, await isCacheTrusted), false),
    );
    if (queued.fence) echo(queued.fence);
    if (!(await finished)) throw new Error("the batch's notifications were not queued");
  }

  /** Handles a batch that came straight from logic. Resolves once its writes are on their way. */
  handleDirect(batch: DeliveryBatch): Promise<Progress> {
    const queued = this.reloader.add({ read: () => batch, isRedelivered: false });
    return this.sendInTurn(queued, (planned) => this.parts.earlyWrites.deliver(planned));
  }

  private sendInTurn(queued: QueuedBatch, deliver: Deliver): Promise<Progress> {
    const sending = this.previous.then(() => this.send(queued, deliver));
    this.previous = sending.catch(() => undefined);
    return sending;
  }

  private async send(queued: QueuedBatch, deliver: Deliver): Promise<Progress> {
    const { members, gears, deliverer, follow, deadLetters } = this.parts;
    const startedAt = performance.now();
    try {
      const planned = await plan(await this.reloader.take(queued), members, gears);
      if (queued.madeAt) this.lagSeconds.observe(Math.max(0, Date.now() - queued.madeAt) / 1000);
      const progress = await deliver(planned);
      this.time(progress, startedAt);
      return progress;
    } catch (error) {
      await deadLetters.keep(this.queue, queued.received, error);
      // The batch's audience is unknown, so every session must resync.
      const resync = await plan(RESYNC_EVERYONE, members, gears);
      return follow(await deliverer.deliver(resync, false), false);
    }
  }

  private time(progress: Progress, startedAt: number): void {
    if (progress === this.lastTimed) return;
    this.lastTimed = progress;
    void progress.written.then(() => this.deliverySeconds.observe((performance.now() - startedAt) / 1000));
  }
}
