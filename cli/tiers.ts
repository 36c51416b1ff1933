// One tier as its own process, on MySQL, Redis and RabbitMQ. Each loads only its own tier's code.
import { networkInterfaces } from "node:os";
import { AmqpBus } from "../common/bus/amqp-bus.js";
import type { TierName } from "../common/cluster/cluster.js";
import { grpcDial, hostAndPort, serveLinks } from "../common/cluster/grpc-links.js";
import { RedisCluster } from "../common/cluster/redis-cluster.js";
import type { Router } from "../common/cluster/router.js";
import { readSettings, SettingError, type SettingsOf } from "../common/config/settings.js";
import type { Tier } from "../common/http/admin-port.js";
import { RedisPresence } from "../common/presence/redis-presence.js";
import { openRedis } from "../common/redis/client.js";
import { CallsDefinition, DirectDefinition, SocketsDefinition } from "../proto/gen/tidings/internal/v1/tiers.js";
import type { PushSettings } from "../push/settings.js";
import { consoleUrlOf } from "./console-url.js";
import { keepReporting, reportInRedis } from "./dependency-reports.js";
import { ServerProcess } from "./process.js";
import { COMMAND_SETTINGS } from "./settings.js";
import { keepSampling, samplesInRedis } from "./traffic.js";

type NodeSettings = Omit<
  SettingsOf<typeof COMMAND_SETTINGS.push>,
  Exclude<keyof PushSettings, "host" | "logLevel" | "httpStallMs"> | "amqpUrl" | "directPath"
> & { grpcPort?: number };

function advertisedHostOf({ advertisedHost, host }: NodeSettings): string {
  if (advertisedHost) return advertisedHost;
  const isWildcard = host === "0.0.0.0" || host === "::";
  if (!isWildcard) return host;
  const own = Object.values(networkInterfaces())
    .flat()
    .find((each) => each?.family === "IPv4" && !each.internal);
  if (!own) throw new SettingError("TIDINGS_ADVERTISED_HOST: is not set, and this machine has no address but loopback");
  return own.address;
}

function openNode(tier: TierName, settings: NodeSettings) {
  const server = new ServerProcess(settings);
  const { log, metrics } = server;
  const address = hostAndPort(advertisedHostOf(settings), settings.grpcPort ?? settings.adminPort);
  const redis = openRedis(settings, log);
  if (tier !== "connect") keepReporting(metrics, reportInRedis(redis, settings.namespace, address));
  keepSampling(metrics, { tier, address }, samplesInRedis(redis, settings.namespace));
  const parts = {
    log,
    metrics,
    cluster: new RedisCluster(redis, { ...settings, tier, address }, log),
    presence: new RedisPresence(redis, settings.namespace),
    dialLogic: grpcDial(CallsDefinition, settings, server.tls),
  };
  /** Runs the tier, and adds this node's view of the cluster to the answer of `/readyz`. */
  function run(own: Tier & { router: Router }, close: () => Promise<unknown>): Promise<void> {
    const describe = () => ({ ...own.describe?.(), self: parts.cluster.self, nodes: own.router.usableNodes });
    return server.run([{ ...own, describe }], close);
  }
  return { server, redis, parts, run };
}

export async function runConnect(): Promise<void> {
  const settings = readSettings(COMMAND_SETTINGS.connect, process.env);
  const { createConnect } = await import("../connect/connect.js");
  const { server, parts, run } = openNode("connect", settings);
  const connect = createConnect({ ...parts, settings });
  serveLinks(server.grpc, SocketsDefinition, settings, connect.acceptWrites);
  await run(connect, () => Promise.resolve());
}

export async function runLogic(): Promise<void> {
  const settings = readSettings(COMMAND_SETTINGS.logic, process.env);
  const [{ createLogic }, { openMysql }, { clusterMonitor }] = await Promise.all([
    import("../logic/logic.js"),
    import("../logic/database/mysql.js"),
    import("./monitor.js"),
  ]);
  const { server, redis, parts, run } = openNode("logic", settings);
  const { adminPort, grpc, log } = server;
  const database = openMysql(settings, log);
  const bus = new AmqpBus(settings.amqpUrl, settings.namespace, server.metrics, log);
  const logic = createLogic({
    ...parts,
    settings,
    database,
    bus,
    adminPort,
    grpc,
    dialPeer: parts.dialLogic,
    monitor: clusterMonitor(settings, database, redis, parts.cluster),
    consoleUrl: consoleUrlOf(settings),
  });
  serveLinks(grpc, CallsDefinition, settings, logic.acceptCalls, logic.canServe);
  serveLinks(grpc, DirectDefinition, settings, logic.acceptPush, logic.canServe);
  await run(logic, () => Promise.all([bus.close(), database.close()]));
}

export async function runPush(): Promise<void> {
  const settings = readSettings(COMMAND_SETTINGS.push, process.env);
  const { createPush } = await import("../push/push.js");
  const { server, parts, run } = openNode("push", settings);
  const bus = new AmqpBus(settings.amqpUrl, settings.namespace, server.metrics, server.log);
  const push = createPush({
    ...parts,
    settings,
    bus,
    dialConnect: grpcDial(SocketsDefinition, settings, server.tls),
    dialDirect: settings.directPath ? grpcDial(DirectDefinition, settings, server.tls) : undefined,
  });
  await run(push, () => bus.close());
}
