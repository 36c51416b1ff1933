import { EventEmitter } from "node:events";
import { Delivery, Write } from "../../proto/gen/tidings/internal/v1/tiers.js";
import { batchFollower } from "../../push/progress.js";
import { Deliverer, type SentBatch } from "../../push/realtime/deliverer.js";
import { EarlyWrites } from "../../push/realtime/early-writes.js";
import { until } from "../support/wait.js";

/** A push node's delivery with a cache, connect nodes and markers that the test controls. */
function createNode() {
  const writes: string[] = [];
  const missed: string[] = [];
  const markers: ((isTrusted: boolean) => void)[] = [];
  const nodesOf = new Map<string, string[]>();
  const live = new Map<string, any>();
  const cluster = new EventEmitter();
  const subscriber = Object.assign(new EventEmitter(), {
    isInStep: true,
    fence: () => new Promise((resolve) => markers.push(resolve)),
  });
  const find = (users: string[]) =>
    Promise.resolve(users.map((user) => (nodesOf.get(user) ?? []).map((incarnation) => ({ incarnation }))));
  const deliverer = new Deliverer({ find } as any, { live } as any, () => []);
  const follow = (sent: SentBatch) => {
    missed.push(...deliverer.missedIn(sent).flatMap(({ users }) => users));
    return { written: Promise.resolve(), finished: Promise.resolve(true) };
  };
  const early = new EarlyWrites(cluster as any, subscriber as any, deliverer, follow);

  function addConnectNode(name: string): void {
    const add = ({ frame, users }: Write) => writes.push(`${String(frame)} to ${users.join()} on ${name}`);
    live.set(name, { add });
    cluster.emit("change");
  }
  for (const name of ["A", "B"]) addConnectNode(name);

  return {
    writes,
    missed,
    nodesOf,
    subscriber,
    addConnectNode,
    logIn(user: string, node: string): void {
      nodesOf.set(user, [...(nodesOf.get(user) ?? []), node]);
      subscriber.emit("change", { user });
    },
    deliver(text: string, ...users: string[]) {
      const write = Write.create({ users, frame: Buffer.from(text) });
      return early.deliver([{ write, group: [Delivery.create({ notify: true })] }]);
    },
    returnMarker: async (isTrusted = true) => (await until("a marker", () => markers.shift()))(isTrusted),
  };
}

test("known sessions are written to at once, and nobody is called offline before the marker", async () => {
  const node = createNode();
  node.logIn("bob", "A");
  const { finished } = await node.deliver("one", "bob", "carol");
  expect([node.writes, node.missed]).toEqual([["one to bob on A"], []]);
  await node.returnMarker();
  await finished;
  expect([node.writes, node.missed]).toEqual([["one to bob on A"], ["carol"]]);
});

test("a login that was on its way gets the kept writes once, before any later one", async () => {
  const node = createNode();
  node.logIn("bob", "A");
  await node.deliver("one", "bob", "carol");
  node.logIn("bob", "B");
  node.logIn("carol", "A");
  const later = node.deliver("two", "bob");
  await node.returnMarker();
  await later;
  expect(node.writes).toEqual([
    "one to bob on A",
    "one to bob on B",
    "one to carol on A",
    "two to bob on A",
    "two to bob on B",
  ]);
  expect(node.missed).toEqual([]);
});

test("a user who got a write and then left is not called offline", async () => {
  const node = createNode();
  node.logIn("bob", "A");
  const { finished } = await node.deliver("one", "bob");
  node.nodesOf.delete("bob");
  node.subscriber.emit("change", { user: "bob" });
  await node.returnMarker();
  await finished;
  expect([node.writes, node.missed]).toEqual([["one to bob on A"], []]);
});

test.each(["a lost announcement", "a node that was not listed yet"])("%s is made up for", async (cause) => {
  const node = createNode();
  if (cause !== "a lost announcement") node.logIn("bob", "C");
  const { finished } = await node.deliver("one", "bob");
  if (cause === "a lost announcement") {
    node.nodesOf.set("bob", ["B"]);
    node.subscriber.emit("gap");
  } else {
    node.addConnectNode("C");
  }
  await node.returnMarker();
  await finished;
  expect(node.writes).toEqual([`one to bob on ${node.nodesOf.get("bob")![0]!}`]);
});

test("if the marker is lost, the kept writes go to every other node", async () => {
  const node = createNode();
  node.logIn("bob", "A");
  const { finished } = await node.deliver("one", "bob", "carol");
  await node.returnMarker(false);
  await finished;
  expect(node.writes).toEqual(["one to bob on A", "one to bob,carol on B", "one to carol on A"]);
  expect(node.missed).toEqual(["bob", "carol"]);
});

describe("once a batch is sent", () => {
  function follow(isBackedUp: boolean, confirmation: Promise<void>) {
    const notifier = { isEnabled: true, isBackedUp, notifyFor: jest.fn(), noteWritten: jest.fn() };
    const sent = { links: new Set([{ confirmation: () => confirmation }]), parts: [] };
    const progress = batchFollower({ missedIn: () => [] } as any, notifier as any)(sent as any, true);
    return { notifier, progress };
  }

  test("offline users are notified without waiting for a slow connect node", () => {
    const { notifier } = follow(false, new Promise(() => undefined));
    expect(notifier.notifyFor).toHaveBeenCalled();
    expect(notifier.noteWritten).not.toHaveBeenCalled();
  });

  test("it is left to the outbox if too many notifications wait for RabbitMQ", async () => {
    const { notifier, progress } = follow(true, Promise.resolve());
    expect(await progress.finished).toBe(false);
    expect(notifier.notifyFor).not.toHaveBeenCalled();
  });
});
