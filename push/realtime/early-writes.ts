import { coalesce } from "../../common/async/async.js";
import type { Cluster } from "../../common/cluster/cluster.js";
import type { Qualified } from "../../common/ids.js";
import type { PresenceSubscriber } from "../online-cache/presence-subscriber.js";
import type { FollowBatch, Progress } from "../progress.js";
import { USERS_PER_TICK, usersOf, type Deliverer, type SentBatch } from "./deliverer.js";
import type { PlannedWrite } from "./plan.js";

const MARKER_PAUSE_MS = 25;
/** A quiet node sends this many markers without the pause. */
const MARKER_BURST = 20;

/** The writes that wait for one marker. */
class Round {
  readonly sent: SentBatch = { links: new Set(), parts: [] };
  /** The users whose sessions have changed since it began. */
  readonly changed = new Set<Qualified>();
  /** Changes were missed, or the list of nodes has changed. */
  isDisturbed = false;
  timer: NodeJS.Timeout | undefined;
  readonly progress: Progress;
  proceed!: (progress: Progress) => void;

  /** `nodes` has the incarnations of the connect nodes that its writes could reach. */
  constructor(readonly nodes: Set<string>) {
    const later = new Promise<Progress>((resolve) => (this.proceed = resolve));
    this.progress = { written: later.then(({ written }) => written), finished: later.then(({ finished }) => finished) };
  }

  mayHaveMissed(users: Qualified[]): boolean {
    return this.isDisturbed || (this.changed.size > 0 && users.some((user) => this.changed.has(user)));
  }
}

/**
 * Keeps the marker off the path of a delivery. It writes at once to the sessions that the cache knows, and keeps the
 * writes. After the next marker it repeats them for the logins that it has heard of since, and only then confirms them.
 */
export class EarlyWrites {
  private open: Round | undefined;
  /** The open round, and those that wait for their marker. */
  private readonly rounds = new Set<Round>();
  private markerDueAt = 0;

  constructor(
    cluster: Cluster,
    private readonly subscriber: PresenceSubscriber,
    private readonly deliverer: Deliverer,
    private readonly follow: FollowBatch,
  ) {
    const disturb = () => {
      for (const round of this.rounds) round.isDisturbed = true;
    };
    cluster.on("change", disturb);
    subscriber.on("gap", disturb);
    subscriber.on("change", ({ user }) => {
      for (const round of this.rounds) round.changed.add(user);
    });
  }

  /** One queue's calls must come one after another. */
  async deliver(planned: PlannedWrite[]): Promise<Progress> {
    const users = usersOf(planned);
    if (this.subscriber.isInStep && users.length <= USERS_PER_TICK) {
      const round = (this.open ??= this.begin());
      const locations = await this.deliverer.find(users);
      if (locations && round === this.open && !this.couldOvertake(users)) {
        this.deliverer.sendPart(planned, locations, round.sent);
        round.timer ??= setTimeout(() => void this.catchUp(), this.markerDelayMs());
        return round.progress;
      }
    }
    const isCacheTrusted = await this.catchUp();
    return this.follow(await this.deliverer.deliver(planned, isCacheTrusted), true);
  }

  /** Resolves once every write so far has gone to all who had logged in before it. Says whether the cache is trusted. */
  private readonly catchUp = coalesce(async () => {
    const round = this.open;
    this.open = undefined;
    clearTimeout(round?.timer);
    const isCacheTrusted = await this.subscriber.fence();
    if (!round) return isCacheTrusted;
    for (const part of round.sent.parts) {
      if (!isCacheTrusted || round.mayHaveMissed(usersOf(part.planned)))
        await this.deliverer.sendToNewLocations(part, round.nodes, isCacheTrusted, round.sent.links);
    }
    this.rounds.delete(round);
    round.proceed(this.follow(round.sent, true));
    return isCacheTrusted;
  });

  /** A write to a user who has just logged in must wait, since earlier ones may have to be repeated for them. */
  private couldOvertake(users: Qualified[]): boolean {
    for (const round of this.rounds) if (round.mayHaveMissed(users)) return true;
    return false;
  }

  private begin(): Round {
    const round = new Round(this.deliverer.liveNodes());
    this.rounds.add(round);
    return round;
  }

  private markerDelayMs(): number {
    const now = performance.now();
    const earliest = now - MARKER_BURST * MARKER_PAUSE_MS;
    this.markerDueAt = Math.min(Math.max(this.markerDueAt, earliest), now) + MARKER_PAUSE_MS;
    return Math.max(0, this.markerDueAt - now);
  }
}
