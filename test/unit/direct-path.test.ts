import { Registry } from "prom-client";
import type { Bus } from "../../common/bus/bus.js";
import { deliveryQueues } from "../../common/bus/lanes.js";
import { DirectPath } from "../../logic/core/outbox/direct-path.js";
import { Publisher } from "../../logic/core/outbox/publisher.js";
import { Delivery, DirectReport, type DeliveryBatch } from "../../proto/gen/tidings/internal/v1/tiers.js";
import { Rng } from "../support/chaos/rng.js";
import { range } from "../support/wait.js";

const QUEUE = deliveryQueues(1).chat[0]!;
const LARGE_FRAME = Buffer.alloc(3 << 20);
const nextTick = () => new Promise((resolve) => setImmediate(resolve));

beforeEach(() => jest.useFakeTimers({ doNotFake: ["setImmediate", "nextTick", "queueMicrotask"] }));
afterEach(() => jest.useRealTimers());

/** Logic's end of the direct path, with a queue and two push nodes that move only when the test says so. */
class World {
  readonly path = new DirectPath(new Registry());
  readonly queued: DeliveryBatch[] = [];
  readonly route = this.path.addRoute(
    new Publisher(
      { publish: (_queue, batch) => Promise.resolve(void this.queued.push(batch as DeliveryBatch)) } as Bus,
      QUEUE,
    ),
  );
  readonly nodes = [this.addNode(), this.addNode()];
  consumer = this.nodes[0]!;
  /** The deliveries in the order in which they reached a socket. */
  readonly written: { seq: number; isDirect: boolean; hasFrame: boolean }[] = [];
  readonly outcomes = new Map<number, string>();
  sent = 0;

  publish(frame = Buffer.from("text")): void {
    const seq = ++this.sent;
    this.route.publish([Delivery.create({ conversationId: "group:g", seq, frame })], Date.now()).then(
      () => this.outcomes.set(seq, "safe"),
      () => this.outcomes.set(seq, "left in the outbox"),
    );
  }

  consumeQueued(): void {
    const batch = this.queued.shift();
    if (batch?.fence) this.consumer.reports.push({ fences: [batch.fence] });
    else if (batch) this.write(batch, false);
  }

  moveQueue(): void {
    this.consumer.reports.push({ released: [QUEUE.name] });
    this.consumer = this.nodes.find((node) => node !== this.consumer)!;
  }

  /** Lets everything that is under way arrive. */
  async settle(): Promise<void> {
    for (let isMoving = true; isMoving;) {
      await nextTick();
      await nextTick();
      isMoving = this.queued.length + this.nodes.flatMap(({ batches, reports }) => [...batches, ...reports]).length > 0;
      while (this.queued.length > 0) this.consumeQueued();
      for (const node of this.nodes) {
        while (node.batches.length > 0) node.write();
        while (node.reports.length > 0) node.report();
      }
    }
  }

  async goDirect(): Promise<void> {
    this.path.tick();
    await this.settle();
    expect(this.route.link).toBeDefined();
  }

  private write({ deliveries }: DeliveryBatch, isDirect: boolean): void {
    for (const { seq, frame } of deliveries) this.written.push({ seq, isDirect, hasFrame: frame !== undefined });
  }

  private addNode() {
    const node = {
      batches: [] as any[],
      reports: [] as Partial<DirectReport>[],
      isDrained: false,
      end: (): void => undefined,
      write: (outcome: "finished" | "refused" | "written" = "finished") => {
        const { tag, batch } = node.batches.shift() ?? {};
        if (!batch) return;
        this.write(batch, true);
        node.reports.push({ written: [tag] }, { [outcome]: [tag] });
      },
      report: () => node.reports.length > 0 && receive(DirectReport.create(node.reports.shift())),
    };
    const receive = this.path.accept(
      ({ batches, isDrained }) => {
        node.batches.push(...batches);
        node.isDrained ||= isDrained;
      },
      (listener) => (node.end = listener),
    );
    return node;
  }
}

test("while nothing fails, every delivery is written once and in order, however the paths change", async () => {
  let switches = 0;
  for (const seed of range(1, 30)) {
    const rng = new Rng(seed);
    const world = new World();
    const steps = [
      () => world.publish(),
      () => world.publish(world.sent - world.written.length < 4 ? LARGE_FRAME : undefined),
      ...range(1, 3).map(() => () => world.consumeQueued()),
      ...world.nodes.flatMap((node) => range(1, 3).flatMap(() => [() => node.write(), () => node.report()])),
      () => rng.oneIn(3) && world.path.tick(),
      () => rng.oneIn(6) && world.moveQueue(),
      () => rng.oneIn(6) && jest.advanceTimersByTime(200),
    ];
    for (let step = 0; step < 1500; step++) {
      rng.pick(steps)();
      if (rng.oneIn(3)) await nextTick();
    }
    jest.advanceTimersByTime(200);
    await world.settle();

    expect({ seed, seqs: world.written.map(({ seq }) => seq) }).toEqual({ seed, seqs: range(1, world.sent) });
    expect([...world.outcomes.values()]).toEqual(range(1, world.sent).map(() => "safe"));
    switches += world.written.filter(({ isDirect }, i) => i > 0 && isDirect !== world.written[i - 1]!.isDirect).length;
  }
  expect(switches).toBeGreaterThan(100);
});

test("a push node that falls behind gets the rest through the queue, once it has written what it has", async () => {
  const world = new World();
  await world.goDirect();
  for (let i = 0; i < 4; i++) world.publish(LARGE_FRAME);
  await nextTick();
  expect([world.consumer.batches.length, world.queued.length]).toEqual([3, 0]);
  await world.settle();
  expect(world.written.map(({ isDirect }) => isDirect)).toEqual([true, true, true, false]);
});

test.each(["breaks", "stays silent"])(
  "when a link %s, its unfinished batches go through the queue as references, before newer ones",
  async (fault) => {
    const world = new World();
    await world.goDirect();
    for (let i = 0; i < 3; i++) world.publish();
    await nextTick();
    world.consumer.write("finished");
    world.consumer.write("written");
    while (world.consumer.reports.length > 0) world.consumer.report();
    world.consumer.batches.length = 0;

    if (fault === "breaks") world.consumer.end();
    else while (world.route.link) world.path.tick();
    world.publish();
    await world.settle();
    expect(world.written.filter(({ isDirect }) => !isDirect).map(({ seq, hasFrame }) => [seq, hasFrame])).toEqual([
      [2, false],
      [3, false],
      [4, true],
    ]);
    expect(world.outcomes.size).toBe(4);
  },
);

test("a batch whose notifications are not queued stays in the outbox, and holds no later one up", async () => {
  const world = new World();
  await world.goDirect();
  for (const outcome of ["written", "written", "written", "refused", "finished"] as const) {
    world.publish(LARGE_FRAME);
    await nextTick();
    world.consumer.write(outcome);
    await world.settle();
  }
  expect(world.written.filter(({ isDirect }) => isDirect)).toHaveLength(5);
  expect([...world.outcomes]).toEqual([
    [4, "left in the outbox"],
    [5, "safe"],
  ]);
});

test("a stopping push node is told when logic has heard the end of all its batches", async () => {
  const world = new World();
  await world.goDirect();
  world.publish();
  await nextTick();
  world.consumer.reports.push({ isStopping: true });
  world.consumer.report();
  world.publish();
  expect(world.consumer.isDrained).toBe(false);
  await world.settle();
  expect(world.consumer.isDrained).toBe(true);
  expect(world.written.map(({ isDirect }) => isDirect)).toEqual([true, false]);
});
