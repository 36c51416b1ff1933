import { claimPort, LOOPBACK } from "./ports.js";
import { Redis, withRedis } from "./redis.js";

export const SLOTS = 16_384;
const PRIMARIES = 3;

export const askCluster = ({ url }: Redis, ...words: (string | number)[]) =>
  withRedis(url, (client) => client.call("CLUSTER", ...words));

/** Redis servers that know each other. */
export class RedisCluster {
  readonly members: Redis[] = [];

  /** Three primaries with a third of the slots each, and no replica. */
  static async start(): Promise<RedisCluster> {
    const cluster = new RedisCluster();
    const firstSlot = (place: number) => Math.floor((place * SLOTS) / PRIMARIES);
    for (let place = 0; place < PRIMARIES; place++)
      await askCluster(await cluster.add(), "ADDSLOTSRANGE", firstSlot(place), firstSlot(place + 1) - 1);
    for (const member of cluster.members) {
      await member.satisfies(async () => {
        if (!String(await askCluster(member, "INFO")).includes("cluster_state:ok")) throw new Error("no cluster yet");
      });
    }
    return cluster;
  }

  get url(): string {
    return this.members[0]!.url.replace("redis:", "redis+cluster:");
  }

  /** Starts a member with no slots. */
  async add(...settings: string[]): Promise<Redis> {
    const busPort = await claimPort();
    const member = await Redis.create("cluster-enabled yes", `cluster-port ${busPort}`, ...settings);
    await member.start();
    for (const other of this.members) await askCluster(other, "MEET", LOOPBACK, member.port, busPort);
    this.members.push(member);
    return member;
  }

  async remove(): Promise<void> {
    for (const member of this.members) await member.remove();
  }
}
