import { EventEmitter } from "node:events";
import { deliveryQueues } from "../../common/bus/lanes.js";
import { ownerOf } from "../../common/cluster/rendezvous.js";
import { sharePartitions } from "../../push/partitions.js";
import { range } from "../support/wait.js";

const QUEUES = Object.values(deliveryQueues(4)).flat();

const nodeOf = (n: number, incarnation = `${n}.`) => ({ tier: "push", address: `10.0.0.${n}:7723`, incarnation });

/** The queues that `self` consumes. Each node may have the list in another order. */
function sharedTo(self: object, nodes: object[]): string[] {
  const consumed: string[] = [];
  const cluster = Object.assign(new EventEmitter(), { self, nodes: () => [self, ...nodes.filter((n) => n !== self)] });
  sharePartitions(cluster as any, QUEUES, ({ name }) => {
    consumed.push(name);
    return { stop: () => Promise.resolve() };
  });
  return consumed;
}

test.each(range(1, 5))("%i push nodes consume each queue once, and share each lane evenly", (count) => {
  const nodes = range(1, count).map((n) => nodeOf(n));
  const shares = nodes.map((node) => sharedTo(node, nodes));
  expect(shares.flat().sort()).toEqual(QUEUES.map(({ name }) => name).sort());
  for (const lane of ["chat", "room", "lobby", "crowd"]) {
    const sizes = shares.map((names) => names.filter((name) => name.startsWith(lane)).length);
    expect(Math.max(...sizes) - Math.min(...sizes)).toBeLessThanOrEqual(1);
  }
});

test("beside a node of release 0.1.0, a node takes exactly the queues that the old one leaves", () => {
  const nodes = [nodeOf(1), nodeOf(2, "old")];
  const left = QUEUES.map(({ name }) => name).filter((name) => ownerOf(name, nodes) === nodes[0]);
  expect(sharedTo(nodes[0]!, nodes)).toEqual(left);
});
