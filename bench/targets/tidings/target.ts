import { join } from "node:path";
import { Deployment } from "../../../stack/deployment.js";
import { Services } from "../../../stack/services.js";
import { NODE_TUNING, type Target, type TargetOptions } from "../../target.js";
import { throughDoors } from "./doors.js";

/** Tidings with its default settings, but for the rate limit: one process for each tier, or one for all. */
export async function startTidings(way: "cluster" | "standalone", options: TargetOptions): Promise<Target> {
  const { profileDir } = options;
  const services = way === "cluster" ? await Services.start() : undefined;
  // The caller's own settings apply too, to try them out.
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => name.startsWith("TIDINGS_")));
  const tidings = new Deployment({
    services: services?.urls,
    env: { TIDINGS_RATE_LIMIT: 0, ...env },
    nodeArgs: (name) => [
      ...NODE_TUNING,
      ...(profileDir ? ["--cpu-prof", `--cpu-prof-dir=${join(profileDir, name)}`] : []),
    ],
  });
  await tidings.start();
  const logic = tidings.tier("logic")[0]!;
  const doors = throughDoors(
    {
      wsUrls: tidings.tier("connect").map((node) => node.wsUrl),
      adminUrl: logic.adminUrl,
      grpcAddress: logic.grpcAddress,
      apiKey: tidings.apps.default!.apiKey,
      prefix: "user-",
      token: (userId) => tidings.token(userId),
    },
    options,
  );
  const { mysql, redis, rabbitmq } = services ?? {};
  const serviceProcesses = Object.entries({ mysql, redis, rabbitmq }).flatMap(([name, service]) =>
    service ? [{ name, pid: service.pid }] : [],
  );

  return {
    ...doors,
    get processes() {
      return [...tidings.nodes.map(({ role, pid }) => ({ name: role, pid })), ...serviceProcesses];
    },
    countStored: () => tidings.count("events"),
    coolDown: services && (() => logic.restart()),

    async stop() {
      await doors.stop();
      // A profile is written when its process exits by itself.
      if (profileDir) await Promise.all(tidings.nodes.map((node) => node.stop()));
      process.stderr.write(tidings.takeComplaints());
      await tidings.remove();
      await services?.remove();
    },
  };
}
