import { join } from "node:path";
import { Deployment } from "../../../stack/deployment.js";
import { Services } from "../../../stack/services.js";
import type { Target, TargetOptions } from "../../target.js";
import { binary } from "./binary.js";
import { TidingsClient, userId } from "./client.js";
import { json } from "./json.js";

/** Tidings with its default settings, but for the rate limit: one process for each tier, or one for all. */
export async function startTidings(way: "cluster" | "standalone", options: TargetOptions): Promise<Target> {
  const { profileDir } = options;
  const protocol = { binary, json }[options.protocol];
  const services = way === "cluster" ? await Services.start() : undefined;
  // The caller's own settings apply too, to try them out.
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => name.startsWith("TIDINGS_")));
  const tidings = new Deployment({
    services: services?.urls,
    env: { TIDINGS_RATE_LIMIT: 0, ...env },
    nodeArgs: (name) => (profileDir ? ["--cpu-prof", `--cpu-prof-dir=${join(profileDir, name)}`] : []),
  });
  await tidings.start();
  const url = new URL(tidings.tier("connect")[0]!.wsUrl);
  const { mysql, redis, rabbitmq } = services ?? {};
  const serviceProcesses = Object.entries({ mysql, redis, rabbitmq }).flatMap(([name, service]) =>
    service ? [{ name, pid: service.pid }] : [],
  );

  return {
    processes: [...tidings.nodes.map(({ role, pid }) => ({ name: role, pid })), ...serviceProcesses],

    async createGroup(members) {
      const response = await fetch(`${tidings.tier("logic")[0]!.adminUrl}/v1/admin/createGroup`, {
        method: "POST",
        headers: { authorization: `Bearer ${tidings.apps.default!.apiKey}`, "content-type": "application/json" },
        body: JSON.stringify({ memberIds: members.map(userId) }),
      });
      if (!response.ok) throw new Error(`createGroup failed: ${await response.text()}`);
      return { group: ((await response.json()) as { conversationId: string }).conversationId };
    },

    async connect(user, address, listener) {
      const client = new TidingsClient({ url, protocol, user, token: tidings.token(userId(user)), address }, listener);
      await client.signedIn;
      return client;
    },

    countStored: () => tidings.count("events"),

    async stop() {
      // A profile is written when its process exits by itself.
      if (profileDir) await Promise.all(tidings.nodes.map((node) => node.stop()));
      process.stderr.write(tidings.takeComplaints());
      await tidings.remove();
      await services?.remove();
    },
  };
}
