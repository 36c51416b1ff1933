import { EventEmitter } from "node:events";
import type { Redis } from "ioredis";
import { groupBy } from "../collections.js";
import type { Logger } from "../logger.js";
import { defineScript, redisNames, type Script } from "../redis/client.js";
import { coalesce, waitFor } from "../async/async.js";
import { newIncarnation, type Cluster, type ClusterEvents, type ClusterNode, type TierName } from "./cluster.js";

/** A new node can go unnoticed for this long, so it is much shorter than a lease. */
const RENEW_MS = 500;

// A lease is a field of one hash: incarnation -> "<end time> <tier> <address>". Ending it removes the node's sessions too.
const RENEW = `
local sessions, me, location, leaseMs, mode = ARGV[1], ARGV[2], ARGV[3], tonumber(ARGV[4]), ARGV[5]
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local evicted, live = {}, {}
for i = 6, #ARGV do evicted[ARGV[i]] = true end
local leases = redis.call('HGETALL', KEYS[1])
for i = 1, #leases, 2 do
  local id = leases[i]
  local ends, where = string.match(leases[i + 1], '(%d+) (.*)')
  if evicted[id] or tonumber(ends) < now or (mode == 'take' and where == location and id ~= me) then
    redis.call('HDEL', KEYS[1], id)
    redis.call('UNLINK', sessions .. id, sessions .. id .. ':topics')
  elseif id == me then
    if mode == 'keep' then mode = 'held' end
  else
    live[#live + 1] = id .. ' ' .. where
  end
end
if mode == 'take' or mode == 'held' then
  redis.call('HSET', KEYS[1], me, string.format('%d %s', now + leaseMs, location))
  live[#live + 1] = me .. ' ' .. location
end
return live`;

const NO_NODES: readonly ClusterNode[] = [];

function parseNode(line: string): ClusterNode {
  const [incarnation, tier, address] = line.split(" ") as [string, TierName, string];
  return { tier, incarnation, address };
}

/** Lists the nodes that hold a lease, without changing anything in Redis. */
export async function readLeases(redis: Redis, namespace: string): Promise<ClusterNode[]> {
  const [[seconds], leases] = await Promise.all([redis.time(), redis.hgetall(redisNames(namespace).leases)]);
  return Object.entries(leases)
    .filter(([, lease]) => parseInt(lease) > Number(seconds) * 1000)
    .map(([incarnation, lease]) => parseNode(lease.replace(/^\d+/, incarnation)));
}

export class RedisCluster extends EventEmitter<ClusterEvents> implements Cluster {
  self: ClusterNode;
  isStable = true;
  /** `watch` only reads the list, `take` asks for a new lease, and `keep` renews the lease that this node holds. */
  private mode: "watch" | "take" | "keep" = "watch";
  private stableAt = 0;
  private known: ClusterNode[] = [];
  private byTier = new Map<TierName, ClusterNode[]>();
  private readonly evicted = new Set<string>();
  private readonly script: Script<string[]>;
  private readonly renewSoon = coalesce(() => this.renew());
  private timer?: NodeJS.Timeout;

  constructor(
    redis: Redis,
    private readonly options: { tier: TierName; address: string; namespace: string; leaseMs: number },
    private readonly log: Logger,
  ) {
    super();
    this.self = { tier: options.tier, address: options.address, incarnation: newIncarnation() };
    this.script = defineScript(redis, RENEW);
    redis.on("close", () => this.resetLease());
  }

  nodes(tier: TierName): readonly ClusterNode[] {
    return this.byTier.get(tier) ?? NO_NODES;
  }

  async watch(): Promise<void> {
    await waitFor("Redis", this.log, () => this.renewSoon());
    this.timer ??= setInterval(() => void this.refresh(), RENEW_MS);
  }

  join(): Promise<void> {
    this.mode = "take";
    return this.watch();
  }

  refresh(): Promise<void> {
    return this.renewSoon().catch(() => this.resetLease());
  }

  resetLease(): void {
    if (this.mode === "watch") return;
    this.isStable = false;
    this.stableAt = Infinity;
    if (this.mode === "take") return;
    this.log.warn("this node may have missed something; it will take a new lease");
    this.mode = "take";
    this.self = { ...this.self, incarnation: newIncarnation() };
    void this.refresh();
  }

  evict({ incarnation }: ClusterNode): void {
    this.evicted.add(incarnation);
    this.setKnown(this.known);
    void this.refresh();
  }

  async leave(): Promise<void> {
    clearInterval(this.timer);
    this.mode = "watch";
    this.evicted.add(this.self.incarnation);
    await this.refresh();
  }

  private async renew(): Promise<void> {
    const { self, mode } = this;
    const { leaseMs, namespace } = this.options;
    const { leases, sessions } = redisNames(namespace);
    const evicted = [...this.evicted];
    const location = `${self.tier} ${self.address}`;
    const lines = await this.script(leases, [sessions, self.incarnation, location, leaseMs, mode, ...evicted]);
    const live = lines.map(parseNode);
    for (const incarnation of evicted) this.evicted.delete(incarnation);
    // The lease was reset while the script ran, so the answer is about an old incarnation.
    if (self !== this.self) return;

    const holdsLease = live.some((node) => node.incarnation === self.incarnation);
    if (mode === "keep" && !holdsLease) return this.resetLease();
    const hasRejoined = mode === "take" && this.mode === "take";
    if (hasRejoined) {
      this.mode = "keep";
      if (!this.isStable) this.stableAt = performance.now() + leaseMs;
    }
    if (performance.now() > this.stableAt) this.isStable = true;

    // Redis may have been wiped, so known nodes stay in the list until they have had time to rejoin.
    const isListed = (node: ClusterNode) => live.some(({ address }) => address === node.address);
    this.setKnown(this.isStable ? live : [...live, ...this.known.filter((node) => !isListed(node))]);
    if (hasRejoined) this.emit("rejoined");
  }

  private setKnown(nodes: ClusterNode[]): void {
    const next = nodes.filter(({ incarnation }) => !this.evicted.has(incarnation));
    const before = new Set(this.known.map(({ incarnation }) => incarnation));
    if (next.length === before.size && next.every(({ incarnation }) => before.has(incarnation))) return;
    this.known = next;
    this.byTier = groupBy(next, (node) => node.tier);
    this.emit("change");
  }
}
