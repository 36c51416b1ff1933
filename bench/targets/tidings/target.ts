import { join } from "node:path";
import { signToken } from "../../../backend/sign-token.js";
import type { Env } from "../../../stack/child.js";
import { Deployment } from "../../../stack/deployment.js";
import { Services } from "../../../stack/services.js";
import { NODE_TUNING, type Target, type TargetOptions } from "../../target.js";
import { clientsOf, type Endpoints } from "./clients.js";

const TOKEN_LIFE_MS = 3_600_000;

type Where = Omit<Endpoints, "prefix" | "token"> & { jwtSecret: string; options: TargetOptions };

function clientsAt(where: Where) {
  const token = (userId: string) => signToken({ secret: where.jwtSecret, userId, expiresInMs: TOKEN_LIFE_MS });
  return clientsOf({ ...where, prefix: "user-", token }, where.options);
}

export const connector = (where: Where) => clientsAt(where).connect;

export function processesOf({ nodes }: Deployment, services?: Services): Target["processes"] {
  const { mysql, redis, rabbitmq } = services ?? {};
  const ofServices = Object.entries({ mysql, redis, rabbitmq }).flatMap(([name, service]) =>
    service ? [{ name, pid: service.pid }] : [],
  );
  return [...nodes.map(({ role, pid }) => ({ name: role, pid })), ...ofServices];
}

/**
 * Tidings with its default settings, but for the rate limit: one process for each tier, or one for all. A cluster may be
 * given `services` that run already, and `otherProcesses` for each of logic and push.
 */
export async function startTidings(
  mode: "cluster" | "standalone",
  options: TargetOptions & { services?: Services; otherProcesses?: number },
  settings: Env = {},
): Promise<Target> {
  const { profileDir } = options;
  const ownServices = mode === "cluster" && !options.services ? await Services.start(options.bufferPoolMib) : undefined;
  const services = options.services ?? ownServices;
  // The caller's own settings apply too, to try them out.
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => name.startsWith("TIDINGS_")));
  const tidings = new Deployment({
    services: services?.urls,
    nodes: { connect: options.socketProcesses, logic: options.otherProcesses, push: options.otherProcesses },
    env: { TIDINGS_RATE_LIMIT: 0, ...env, ...settings },
    nodeArgs: (name) => [
      ...NODE_TUNING,
      ...(profileDir ? ["--cpu-prof", `--cpu-prof-dir=${join(profileDir, name)}`] : []),
    ],
  });
  await tidings.start();
  const logic = tidings.tier("logic")[0]!;
  const wsUrls = tidings.tier("connect").map((node) => node.wsUrl);
  const where = { wsUrls, adminUrl: logic.adminUrl, grpcAddress: logic.grpcAddress, ...tidings.apps.default!, options };
  let clients = clientsAt(where);

  return {
    createGroup: (members) => clients.createGroup(members),
    connect: (user, address, listener) => clients.connect(user, address, listener),
    switchTo(protocol) {
      void clients.stop();
      clients = clientsAt({ ...where, options: { ...options, protocol } });
    },
    connectors: wsUrls.map((url) => ({ module: import.meta.url, where: { ...where, wsUrls: [url] } })),
    get processes() {
      return processesOf(tidings, services);
    },
    countStored: () => tidings.count("events"),
    coolDown: services && (() => logic.restart()),

    async stop() {
      await clients.stop();
      // A profile is written when its process exits by itself.
      if (profileDir) await Promise.all(tidings.nodes.map((node) => node.stop()));
      process.stderr.write(tidings.takeComplaints());
      await tidings.remove();
      await ownServices?.remove();
    },
  };
}
