import { integer, processSettings, type SettingsOf } from "../common/settings.js";

export const pushSettings = {
  ...processSettings,
  onlineCacheShards: integer(1, 65_536).default(1024).describe("The shards of the `lru` online cache."),
  onlineCacheShardSize: integer(1).default(2048).describe("Users in each shard of the `lru` online cache."),
  onlineCacheTtlMs: integer(1000).default(600_000).describe("How long the `lru` online cache trusts an entry."),
  memberCacheSize: integer(1).default(2_000_000).describe("Memberships that a push node keeps in memory."),
  lobbyPullRate: integer(1).default(100).describe("Above this many events a second, a lobby signals and clients pull."),
  lobbyPushRate: integer(1).default(70).describe("Under this many events a second for 5 seconds, it pushes again."),
};

export type PushSettings = SettingsOf<typeof pushSettings>;
