// `tidings status`: runs the diagnosis in a process of its own, so that it works when the tiers do not.
import { once } from "node:events";
import { existsSync } from "node:fs";
import { busSettings, clusterSettings, readSettings } from "../common/config/settings.js";
import { createLogger } from "../common/logger.js";
import { openRedis } from "../common/redis/client.js";
import { openMysql } from "../logic/database/mysql.js";
import { mysqlSettings } from "../logic/database/settings.js";
import { openSqlite } from "../logic/database/sqlite.js";
import { DataFolder } from "./data-folder.js";
import { usesMysql } from "./database.js";
import { readReport, reportInFolder } from "./dependency-reports.js";
import { diagnoseCluster, diagnoseStandalone, Diagnosis } from "./diagnosis.js";
import { diskProblemOf } from "./disk-watch.js";
import { REMEDIES } from "./remedies.js";

async function checkCluster(diagnosis: Diagnosis): Promise<void> {
  const { redisUrl, namespace } = clusterSettings;
  const settings = readSettings({ ...mysqlSettings, ...busSettings, redisUrl, namespace }, process.env);
  const log = createLogger("silent");
  await diagnoseCluster(diagnosis, settings, openMysql(settings, log), async () => {
    const redis = openRedis(settings, log);
    await once(redis, "ready");
    return redis;
  });
}

async function checkStandalone(diagnosis: Diagnosis): Promise<void> {
  const folder = new DataFolder();
  const isRunning = folder.isClaimed();
  diagnosis.line("Standalone", `${isRunning ? "running" : "not running"} on ${folder.path}`);
  // Asked here, since a server cannot write its report to a full disk.
  const diskProblem = existsSync(folder.path) && diskProblemOf(folder.path);
  if (diskProblem) diagnosis.problem(diskProblem, REMEDIES.fullDisk);
  if (!isRunning) return diagnosis.problem("No tidings process is using the data folder.", REMEDIES.notRunning);
  await diagnoseStandalone(diagnosis, openSqlite(folder.databasePath), () => readReport(reportInFolder(folder.path)));
}

export async function printStatus(): Promise<never> {
  const diagnosis = new Diagnosis((what, state) => console.log(`${what.padEnd(10)} ${state}`));
  await (usesMysql() ? checkCluster(diagnosis) : checkStandalone(diagnosis));
  if (diagnosis.problems.length === 0) {
    console.log("\nNothing is wrong.");
    process.exit(0);
  }
  console.log("\nWhat is wrong:");
  for (const { text, remedy } of diagnosis.problems) console.log(`- ${text}\n  ${remedy}`);
  process.exit(1);
}
