import { LRUCache } from "lru-cache";
import type { Cluster } from "../../common/cluster/cluster.js";
import { hashOf } from "../../common/cluster/rendezvous.js";
import { addTo, chunks } from "../../common/collections.js";
import type { Qualified } from "../../common/ids.js";
import type { Presence } from "../../common/presence/presence.js";
import { NOWHERE, withChange, type OnlineCache, type Place } from "./online-cache.js";
import type { OnlineSettings } from "./settings.js";

/** Lua can pass about 8,000 arguments to one command. */
const USERS_PER_LOAD = 2000;

type Shard = LRUCache<Qualified, readonly Place[]>;

/** Holds the users who were asked about lately, online or not, and loads the rest. */
export class LruOnlineCache implements OnlineCache {
  private shards: (Shard | undefined)[] = [];
  /** For each load under way, the changes heard since it began. They go on top of what it brings. */
  private readonly loads = new Set<Map<Qualified, Place[]>>();

  constructor(
    private readonly presence: Presence,
    private readonly cluster: Cluster,
    private readonly settings: OnlineSettings,
  ) {}

  async find(users: readonly Qualified[]): Promise<(readonly Place[])[]> {
    const misses = new Set<Qualified>();
    const cached = users.map((user) => this.shardOf(user).get(user) ?? void misses.add(user));
    const loaded = new Map<Qualified, readonly Place[]>();
    for (const page of chunks([...misses], USERS_PER_LOAD)) await this.load(page, loaded);
    return cached.map((places, i) => places ?? loaded.get(users[i]!)!);
  }

  apply(user: Qualified, place: Place): void {
    const shard = this.shardOf(user);
    const places = shard.peek(user);
    if (places) shard.set(user, withChange(places, place), { noUpdateTTL: true });
    for (const heard of this.loads) addTo(heard, user, place);
  }

  distrust(): void {
    this.shards = [];
  }

  private async load(users: Qualified[], into: Map<Qualified, readonly Place[]>): Promise<void> {
    const { shards } = this;
    const heard = new Map<Qualified, Place[]>();
    this.loads.add(heard);
    try {
      const nodes = await this.presence.load(this.cluster.self.incarnation, users);
      users.forEach((user, i) => {
        let places = NOWHERE;
        for (const [incarnation, all] of nodes) if (all[i]) places = places.concat({ incarnation, sessions: all[i] });
        for (const change of heard.get(user) ?? []) places = withChange(places, change);
        into.set(user, places);
        if (shards === this.shards) this.shardOf(user).set(user, places);
      });
    } finally {
      this.loads.delete(heard);
    }
  }

  private shardOf(user: Qualified): Shard {
    const { onlineCacheShards, onlineCacheShardSize, onlineCacheTtlMs } = this.settings;
    // `max` would allocate every shard in full at once: 78 MB with the defaults.
    return (this.shards[hashOf(user) % onlineCacheShards] ??= new LRUCache({
      maxSize: onlineCacheShardSize,
      sizeCalculation: () => 1,
      ttl: onlineCacheTtlMs,
      ttlResolution: 1000,
    }));
  }
}
