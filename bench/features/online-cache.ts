// Both modes of push's online cache, against synthetic users in a real Redis.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import type { AnnouncedSession } from "../../common/presence/presence.js";
import { Redis } from "../../stack/redis.js";
import { joinAs, userNumbered } from "./online-cache/node.js";
import type { Figures, Sizes } from "./online-cache/probe.js";

const CONNECT_NODES = 4;
const USERS_PER_ANNOUNCEMENT = 1000;
const PLATFORMS = ["ios", "android", "web"];
const PROBE = fileURLToPath(new URL("online-cache/probe.js", import.meta.url));

const count = (n: number) => n.toLocaleString("en-US");

function sessionsOf(n: number): string {
  const session: AnnouncedSession = [n.toString(16).padStart(32, "0"), PLATFORMS[n % PLATFORMS.length]!, Date.now()];
  return JSON.stringify([session]);
}

async function announceAll(nodes: Awaited<ReturnType<typeof joinAs>>[], online: number): Promise<void> {
  for (let batch = 0; batch * USERS_PER_ANNOUNCEMENT < online; batch++) {
    const { presence, cluster } = nodes[batch % nodes.length]!;
    const numbers = Array.from({ length: USERS_PER_ANNOUNCEMENT }, (_, i) => batch * USERS_PER_ANNOUNCEMENT + i);
    await presence.announce({
      incarnation: cluster.self.incarnation,
      number: Math.floor(batch / nodes.length) + 1,
      users: numbers.map(userNumbered),
      sessions: numbers.map(sessionsOf),
      marker: "",
    });
  }
}

async function probe(redisUrl: string, sizes: Sizes, env: NodeJS.ProcessEnv): Promise<Figures> {
  const args = ["--expose-gc", PROBE, redisUrl, JSON.stringify(sizes)];
  const { stdout } = await promisify(execFile)(process.execPath, args, { env: { ...process.env, ...env } });
  return JSON.parse(stdout) as Figures;
}

export async function run({ small }: { small: boolean }): Promise<void> {
  const sizes: Sizes = small
    ? { online: 20_000, members: 2000, distinct: 40_000 }
    : { online: 1_000_000, members: 100_000, distinct: 10_000_000 };
  const redis = await Redis.create();
  await redis.start();
  const nodes = await Promise.all(
    Array.from({ length: CONNECT_NODES }, (_, i) => joinAs("connect", `connect-${i}`, redis.url)),
  );
  try {
    await announceAll(nodes, sizes.online);
    const full = await probe(redis.url, { ...sizes, distinct: 0 }, { TIDINGS_ONLINE_CACHE: "full" });
    const lru = await probe(redis.url, sizes, {
      TIDINGS_ONLINE_CACHE: "lru",
      ...(small && { TIDINGS_ONLINE_CACHE_SHARDS: "4" }),
    });
    assert.ok(lru.mostHeld <= lru.bound, `lru held ${lru.mostHeld} users, past its bound of ${lru.bound}`);
    const split = ({ splitMedianMs, splitWorstMs }: Figures) =>
      `splits ${count(sizes.members)} members in ${splitMedianMs.toFixed(1)} ms (median; worst ${splitWorstMs.toFixed(1)}; target 30)`;
    console.log(
      [
        `online cache, ${count(sizes.online)} users on ${CONNECT_NODES} connect nodes`,
        `  full  loads in ${full.loadSeconds.toFixed(2)} s (target 10), process peak ${full.loadPeakMb.toFixed(0)} MB (target 250)`,
        `  full  ${split(full)}`,
        `  lru   ${split(lru)}`,
        `  lru   held at most ${count(lru.mostHeld)} of ${count(sizes.distinct)} distinct users (bound ${count(lru.bound)})`,
        `  lru   live heap after each fifth of them: ${lru.heapMb.map((mb) => mb.toFixed(0)).join(", ")} MB`,
      ].join("\n"),
    );
  } finally {
    await Promise.all(nodes.map((node) => node.leave()));
    await redis.remove();
  }
}
