import { EventEmitter } from "node:events";
import { newIncarnation, type Cluster, type ClusterEvents, type ClusterNode, type TierName } from "./cluster.js";

/** The incarnation is new at each start, so logic knows that the users whom it stored as online before are gone. */
const only = (tier: TierName): [ClusterNode] => [{ tier, incarnation: newIncarnation(), address: tier }];
const NODES = { connect: only("connect"), logic: only("logic"), push: only("push") };
const done = () => Promise.resolve();

/** Standalone's cluster: one node of each tier, all in this process, so the list never changes. */
export class LocalCluster extends EventEmitter<ClusterEvents> implements Cluster {
  readonly self: ClusterNode;
  readonly isStable = true;
  readonly watch = done;
  readonly join = done;
  readonly refresh = done;
  readonly leave = done;
  readonly resetLease = () => undefined;
  readonly evict = () => undefined;

  constructor(tier: TierName) {
    super();
    [this.self] = NODES[tier];
  }

  nodes(tier: TierName): readonly ClusterNode[] {
    return NODES[tier];
  }
}
