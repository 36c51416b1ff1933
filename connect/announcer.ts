import type { Cluster } from "../common/cluster/cluster.js";
import { chunks } from "../common/collections.js";
import type { Qualified } from "../common/ids.js";
import type { AnnouncedSession, Presence } from "../common/presence/presence.js";
import { coalesce } from "../common/waiting.js";
import type { Buckets } from "./buckets.js";

/** Keeps each Redis script short. */
const USERS_PER_ANNOUNCEMENT = 1000;

/** Publishes this node's presence changes, one batch at a time: what changes during one is the next. */
export class Announcer {
  private changed = new Set<Qualified>();
  private incarnation = "";
  private number = 0;
  private readonly publishSoon = coalesce(() => this.publish());

  constructor(
    private readonly presence: Presence,
    private readonly cluster: Cluster,
    private readonly buckets: Buckets,
  ) {}

  /** Resolves once the user's sessions are published, or once that has failed and a recovery is due. */
  announce(user: Qualified): Promise<void> {
    this.changed.add(user);
    return this.publishSoon();
  }

  /** Publishes every session under the node's present incarnation. */
  announceAll(): Promise<void> {
    this.incarnation = this.cluster.self.incarnation;
    this.number = 0;
    for (const bucket of this.buckets.all) for (const user of bucket.users.keys()) this.changed.add(user);
    return this.publishSoon();
  }

  private async publish(): Promise<void> {
    const { changed, incarnation } = this;
    const isCurrent = () => incarnation === this.cluster.self.incarnation;
    this.changed = new Set();
    // An empty batch too: it is how push first hears of a new incarnation.
    for (const users of changed.size > 0 ? chunks([...changed], USERS_PER_ANNOUNCEMENT) : [[]]) {
      if (!isCurrent()) return;
      const sessions = users.map((user) => this.describe(user));
      await this.presence
        .announce({ incarnation, number: ++this.number, users, sessions, marker: "" })
        .catch(() => isCurrent() && this.cluster.doubt());
    }
  }

  private describe(user: Qualified): string {
    const sessions = this.buckets.sessionsOf(user);
    const announced = sessions.map(({ deviceId, platform, connectedAt }): AnnouncedSession => [
      deviceId,
      platform,
      connectedAt,
    ]);
    return sessions.length > 0 ? JSON.stringify(announced) : "";
  }
}
