import type { Queue } from "../common/bus/bus.js";
import { isOfFirstRelease, type Cluster, type ClusterNode } from "../common/cluster/cluster.js";
import { ownerOf } from "../common/cluster/rendezvous.js";
import type { Stoppable } from "../common/async/async.js";

/** Deals the queues out in turn. With so few of them, a hash would often give one node twice its share. */
function ownersOf(queues: { name: string }[], nodes: readonly ClusterNode[]): (ClusterNode | undefined)[] {
  // Release 0.1.0 hashes, and a queue that each node left to another would have no consumer.
  if (nodes.some(isOfFirstRelease)) return queues.map(({ name }) => ownerOf(name, nodes));
  const inOrder = nodes.toSorted((a, b) => (a.address < b.address ? -1 : 1));
  return queues.map((_queue, i) => inOrder[i % inOrder.length]);
}

/**
 * Consumes this node's share of the queues, and rebalances as push nodes come and go. While two nodes disagree about a
 * queue, RabbitMQ lets only one of them consume it.
 */
export function sharePartitions<T>(
  cluster: Cluster,
  queues: Queue<T>[],
  consume: (queue: Queue<T>) => Stoppable,
): Stoppable {
  const consumers = new Map<Queue<T>, Stoppable>();
  const follow = () => {
    const owners = ownersOf(queues, cluster.nodes("push"));
    for (const [i, queue] of queues.entries()) {
      const owner = owners[i] ?? cluster.self;
      const isMine = owner.address === cluster.self.address;
      const consumer = consumers.get(queue);
      if (isMine && !consumer) consumers.set(queue, consume(queue));
      if (!isMine && consumer) {
        consumers.delete(queue);
        void consumer.stop();
      }
    }
  };
  cluster.on("change", follow);
  follow();
  return {
    async stop() {
      cluster.off("change", follow);
      await Promise.all([...consumers.values()].map((consumer) => consumer.stop()));
    },
  };
}
