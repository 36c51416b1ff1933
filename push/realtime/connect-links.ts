import { isOfFirstRelease, type Cluster, type ClusterNode } from "../../common/cluster/cluster.js";
import type { Dial, Link } from "../../common/cluster/links.js";
import type { Logger } from "../../common/logger.js";
import { TickBatcher } from "../../common/async/tick-batcher.js";
import type { Confirmation, Write, WriteBatch } from "../../proto/gen/tidings/internal/v1/tiers.js";

/**
 * Counted in timer ticks, not by the clock, so that a push node that was frozen does not blame a connect node for it.
 */
const SILENT_SECONDS_ALLOWED = 5;
/** Longer than `SILENT_SECONDS_ALLOWED`, so that a silent node is evicted before its users are looked up again. */
const SAVE_ACKS_TIMEOUT_MS = 10_000;
/** About what a user's id adds to a write. */
const USER_BYTES = 32;

/** Sends writes to one connect node, and asks it for a confirmation when somebody waits for one. */
export class ConnectLink {
  silentSeconds = 0;
  isClosed = false;
  private link?: Link<WriteBatch>;
  private sent = 0;
  private confirmed = 0;
  private added = 0;
  /** For each confirmation that is still to come, the total number of writes that it covers. */
  private readonly unconfirmed: number[] = [];
  private readonly waiters: { writes: number; resolve(): void }[] = [];
  private onAcksSaved?: (isSaved: boolean) => void;
  private readonly outgoing = new TickBatcher<Write>((writes) => this.send(writes));

  constructor(
    readonly node: ClusterNode,
    private readonly dial: Dial<WriteBatch, Confirmation>,
    private readonly giveUp: (cause: string) => void,
  ) {}

  get isWaiting(): boolean {
    return this.unconfirmed.length > 0;
  }

  add(write: Write): void {
    this.added++;
    this.outgoing.add(write, (write.frame?.length ?? 0) + write.users.length * USER_BYTES);
  }

  /** Resolves when the node has confirmed every write so far, or is evicted. An evicted node resyncs its sessions. */
  confirmation(): Promise<void> {
    if (this.isClosed || this.confirmed === this.added) return Promise.resolve();
    const confirmed = new Promise<void>((resolve) => this.waiters.push({ writes: this.added, resolve }));
    // Writes that are about to be sent carry the request themselves.
    if (this.sent === this.added && this.mustAsk) this.send([]);
    return confirmed;
  }

  /** Asks the node to store its pending acks, and resolves with whether it did. Make only one call at a time. */
  saveAcks(): Promise<boolean> {
    if (this.isClosed) return Promise.resolve(false);
    return new Promise((resolve) => {
      const timer = setTimeout(resolve, SAVE_ACKS_TIMEOUT_MS, false);
      this.onAcksSaved = (isSaved) => {
        clearTimeout(timer);
        resolve(isSaved);
      };
      this.send([], true);
    });
  }

  close(): void {
    this.isClosed = true;
    this.onAcksSaved?.(false);
    this.link?.close();
    this.confirm(Infinity);
  }

  private get mustAsk(): boolean {
    return (this.waiters.at(-1)?.writes ?? 0) > (this.unconfirmed.at(-1) ?? this.confirmed);
  }

  private send(writes: Write[], saveAcks?: boolean): void {
    if (this.isClosed) return;
    this.link ??= this.dial(this.node.address, {
      opened: () => undefined,
      received: ({ acksSaved }) => (acksSaved ? this.onAcksSaved?.(true) : this.confirm(this.unconfirmed.shift()!)),
      broke: (cause) => this.giveUp(cause.message),
    });
    this.sent += writes.length;
    const isConfirmed = saveAcks === true || this.mustAsk || isOfFirstRelease(this.node);
    if (isConfirmed) this.unconfirmed.push(this.sent);
    this.link.send({ writes, saveAcks, skipConfirmation: !isConfirmed });
  }

  private confirm(writes: number): void {
    this.confirmed = writes;
    this.silentSeconds = 0;
    while (this.waiters[0] && this.waiters[0].writes <= writes) this.waiters.shift()!.resolve();
  }
}

/** A link to each live connect node, by incarnation. */
export class ConnectLinks {
  readonly live = new Map<string, ConnectLink>();
  private timer?: NodeJS.Timeout;

  constructor(
    private readonly cluster: Cluster,
    private readonly dial: Dial<WriteBatch, Confirmation>,
    private readonly log: Logger,
  ) {}

  start(): void {
    this.cluster.on("change", this.followCluster);
    this.followCluster();
    this.timer = setInterval(() => {
      for (const link of this.live.values()) {
        if (!link.isWaiting) continue;
        link.silentSeconds++;
        if (link.silentSeconds > SILENT_SECONDS_ALLOWED) this.giveUp(link.node, "it confirms nothing");
      }
    }, 1000);
  }

  stop(): void {
    clearInterval(this.timer);
    this.cluster.off("change", this.followCluster);
    for (const link of this.live.values()) link.close();
  }

  private giveUp(node: ClusterNode, cause: string): void {
    this.log.warn({ address: node.address, cause }, "giving up on a connect node");
    this.cluster.evict(node);
  }

  private readonly followCluster = (): void => {
    const nodes = new Map(this.cluster.nodes("connect").map((node) => [node.incarnation, node]));
    for (const [incarnation, link] of this.live) {
      if (nodes.has(incarnation)) continue;
      this.live.delete(incarnation);
      link.close();
    }
    for (const [incarnation, node] of nodes) {
      if (!this.live.has(incarnation))
        this.live.set(incarnation, new ConnectLink(node, this.dial, (cause) => this.giveUp(node, cause)));
    }
  };
}
