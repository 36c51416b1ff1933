import { randomBytes } from "node:crypto";
import type { Cluster } from "../../common/cluster/cluster.js";
import type { Qualified } from "../../common/ids.js";
import type { Presence } from "../../common/presence/presence.js";
import { coalesce } from "../../common/waiting.js";
import type { PresenceMessage } from "../../proto/gen/tidings/internal/v1/tiers.js";
import type { OnlineCache } from "./online-cache.js";

const MARKER_DEADLINE_MS = 3000;

/** Keeps the online cache up to date from the presence channel, and says when it can be trusted. */
export class PresenceFeed {
  private readonly lastNumbers = new Map<string, number>();
  private readonly markerPrefix = randomBytes(6).toString("base64url");
  private markersSent = 0;
  private isSubscribed = false;
  private awaited?: { marker: string; settle(isHeard: boolean): void };
  /** The reading of the node list that will show every node heard from so far. */
  private nodesKnown: Promise<void> = Promise.resolve();

  constructor(
    private readonly presence: Presence,
    private readonly cluster: Cluster,
    private readonly cache: OnlineCache,
  ) {}

  start(): Promise<void> {
    this.cluster.on("reborn", () => this.cache.distrust());
    this.cluster.on("change", () => {
      const live = new Set(this.cluster.nodes("connect").map((node) => node.incarnation));
      for (const incarnation of this.lastNumbers.keys())
        if (!live.has(incarnation)) this.lastNumbers.delete(incarnation);
    });
    return new Promise((resolve) => {
      this.presence.subscribe({
        heard: (message) => this.heard(message),
        subscribed: () => {
          this.isSubscribed = true;
          this.cache.distrust();
          this.nodesKnown = this.cluster.refresh();
          resolve();
        },
      });
    });
  }

  /**
   * Closes the login race. Resolves true once every login that was answered before this call is in the cache, and false
   * when that cannot be known. Calls that come while one marker is out share the next.
   */
  readonly fence = coalesce(() => this.sendMarker());

  private async sendMarker(): Promise<boolean> {
    if (!this.isSubscribed || !this.cluster.isSettled) return false;
    const marker = this.markerPrefix + (++this.markersSent).toString(36);
    let timer: NodeJS.Timeout | undefined;
    const isHeard = await new Promise<boolean>((settle) => {
      this.awaited = { marker, settle };
      timer = setTimeout(settle, MARKER_DEADLINE_MS, false);
      this.presence.publishMarker(marker).catch(() => settle(false));
    });
    clearTimeout(timer);
    if (isHeard) {
      await this.nodesKnown;
    } else {
      this.isSubscribed = false;
      this.presence.resubscribe();
    }
    return isHeard && this.cluster.isSettled;
  }

  private heard({ marker, incarnation, number, users, sessions }: PresenceMessage): void {
    if (marker) {
      if (marker === this.awaited?.marker) this.awaited.settle(true);
      return;
    }
    const last = this.lastNumbers.get(incarnation);
    this.lastNumbers.set(incarnation, number);
    if (last === undefined) this.nodesKnown = this.cluster.refresh();
    if (number !== (last ?? 0) + 1) this.cache.distrust();
    users.forEach((user, i) => this.cache.apply(user as Qualified, { incarnation, sessions: sessions[i]! }));
  }
}
