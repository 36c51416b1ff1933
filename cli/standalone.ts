import { MemoryBus } from "../common/bus/memory-bus.js";
import { hostAndPort } from "../common/cluster/grpc-links.js";
import { directDial } from "../common/cluster/links.js";
import { LocalCluster } from "../common/cluster/local-cluster.js";
import { readSettings } from "../common/config/settings.js";
import { MemoryPresence } from "../common/presence/memory-presence.js";
import { createConnect } from "../connect/connect.js";
import { openSqlite } from "../logic/database/sqlite.js";
import { JobStore } from "../logic/features/notifications/job-store.js";
import { createLogic } from "../logic/logic.js";
import { createPush } from "../push/push.js";
import { consoleUrlOf } from "./console-url.js";
import { DataFolder } from "./data-folder.js";
import { keepReporting, reportInFolder } from "./dependency-reports.js";
import { DiskWatch } from "./disk-watch.js";
import { standaloneMonitor } from "./monitor.js";
import { ServerProcess } from "./process.js";
import { COMMAND_SETTINGS } from "./settings.js";

/** All three tiers in one process. Only the adapters differ from a cluster's. */
export function createStandalone(overrides: NodeJS.ProcessEnv = {}) {
  const folder = new DataFolder().make().claim();
  const settings = readSettings(COMMAND_SETTINGS.standalone, { ...folder.environment(), ...overrides });
  const server = new ServerProcess(settings);
  const { log, metrics, adminPort, grpc } = server;
  keepReporting(metrics, reportInFolder(folder.path));
  const diskWatch = new DiskWatch(folder.path, metrics, log);
  const database = openSqlite(folder.databasePath);
  const bus = new MemoryBus(new JobStore(database), (): Promise<void> => push.handOverAcks());
  const parts = { settings, log, metrics, presence: new MemoryPresence(), bus };

  const logic = createLogic({
    ...parts,
    dataDir: folder.path,
    database,
    adminPort,
    grpc,
    cluster: new LocalCluster("logic"),
    monitor: standaloneMonitor(hostAndPort(settings.host, settings.adminPort), database, metrics),
    consoleUrl: consoleUrlOf(settings),
  });
  const dialLogic = directDial(logic.acceptCalls);
  const connect = createConnect({ ...parts, dialLogic, cluster: new LocalCluster("connect") });
  const push = createPush({
    ...parts,
    dialLogic,
    dialConnect: directDial(connect.acceptWrites),
    cluster: new LocalCluster("push"),
  });
  // This closure refers to the folder, which keeps the folder's lock for as long as the server runs.
  const close = async () => {
    await bus.close().catch((error: unknown) => log.error({ err: error }, "could not store the waiting notifications"));
    await database.close();
    return folder;
  };
  return { folder, settings, database, logic, log, run: () => server.run([logic, push, connect, diskWatch], close) };
}
