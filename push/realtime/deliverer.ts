import { setImmediate as nextTick } from "node:timers/promises";
import { chunks } from "../../common/collections.js";
import { appOf, type Qualified } from "../../common/ids.js";
import type { Delivery, Write } from "../../proto/gen/tidings/internal/v1/tiers.js";
import type { ConnectLink, ConnectLinks } from "./connect-links.js";
import type { NodeLocation, NodeLocations } from "../online-cache/locations.js";
import type { OnlineCache } from "../online-cache/online-cache.js";
import type { DeliveryGroup } from "./delivery-groups.js";
import type { PlannedWrite } from "./plan.js";

/** After this many look-ups, which take about a millisecond, delivery yields to the other lanes. */
export const USERS_PER_TICK = 4000;

const notifies = ({ notify }: Delivery) => notify;

/** The users of each write, in order. */
export function usersOf(planned: PlannedWrite[]): Qualified[] {
  const users: Qualified[] = [];
  for (const { write } of planned) for (const user of write.users) users.push(user as Qualified);
  return users;
}

/** Cuts a write with too many users into pieces. */
function piecesOf(planned: PlannedWrite): PlannedWrite[] {
  const { write, group } = planned;
  if (write.users.length <= USERS_PER_TICK) return [planned];
  return chunks(write.users, USERS_PER_TICK).map((users) => ({ group, write: { ...write, users } }));
}

/** Splits a plan into parts, each of which can be looked up in one tick. */
function* partsOf(planned: PlannedWrite[]): Generator<PlannedWrite[]> {
  let part: PlannedWrite[] = [];
  let users = 0;
  for (const whole of planned) {
    for (const piece of piecesOf(whole)) {
      if (users + piece.write.users.length > USERS_PER_TICK) {
        yield part;
        part = [];
        users = 0;
      }
      part.push(piece);
      users += piece.write.users.length;
    }
  }
  yield part;
}

type OnNode = Pick<NodeLocation, "incarnation">;
/** The nodes to send to, for each user of each write. */
type Destinations = (readonly OnNode[])[];

interface SentPart {
  planned: PlannedWrite[];
  /** One entry for each user of each write, in order. It is undefined if the cache could not tell. */
  locations: NodeLocations[] | undefined;
}

/** A batch whose writes are on their way to the connect nodes. */
export interface SentBatch {
  /** The links that must confirm it. */
  links: Set<ConnectLink>;
  parts: SentPart[];
}

/** The users whom a group's messages did not reach or, if `isUnsure`, may not have reached. */
export interface Missed {
  group: DeliveryGroup;
  users: Qualified[];
  isUnsure: boolean;
}

/** The platforms of an app whose sessions do not keep a user from being notified. */
export type PassivePlatforms = (app: string) => readonly string[];

/** Sends planned writes to the connect nodes that hold their users. */
export class Deliverer {
  constructor(
    private readonly cache: OnlineCache,
    private readonly links: ConnectLinks,
    private readonly passivePlatformsOf: PassivePlatforms,
  ) {}

  /** Resolves once the writes are on their way. When the cache cannot be trusted, every node gets everything. */
  async deliver(planned: PlannedWrite[], isCacheTrusted: boolean): Promise<SentBatch> {
    const sent: SentBatch = { links: new Set(), parts: [] };
    for (const part of partsOf(planned)) {
      if (sent.parts.length > 0) await nextTick();
      this.sendPart(part, isCacheTrusted ? await this.find(usersOf(part)) : undefined, sent);
    }
    return sent;
  }

  /** Resolves with undefined if the cache cannot tell. */
  find(users: Qualified[]): Promise<NodeLocations[] | undefined> {
    return this.cache.find(users).catch(() => undefined);
  }

  /** The incarnations of the connect nodes that a write can reach now. */
  liveNodes(): Set<string> {
    return new Set(this.links.live.keys());
  }

  sendPart(planned: PlannedWrite[], locations: NodeLocations[] | undefined, sent: SentBatch): void {
    sent.parts.push({ planned, locations });
    this.send(planned, locations, sent.links);
  }

  /** Looks a part's users up again, and sends each write where it has not gone. It was sent when `nodes` were live. */
  async sendToNewLocations(
    part: SentPart,
    nodes: Set<string>,
    isCacheTrusted: boolean,
    used: Set<ConnectLink>,
  ): Promise<void> {
    const found = isCacheTrusted ? await this.find(usersOf(part.planned)) : undefined;
    const everywhere = [...this.links.live.keys()].map((incarnation) => ({ incarnation }));
    const reached = part.locations!.map((locations) => locations.filter(({ incarnation }) => nodes.has(incarnation)));
    const notReached = <Node extends OnNode>(locations: readonly Node[], i: number) =>
      locations.filter((location) => !reached[i]!.some(({ incarnation }) => incarnation === location.incarnation));
    this.send(
      part.planned,
      reached.map((_locations, i) => notReached<OnNode>(found?.[i] ?? everywhere, i)),
      used,
    );
    part.locations = found?.map((locations, i) => [...reached[i]!, ...notReached(locations, i)]);
  }

  /** Gives each connect node the share of each write that is for its own users, and adds its link to `used`. */
  private send(part: PlannedWrite[], locations: Destinations | undefined, used: Set<ConnectLink>): void {
    const shares = new Map<ConnectLink, Write>();
    let offset = 0;
    for (const { write } of part) {
      if (locations && write.users.length > 0) this.splitByNode(write, locations, offset, shares);
      else for (const link of this.links.live.values()) shares.set(link, write);
      offset += write.users.length;
      for (const [link, share] of shares) {
        link.add(share);
        used.add(link);
      }
      shares.clear();
    }
  }

  /** Fills `shares`. The locations of the write's users start at `offset`. */
  private splitByNode(write: Write, locations: Destinations, offset: number, shares: Map<ConnectLink, Write>): void {
    for (let i = 0; i < write.users.length; i++) {
      const user = write.users[i]!;
      for (const { incarnation } of locations[offset + i]!) {
        const link = this.links.live.get(incarnation);
        if (!link) continue;
        const share = shares.get(link);
        if (share) share.users.push(user);
        else shares.set(link, { ...write, users: [user] });
      }
    }
  }

  /** Who was not present for a batch's messages. `AckHandover` covers the users of a node that ends later. */
  missedIn({ parts }: SentBatch): Missed[] {
    const misses: Missed[] = [];
    for (const { planned, locations } of parts) {
      let offset = 0;
      for (const { group, write } of planned) {
        if (group.some(notifies)) {
          const isPresent = this.presenceTestOf(group[0].app);
          const users = locations
            ? write.users.filter((_user, i) => !locations[offset + i]!.some(isPresent))
            : write.users;
          if (users.length > 0) misses.push({ group, users: users as Qualified[], isUnsure: !locations });
        }
        offset += write.users.length;
      }
    }
    return misses;
  }

  /**
   * Whether each user is present, or undefined if the cache cannot tell. Call it only after a successful fence.
   */
  async findOnline(users: Qualified[]): Promise<boolean[] | undefined> {
    const found = await this.find(users);
    return found?.map((locations, i) => locations.some(this.presenceTestOf(appOf(users[i]!))));
  }

  /** Whether a location makes a user of this app count as present. */
  private presenceTestOf(app: string): (location: NodeLocation) => boolean {
    const passive = this.passivePlatformsOf(app);
    if (passive.length === 0) return this.isLive;
    return (location) =>
      this.isLive(location) && (location.hasUnnamed || location.platforms.some((each) => !passive.includes(each)));
  }

  private readonly isLive = ({ incarnation }: NodeLocation) => this.links.live.has(incarnation);
}
