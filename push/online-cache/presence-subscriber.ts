import { randomBytes } from "node:crypto";
import { EventEmitter } from "node:events";
import type { Cluster } from "../../common/cluster/cluster.js";
import type { Qualified } from "../../common/ids.js";
import type { LastNumbers, Presence } from "../../common/presence/presence.js";
import { coalesce } from "../../common/async/async.js";
import type { PresenceMessage } from "../../proto/gen/tidings/internal/v1/tiers.js";
import type { PresenceChange, LocationReader } from "./locations.js";

const MARKER_DEADLINE_MS = 3000;

interface SubscriberEvents {
  /** A connect node announced a user's sessions. A node that dies announces nothing: the cluster reports that. */
  change: [PresenceChange];
  /** Changes may have been missed. */
  gap: [];
}

/** Subscribes to the presence channel, emits its changes, and detects when some were lost. */
export class PresenceSubscriber extends EventEmitter<SubscriberEvents> {
  /** The number of each incarnation's last announcement, and how many markers had been sent when it arrived. */
  private readonly lastSeen = new Map<string, { number: number; markers: number }>();
  private readonly markerPrefix = randomBytes(6).toString("base64url");
  private markersSent = 0;
  private isSubscribed = false;
  private awaited?: { marker: string; received(): void };
  /** Resolves when the cluster's list includes every node that has announced so far. */
  private nodeListRead: Promise<void> = Promise.resolve();

  constructor(
    private readonly presence: Presence,
    private readonly cluster: Cluster,
    private readonly reader: LocationReader,
  ) {
    super();
  }

  /** False while a fence could only say that the cache is not to be trusted. */
  get isInStep(): boolean {
    return this.isSubscribed && this.cluster.isStable;
  }

  /** Resolves once the subscription has begun. */
  start(): Promise<void> {
    return new Promise((resolve) => {
      this.presence.subscribe({
        received: (message) => this.received(message),
        subscribed: () => {
          this.isSubscribed = true;
          this.emit("gap");
          // Send a marker at once, so that any missed announcement is found before a reload has got far.
          void this.fence().then(() => resolve());
        },
      });
    });
  }

  /**
   * Resolves true once every login that was answered before this call is in the cache, and false if that cannot be
   * known. It publishes a marker and waits for it to come back. Calls made while a marker is in flight share the next.
   */
  readonly fence = coalesce(async () => {
    if (!this.isSubscribed) return false;
    const numbers = await this.sendMarker();
    if (!numbers) {
      this.isSubscribed = false;
      this.presence.resubscribe();
      return false;
    }
    this.reconcile(numbers);
    await this.nodeListRead;
    return this.cluster.isStable;
  });

  /** Resolves when the marker comes back, or with undefined if it does not in time. */
  private sendMarker(): Promise<LastNumbers | undefined> {
    this.markersSent++;
    const marker = this.markerPrefix + this.markersSent.toString(36);
    return new Promise((resolve) => {
      const timer = setTimeout(resolve, MARKER_DEADLINE_MS, undefined);
      const finish = (numbers?: LastNumbers) => {
        clearTimeout(timer);
        resolve(numbers);
      };
      const echo = new Promise<void>((received) => {
        this.awaited = { marker, received };
      });
      Promise.all([this.presence.publishMarker(marker), echo]).then(
        ([numbers]) => finish(numbers),
        () => finish(),
      );
    });
  }

  /** Every announcement in `numbers` was published before the marker, so one that has not arrived by now is lost. */
  private reconcile(numbers: LastNumbers): void {
    for (const [incarnation, number] of numbers) {
      if (number <= (this.lastSeen.get(incarnation)?.number ?? 0)) continue;
      this.noteNumber(incarnation, number);
      this.emit("gap");
    }
    // Forget the incarnations that have ended. Standalone reports no numbers, and its one node never ends.
    if (numbers.length === 0 || this.lastSeen.size === numbers.length) return;
    for (const [incarnation, { markers }] of this.lastSeen) {
      if (markers < this.markersSent && !numbers.some(([listed]) => listed === incarnation))
        this.lastSeen.delete(incarnation);
    }
  }

  private received({ marker, incarnation, number, users, sessions }: PresenceMessage): void {
    if (marker) {
      if (marker === this.awaited?.marker) this.awaited.received();
      return;
    }
    const previous = this.noteNumber(incarnation, number);
    if (number !== previous + 1) this.emit("gap");
    users.forEach((user, i) =>
      this.emit("change", {
        user: user as Qualified,
        incarnation,
        locations: this.reader.parse(incarnation, sessions[i]!),
      }),
    );
  }

  /** Returns the incarnation's previous number. */
  private noteNumber(incarnation: string, number: number): number {
    const last = this.lastSeen.get(incarnation);
    if (!last) this.nodeListRead = this.cluster.refresh();
    this.lastSeen.set(incarnation, { number, markers: this.markersSent });
    return last?.number ?? 0;
  }
}
