import { randomBytes } from "node:crypto";
import type { EventEmitter } from "node:events";

export const TIERS = ["connect", "logic", "push"] as const;
export type TierName = (typeof TIERS)[number];

export interface ClusterNode {
  tier: TierName;
  /**
   * Identifies one unbroken period of holding a lease. A node that may have missed something takes a new incarnation.
   */
  incarnation: string;
  address: string;
}

/** From release 0.2.0 on, an incarnation ends in a dot. */
export const newIncarnation = () => `${randomBytes(9).toString("base64url")}.`;

export const isOfFirstRelease = (node: ClusterNode) => !node.incarnation.endsWith(".");

export interface ClusterEvents {
  /** The list of nodes changed. */
  change: [];
  /** This node holds a lease again, under a new incarnation. What it announced under the old one is gone. */
  rejoined: [];
}

/** The list of live nodes. While the list cannot be read, the last known nodes stay in it. */
export interface Cluster extends EventEmitter<ClusterEvents> {
  readonly self: ClusterNode;
  /** False from a `resetLease` until every live node has had time to announce itself again. */
  readonly isStable: boolean;
  /** Returns the same array until the list changes. */
  nodes(tier: TierName): readonly ClusterNode[];
  /** Starts following the list of nodes without joining it. It retries until it succeeds. */
  watch(): Promise<void>;
  /** Adds this node to the list. It retries until it succeeds. */
  join(): Promise<void>;
  /** Reads the list again. It resolves, even on failure, after a reading that began after the call. */
  refresh(): Promise<void>;
  /** Rejoins under a new incarnation. Call it when this node may have missed or failed to publish something. */
  resetLease(): void;
  /** Drops a node at once, and ends its lease as soon as possible. If that node is alive, it rejoins. */
  evict(node: ClusterNode): void;
  leave(): Promise<void>;
}
