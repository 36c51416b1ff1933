import type { Cluster } from "../../common/cluster/cluster.js";
import { chunks } from "../../common/collections.js";
import type { Qualified } from "../../common/ids.js";
import { platformsOf, sessionsIn, type Presence } from "../../common/presence/presence.js";

/** Lua can pass about 8,000 arguments to one command. */
const USERS_PER_LOAD = 2000;
/** Clients choose their platforms' names, so the number of distinct locations needs a limit. */
const MAX_SHARED = 10_000;

/** A connect node that holds sessions of a user. The node may have died since. */
export interface NodeLocation {
  readonly incarnation: string;
  readonly platforms: readonly string[];
  /** One of the sessions named no platform. */
  readonly hasUnnamed: boolean;
}

export type NodeLocations = readonly NodeLocation[];
export const OFFLINE: NodeLocations = [];

/** A user's new state on one node. `locations` has one entry, or none if the user has left that node. */
export interface PresenceChange {
  user: Qualified;
  incarnation: string;
  locations: NodeLocations;
}

export function withChange(before: NodeLocations, change: Omit<PresenceChange, "user">): NodeLocations {
  const others = before.filter(({ incarnation }) => incarnation !== change.incarnation);
  return others.length > 0 ? others.concat(change.locations) : change.locations;
}

/** Reads locations. Users with equal locations share one object, so a cached user costs little more than their id. */
export class LocationReader {
  private readonly shared = new Map<string, NodeLocations>();

  constructor(
    private readonly presence: Presence,
    private readonly cluster: Cluster,
  ) {}

  parse(incarnation: string, sessions: string): NodeLocations {
    if (!sessions) return OFFLINE;
    const announced = sessionsIn(sessions);
    const platforms = platformsOf(announced);
    const hasUnnamed = announced.some(([, platform]) => !platform);
    const key = `${incarnation} ${hasUnnamed} ${platforms.join("\n")}`;
    let locations = this.shared.get(key);
    if (locations) return locations;
    if (this.shared.size >= MAX_SHARED) this.shared.clear();
    locations = [{ incarnation, platforms, hasUnnamed }];
    this.shared.set(key, locations);
    return locations;
  }

  /** Asks Redis where each user is. */
  async load(users: readonly Qualified[]): Promise<NodeLocations[]> {
    const found: NodeLocations[] = [];
    for (const page of chunks(users, USERS_PER_LOAD)) {
      const nodes = await this.presence.load(this.cluster.self.incarnation, page);
      for (let i = 0; i < page.length; i++) {
        let locations = OFFLINE;
        for (const [incarnation, all] of nodes)
          if (all[i]) locations = withChange(locations, { incarnation, locations: this.parse(incarnation, all[i]!) });
        found.push(locations);
      }
    }
    return found;
  }
}
