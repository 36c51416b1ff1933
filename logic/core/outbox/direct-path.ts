// Logic's end of the direct path. docs/contributing/design.md explains it.
import { Gauge, type Registry } from "prom-client";
import { TickBatcher } from "../../../common/async/tick-batcher.js";
import type { Accept } from "../../../common/cluster/links.js";
import type { DirectBatch, DirectBatches, DirectReport } from "../../../proto/gen/tidings/internal/v1/tiers.js";
import { DirectRoute, type DirectLink, type RoutedBatch } from "./direct-route.js";
import type { Publisher } from "./publisher.js";

export const DIRECT_TICK_MS = 500;
/** Longer than push waits for a connect node. It is counted in ticks, so that a frozen node does not blame push. */
const SILENT_TICKS_ALLOWED = 16;

/** Sends batches to one push node, and follows what it reports. */
class PushLink implements DirectLink {
  private readonly unfinished = new Map<number, RoutedBatch>();
  private readonly outgoing: TickBatcher<DirectBatch>;
  private lastTag = 0;
  private silentTicks = 0;
  private isStopping = false;

  constructor(
    private readonly routes: readonly DirectRoute[],
    private readonly answer: (message: DirectBatches) => void,
  ) {
    this.outgoing = new TickBatcher((batches) => answer({ batches, isDrained: false }));
  }

  send(batch: RoutedBatch): void {
    const { route, deliveries, madeAt, bytes } = batch;
    const tag = ++this.lastTag;
    this.unfinished.set(tag, batch);
    this.outgoing.add({ tag, queue: route.queueName, batch: { deliveries, madeAt } }, bytes);
  }

  received({ written, finished, refused, fences, released, isStopping }: DirectReport): void {
    this.silentTicks = 0;
    this.isStopping ||= isStopping;
    for (const tag of written) {
      const batch = this.unfinished.get(tag);
      batch?.route.written(batch);
    }
    for (const tag of finished) this.take(tag)?.settle();
    for (const tag of refused) this.take(tag)?.settle(Promise.reject(new Error("push cannot queue notifications")));
    for (const route of this.routes) {
      for (const fence of fences) route.echoed(fence, this);
      if (route.link === this && (this.isStopping || released.includes(route.queueName))) route.leave();
    }
    if (this.isStopping && this.unfinished.size === 0) this.answer({ batches: [], isDrained: true });
  }

  tick(): void {
    const isAwaited = [...this.unfinished.values()].some(({ isWritten }) => !isWritten);
    this.silentTicks = isAwaited ? this.silentTicks + 1 : 0;
    if (this.silentTicks > SILENT_TICKS_ALLOWED) this.giveUp();
  }

  giveUp(): void {
    const batches = [...this.unfinished.values()];
    this.unfinished.clear();
    for (const route of this.routes) {
      route.recover(
        this,
        batches.filter((batch) => batch.route === route),
      );
    }
  }

  private take(tag: number): RoutedBatch | undefined {
    const batch = this.unfinished.get(tag);
    this.unfinished.delete(tag);
    batch?.route.written(batch);
    return batch;
  }
}

/** Keeps the links that push nodes have opened, and the routes that may use them. */
export class DirectPath {
  private readonly routes: DirectRoute[] = [];
  private readonly links = new Set<PushLink>();

  constructor(metrics: Registry) {
    const { routes } = this;
    new Gauge({
      name: "tidings_logic_direct_queues",
      help: "Queues whose deliveries go straight to push, and not through RabbitMQ.",
      registers: [metrics],
      collect() {
        this.set(routes.filter(({ link }) => link).length);
      },
    });
  }

  addRoute(publisher: Publisher): DirectRoute {
    const route = new DirectRoute(publisher);
    this.routes.push(route);
    return route;
  }

  readonly accept: Accept<DirectReport, DirectBatches> = (answer, onEnd) => {
    const link = new PushLink(this.routes, answer);
    this.links.add(link);
    onEnd(() => {
      this.links.delete(link);
      link.giveUp();
    });
    return (report) => link.received(report);
  };

  /** Call it every `DIRECT_TICK_MS`. */
  tick(): void {
    for (const link of this.links) link.tick();
    if (this.links.size > 0) for (const route of this.routes) route.probe();
  }
}
