import type { Server } from "@grpc/grpc-js";
import type { FastifyInstance } from "fastify";
import type { Registry } from "prom-client";
import { waitForDrain, schedule, waitFor, type Stoppable } from "../common/async/async.js";
import type { Bus } from "../common/bus/bus.js";
import { SteadyClock } from "../common/clock.js";
import type { Cluster } from "../common/cluster/cluster.js";
import { hostAndPort, reachableHost } from "../common/cluster/grpc-links.js";
import { directDial, type Dial } from "../common/cluster/links.js";
import { ownerOf } from "../common/cluster/rendezvous.js";
import { Router } from "../common/cluster/router.js";
import { listening } from "../common/config/settings.js";
import type { Tier } from "../common/http/admin-port.js";
import type { Logger } from "../common/logger.js";
import type { Presence } from "../common/presence/presence.js";
import type { AnswerBatch, CallBatch } from "../proto/gen/tidings/internal/v1/tiers.js";
import type { FeatureInstance, Job } from "./api/feature.js";
import { Admission } from "./api/admission.js";
import { FeatureHooks } from "./api/feature-hooks.js";
import { addGrpcTransport } from "./api/grpc.js";
import { addHttpTransport, addRoutes, createPublicPort, MAX_BACKEND_REQUEST_BYTES } from "./api/http.js";
import { MethodTable } from "./api/method-table.js";
import { Credentials } from "./auth/credentials.js";
import type { Core, Monitor } from "./core/core.js";
import { Limits } from "./core/model/limits.js";
import { Outbox } from "./core/outbox/outbox.js";
import { transactor } from "./core/outbox/transaction.js";
import { ConversationReader } from "./core/reader/conversation-reader.js";
import { History } from "./core/reader/history.js";
import type { LogicSettings } from "./core/settings.js";
import { Writer } from "./core/writer/writer.js";
import { DiskFull, type Database } from "./database/database.js";
import { prepareForServing } from "./database/migrate.js";
import { WalScrubber } from "./database/wal-scrubber.js";
import { CONTENT_HOOKS, createFeatures, FEATURES } from "./features.js";
import { OperatorGate } from "./features/operators/gate.js";
import { readApps } from "./settings.js";

const SCRUB_PAUSE_MS = 1000;

export interface LogicParts {
  settings: LogicSettings & { partitions: number };
  database: Database;
  cluster: Cluster;
  presence: Presence;
  bus: Bus;
  /** Standalone's data folder. */
  dataDir?: string;
  /** To other logic nodes. Standalone has none. */
  dialPeer?: Dial<CallBatch, AnswerBatch>;
  /** The process's private ports, which it opens itself. */
  adminPort: FastifyInstance;
  grpc: Server;
  metrics: Registry;
  monitor: Monitor;
  consoleUrl: string;
  log: Logger;
}

function httpUrlOf({ publicHttpUrl, host, httpPort, tlsCertFile }: LogicSettings): string {
  return (
    publicHttpUrl?.replace(/\/+$/, "") ??
    `${tlsCertFile ? "https" : "http"}://${hostAndPort(reachableHost(host), httpPort)}`
  );
}

/** On a full disk the tier starts all the same, to serve reads and to delete what has expired. */
async function startFeature(start: () => Promise<unknown>, log: Logger): Promise<void> {
  await waitFor("the database", log, () =>
    start().catch((error: unknown) => {
      if (!(error instanceof DiskFull)) throw error;
      void waitFor("room on the disk", log, start);
    }),
  );
}

/** The tier that decides, numbers and stores. */
export function createLogic({ dialPeer, adminPort, grpc, ...parts }: LogicParts) {
  const { settings, database, cluster, bus, metrics, log } = parts;
  const apps = readApps(settings);
  const hooks = new FeatureHooks(Object.values(FEATURES), () => features);
  const table = new MethodTable(apps, new Admission(apps, settings), hooks.onRefusal, metrics, log);
  const dialSelf = directDial(table.accept);
  const router = new Router(
    cluster,
    (nodeAddress, listener) =>
      (dialPeer && nodeAddress !== cluster.self.address ? dialPeer : dialSelf)(nodeAddress, listener),
    log,
  );
  const outbox = new Outbox(database, bus, hooks.onDeliveries, metrics, log);
  const limits = new Limits(settings);
  const scrubber = new WalScrubber(database);
  const scrub = scrubber.request;
  const credentials = new Credentials(apps, settings, database, hooks.onRefusal);
  const { revocations } = credentials;

  const core: Core = {
    ...parts,
    apps,
    router,
    outbox,
    limits,
    hooks,
    scrub,
    httpUrl: httpUrlOf(settings),
    installation: { version: 0, epoch: "", partitions: 0, secret: "" },
    credentials,
    writer: new Writer({ database, outbox, revocations, contentHooks: CONTENT_HOOKS, scrub, settings, metrics }),
    transact: transactor(database, outbox),
    reader: new ConversationReader(database, revocations),
    history: new History(database, limits, settings, hooks.overlay),
    clock: new SteadyClock(),
    owns: (key) => ownerOf(key, cluster.nodes("logic"))?.address === cluster.self.address,
  };
  const features: FeatureInstance[] = createFeatures(core);

  const transports = { ...core, refusals: table.refusals, admitOperator: new OperatorGate(core).admit };
  const http = createPublicPort(settings, log);
  addHttpTransport(http, transports, false, settings.maxFrameBytes);
  addHttpTransport(adminPort, transports, true, MAX_BACKEND_REQUEST_BYTES);
  addRoutes(
    http,
    transports,
    features.flatMap(({ routes }) => routes ?? []),
  );
  const setServing = addGrpcTransport(grpc, transports);
  let handlers = features.flatMap((feature) => feature.handlers ?? []);
  for (const { wrapHandler, addGrpcServices, addAdminRoutes } of features) {
    if (wrapHandler) handlers = handlers.map(wrapHandler);
    addGrpcServices?.(grpc);
    addAdminRoutes?.(adminPort);
  }
  table.add(handlers);
  const jobs: Job[] = [
    { name: "empty the write-ahead log", pauseMs: SCRUB_PAUSE_MS, run: () => scrubber.run() },
    ...features.flatMap((feature) => feature.jobs ?? []),
  ];
  let runningJobs: Stoppable[] = [];

  const tier: Tier = {
    async start() {
      const installation = await waitFor("the database", log, () => prepareForServing(database, settings, log));
      Object.assign(core.installation, installation);
      await outbox.start(core.installation.partitions);
      for (const { start } of features) if (start) await startFeature(start, log);
      table.phase = "open";
      router.start();
      await cluster.join();
      await listening(
        "httpPort",
        settings.httpPort,
        http.listen({ host: settings.host, port: settings.httpPort, backlog: 4096 }),
      );
      runningJobs = jobs.map((job) => schedule(job.name, job.pauseMs, log, () => job.run()));
      setServing(true);
    },

    async stop() {
      setServing(false);
      await Promise.all([cluster.leave(), ...runningJobs.map((job) => job.stop())]);
      await waitForDrain(() => table.running + router.unanswered);
      await http.close();
      table.phase = "closed";
      await waitForDrain(() => table.running);
      for (const { stop } of features)
        await stop?.().catch((error: unknown) => log.error({ err: error }, "could not save what was in memory"));
      router.stop();
      await outbox.stop();
    },
  };
  return {
    ...tier,
    router,
    acceptCalls: table.accept,
    acceptPush: outbox.directPath.accept,
    canServe: () => table.phase === "open",
    http,
    httpUrl: core.httpUrl,
    consoleUrl: core.consoleUrl,
    apps,
  };
}
