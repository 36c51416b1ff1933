import type { PushParts } from "../push.js";
import { LruOnlineCache } from "./lru-online-cache.js";
import { PresenceFeed } from "./presence-feed.js";

/** The online cache, and what keeps it right. */
export function createOnline({ presence, cluster, settings }: PushParts) {
  const cache = new LruOnlineCache(presence, cluster, settings);
  const feed = new PresenceFeed(presence, cluster, cache);
  return { cache, feed, start: () => feed.start(), stop: () => undefined, describe: () => ({}) };
}
