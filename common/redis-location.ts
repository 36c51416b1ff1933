// Which Redis server to talk to. All keys share one slot, so with Sentinel or Cluster it is still one server at a time.
import { connect as connectPlain, type Socket } from "node:net";
import { connect as connectTls } from "node:tls";
import { AbstractConnector, Redis, type RedisOptions } from "ioredis";

const PORTS = { sentinel: 26379, other: 6379 };
export const RECONNECT_MS = 250;
const DISCONNECT_TIMEOUT_MS = 500;

interface Endpoint {
  host: string;
  port: number;
}

function endpointOf({ hostname, port }: URL, usualPort: number): Endpoint {
  return { host: hostname.replace(/^\[|\]$/g, ""), port: Number(port) || usualPort };
}

async function askForOwner(seed: Endpoint, key: string, options: RedisOptions): Promise<Endpoint> {
  const redis = new Redis({ ...options, ...seed, lazyConnect: true, retryStrategy: () => null }).on(
    "error",
    () => undefined,
  );
  try {
    await redis.connect();
    const slot = await redis.cluster("KEYSLOT", key);
    const range = (await redis.cluster("SLOTS")).find(([first, last]) => first <= slot && slot <= last);
    if (!range?.[2]) throw new Error(`no node of the Redis Cluster serves slot ${slot}`);
    return { host: range[2][0] || seed.host, port: range[2][1] };
  } finally {
    redis.disconnect();
  }
}

/** Connects to the primary that owns `key`, and finds it anew at each reconnect. One server keeps pub/sub in one order. */
const slotOwnerConnector = (seeds: Endpoint[], key: string, options: RedisOptions) =>
  class extends AbstractConnector {
    constructor() {
      super(DISCONNECT_TIMEOUT_MS);
    }

    async connect(): Promise<Socket> {
      const owner = await Promise.any(seeds.map((seed) => askForOwner(seed, key, options))).catch(() => undefined);
      // ioredis gives up for good when this rejects. A seed refuses or redirects, and then it tries again.
      const endpoint = owner ?? seeds[0]!;
      return (this.stream = options.tls ? connectTls(endpoint) : connectPlain(endpoint));
    }
  };

/**
 * `redis://host`, `redis+sentinel://host/<primary's name>?node=host2:port` or `redis+cluster://host?node=host2:port`.
 * With `rediss` in place of `redis`, it uses TLS.
 */
export function locateRedis(address: string, key: string, common: RedisOptions): RedisOptions {
  const url = new URL(address);
  const [scheme, mode] = url.protocol.slice(0, -1).split("+");
  const path = decodeURIComponent(url.pathname.slice(1));
  const options: RedisOptions = {
    ...common,
    username: decodeURIComponent(url.username) || undefined,
    password: decodeURIComponent(url.password) || undefined,
    tls: scheme === "rediss" ? {} : undefined,
    // The server is no longer the primary.
    reconnectOnError: ({ message }) => /\b(READONLY|MOVED)\b|non local key/.test(message),
  };
  const others = url.searchParams.getAll("node").map((node) => new URL(`redis://${node}`));
  const seeds = [url, ...others].map((each) => endpointOf(each, mode === "sentinel" ? PORTS.sentinel : PORTS.other));

  if (mode === "cluster") return { ...options, Connector: slotOwnerConnector(seeds, key, options) };
  if (mode !== "sentinel") return { ...options, ...seeds[0], db: Number(path) };
  return {
    ...options,
    name: path,
    sentinels: seeds,
    sentinelPassword: url.searchParams.get("sentinelPassword") ?? undefined,
    sentinelTLS: options.tls && {},
    enableTLSForSentinelMode: options.tls !== undefined,
    sentinelCommandTimeout: common.commandTimeout,
    sentinelRetryStrategy: () => RECONNECT_MS,
    failoverDetector: true,
  };
}
