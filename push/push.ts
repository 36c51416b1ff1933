import { Gauge, Histogram, type Registry } from "prom-client";
import type { Tier } from "../common/http/admin-port.js";
import type { Bus, Queue } from "../common/bus/bus.js";
import { DEAD_LETTERS, deliveryQueues } from "../common/bus/lanes.js";
import type { Cluster } from "../common/cluster/cluster.js";
import type { Dial } from "../common/cluster/links.js";
import { Router } from "../common/cluster/router.js";
import type { Logger } from "../common/logger.js";
import type { Presence } from "../common/presence/presence.js";
import { waitFor, type Stoppable } from "../common/async/async.js";
import type {
  AnswerBatch,
  CallBatch,
  Confirmation,
  DeliveryBatch,
  DirectBatches,
  DirectReport,
  WriteBatch,
} from "../proto/gen/tidings/internal/v1/tiers.js";
import { callWithRetry } from "./call-logic.js";
import { BatchHandler } from "./batch-handler.js";
import { DirectPath } from "./direct-path.js";
import { batchFollower } from "./progress.js";
import { EarlyWrites } from "./realtime/early-writes.js";
import { ConnectLinks } from "./realtime/connect-links.js";
import { DeadLetters } from "./dead-letters.js";
import { Deliverer } from "./realtime/deliverer.js";
import { LobbyGearSwitch } from "./realtime/lobby-gears.js";
import { MemberCache } from "./realtime/member-cache.js";
import { Notifier } from "./notifications/notifier.js";
import { createOnline } from "./online-cache/online.js";
import { sharePartitions } from "./partitions.js";
import type { PushSettings } from "./settings.js";

/** The unconfirmed batches that one queue may have. It bounds memory, and how far a slow connect node falls behind. */
const BATCHES_PER_QUEUE = 64;
const SECONDS_BUCKETS = [0.001, 0.005, 0.025, 0.1, 0.5, 2, 10, 60];

export interface PushParts {
  settings: PushSettings;
  cluster: Cluster;
  presence: Presence;
  bus: Bus;
  dialLogic: Dial<CallBatch, AnswerBatch>;
  dialConnect: Dial<WriteBatch, Confirmation>;
  /** Without it, every delivery comes by the bus. */
  dialDirect?: Dial<DirectReport, DirectBatches>;
  metrics: Registry;
  log: Logger;
}

function measureLobbies(gears: LobbyGearSwitch, metrics: Registry): void {
  new Gauge({
    name: "tidings_push_lobby_rate",
    help: "Events a second in each active lobby, with its gear.",
    labelNames: ["lobby", "gear"],
    registers: [metrics],
    collect() {
      this.reset();
      for (const [lobby, { rate, isPulling }] of gears.active(Date.now()))
        this.set({ lobby, gear: isPulling ? "pull" : "push" }, rate);
    },
  });
}

/** The tier that turns deliveries into writes. */
export function createPush(given: PushParts): Tier & Pick<Notifier, "handOverAcks"> & { router: Router } {
  const { settings, cluster, dialLogic, dialConnect, dialDirect, metrics, log } = given;
  const deadLetters = new DeadLetters(given.bus, metrics, log);
  const bus = deadLetters.guardedBus();
  const router = new Router(cluster, dialLogic, log);
  const callLogic = callWithRetry(router);
  const online = createOnline(given);
  const { cache, subscriber } = online;
  const links = new ConnectLinks(cluster, dialConnect, log);
  const gears = new LobbyGearSwitch(settings);
  measureLobbies(gears, metrics);
  const deliverer = new Deliverer(cache, links, (app): readonly string[] => notifier.passivePlatformsOf(app));
  const notifier = new Notifier({ ...given, bus }, callLogic, async (users) => {
    const isCacheTrusted = await subscriber.fence();
    return isCacheTrusted ? deliverer.findOnline(users) : undefined;
  });
  const byLane = (name: string, help: string) =>
    new Histogram({ name, help, labelNames: ["lane"], buckets: SECONDS_BUCKETS, registers: [metrics] });
  const follow = batchFollower(deliverer, notifier);
  const parts = {
    callLogic,
    subscriber,
    gears,
    members: new MemberCache(callLogic, settings.memberCacheSize),
    deliverer,
    earlyWrites: new EarlyWrites(cluster, subscriber, deliverer, follow),
    follow,
    lagSeconds: byLane("tidings_push_queue_lag_seconds", "How old a batch is when its turn comes."),
    deliverySeconds: byLane("tidings_push_delivery_seconds", "From a batch's turn until its connect nodes confirm it."),
    deadLetters,
  };
  const handlers = new Map<string, BatchHandler>();
  const directPath =
    dialDirect && new DirectPath(cluster, dialDirect, (queue, batch) => handlers.get(queue)!.handleDirect(batch));
  let partitions: Stoppable | undefined;

  function consume(queue: Queue<DeliveryBatch>): Stoppable {
    const handler = handlers.get(queue.name)!;
    let isConsuming = true;
    const echo = (fence: string) => isConsuming && directPath?.echo(fence);
    const consumer = bus.consume(queue, BATCHES_PER_QUEUE, (received) => handler.handleQueued(received, echo));
    return {
      stop() {
        isConsuming = false;
        directPath?.release(queue.name);
        return consumer.stop();
      },
    };
  }

  return {
    router,
    describe: online.describe,
    handOverAcks: () => notifier.handOverAcks(),

    async start() {
      router.start();
      links.start();
      await cluster.watch();
      const topology = await waitFor("a logic node", log, () => router.call("internal/getTopology", {}));
      const queues = Object.values(deliveryQueues(topology.partitions)).flat();
      await bus.declare([...queues, DEAD_LETTERS]);
      await online.start();
      await notifier.start(topology.partitions);
      await cluster.join();
      for (const queue of queues) handlers.set(queue.name, new BatchHandler(queue, parts));
      directPath?.start();
      partitions = sharePartitions(cluster, queues, consume);
    },

    async stop() {
      await Promise.all([partitions?.stop(), directPath?.stop()]);
      await notifier.stop();
      await cluster.leave();
      online.stop();
      links.stop();
      router.stop();
    },
  };
}
