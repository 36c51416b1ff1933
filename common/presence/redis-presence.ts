import type { Redis } from "ioredis";
import { PresenceMessage } from "../../proto/gen/tidings/internal/v1/tiers.js";
import type { Qualified } from "../ids.js";
import { defineScript, redisNames, type Script } from "../redis.js";
import { decode, encode } from "../wire.js";
import type { Presence, PresenceListener, SessionsByNode } from "./presence.js";

// Each incarnation has one hash, user -> sessions, which goes with its lease. So nothing is refreshed or swept per user.
// Both scripts take the key's prefix, an incarnation and the key's suffix.
const REQUIRE_LEASE = `if redis.call('HEXISTS', KEYS[1], ARGV[2]) == 0 then return redis.error_reply('ERR no lease') end`;

const ANNOUNCE = `${REQUIRE_LEASE}
local key = ARGV[1] .. ARGV[2] .. ARGV[3]
for i = 6, #ARGV, 2 do
  if ARGV[i + 1] == '' then redis.call('HDEL', key, ARGV[i]) else redis.call('HSET', key, ARGV[i], ARGV[i + 1]) end
end
if ARGV[4] ~= '' then redis.call('PUBLISH', ARGV[4], ARGV[5]) end`;

const LOAD = `${REQUIRE_LEASE}
local leases, found = redis.call('HGETALL', KEYS[1]), {}
for i = 1, #leases, 2 do
  if string.find(leases[i + 1], ' connect ', 1, true) then
    found[#found + 1] = { leases[i], redis.call('HMGET', ARGV[1] .. leases[i] .. ARGV[3], unpack(ARGV, 4)) }
  end
end
return found`;

export class RedisPresence implements Presence {
  private readonly names: ReturnType<typeof redisNames>;
  private readonly announceScript: Script<void>;
  private readonly loadScript: Script<SessionsByNode>;
  private subscriber?: Redis;

  constructor(
    private readonly redis: Redis,
    namespace: string,
  ) {
    this.names = redisNames(namespace);
    this.announceScript = defineScript(redis, ANNOUNCE);
    this.loadScript = defineScript(redis, LOAD);
  }

  announce(changes: PresenceMessage): Promise<void> {
    const { leases, sessions, channel } = this.names;
    const pairs = changes.users.flatMap((user, i) => [user, changes.sessions[i]!]);
    return this.announceScript(leases, [
      sessions,
      changes.incarnation,
      "",
      channel,
      encode(PresenceMessage, changes),
      ...pairs,
    ]);
  }

  async publishMarker(marker: string): Promise<void> {
    await this.redis.publish(this.names.channel, encode(PresenceMessage, PresenceMessage.create({ marker })));
  }

  subscribe(listener: PresenceListener): void {
    const subscriber = (this.subscriber = this.redis.duplicate());
    // The first connection already reports the outage.
    subscriber.on("error", () => undefined);
    subscriber.on("ready", () => {
      subscriber.subscribe(this.names.channel).then(
        () => listener.subscribed(),
        () => this.resubscribe(),
      );
    });
    subscriber.on("messageBuffer", (_channel, message: Buffer) => listener.heard(decode(PresenceMessage, message)));
  }

  resubscribe(): void {
    if (this.subscriber?.status === "ready") this.subscriber.disconnect(true);
  }

  load(asker: string, users: Qualified[]): Promise<SessionsByNode> {
    return this.loadScript(this.names.leases, [this.names.sessions, asker, "", ...users]);
  }

  reportTopics(incarnation: string, reports: [Qualified, string][]): Promise<void> {
    return this.announceScript(this.names.leases, [
      this.names.sessions,
      incarnation,
      ":topics",
      "",
      "",
      ...reports.flat(),
    ]);
  }

  loadTopic(asker: string, topic: Qualified): Promise<SessionsByNode> {
    return this.loadScript(this.names.leases, [this.names.sessions, asker, ":topics", topic]);
  }

  close(): void {
    this.subscriber?.disconnect();
  }
}
