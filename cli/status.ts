// `tidings status`: asks each service directly, so that it works when the tiers do not.
import { once } from "node:events";
import { QueueInspector } from "../common/bus/amqp-inspection.js";
import { DEAD_LETTERS, deliveryQueues } from "../common/bus/lanes.js";
import { readLeases } from "../common/cluster/redis-cluster.js";
import { createLog } from "../common/log.js";
import { openRedis } from "../common/redis.js";
import { busSettings, clusterSettings, readSettings } from "../common/settings.js";
import { withDeadline } from "../common/waiting.js";
import type { Database } from "../logic/database/database.js";
import { openMysql } from "../logic/database/mysql.js";
import { openSqlite } from "../logic/database/sqlite.js";
import { oldestOutboxRowMs } from "../logic/deliveries/outbox.js";
import { mysqlSettings } from "../logic/settings.js";
import { DataFolder } from "./data-folder.js";

const ANSWER_MS = 5000;
/** Past these, deliveries are late by more than a node's replacement takes. */
const LATE_OUTBOX_MS = 15_000;
const LONG_QUEUE_BATCHES = 1000;

const log = createLog("silent");
const { redisUrl, namespace } = clusterSettings;

class Report {
  readonly problems: string[] = [];

  line(what: string, state: string): void {
    console.log(`${what.padEnd(10)} ${state}`);
  }

  async about<T>(service: string, ask: () => Promise<T>): Promise<T | undefined> {
    try {
      return await withDeadline(ask(), ANSWER_MS, () => new Error("no answer"));
    } catch (error) {
      const { message, cause } = error as Error;
      this.line(service, "failing");
      this.problems.push(`${service} cannot be used: ${cause instanceof Error ? cause.message : message}`);
      return undefined;
    }
  }
}

/** Returns the number of partitions. */
async function checkDatabase(report: Report, { reads }: Database): Promise<number> {
  const facts = await reads
    .selectFrom("installation")
    .selectAll()
    .where("name", "in", ["version", "partitions"])
    .execute();
  const fact = (name: string) => Number(facts.find((row) => row.name === name)?.value);
  const waitedMs = await oldestOutboxRowMs(reads);
  report.line(
    "Database",
    `schema version ${fact("version")}, ${waitedMs ? `oldest outbox row ${waitedMs} ms` : "outbox empty"}`,
  );
  if (waitedMs > LATE_OUTBOX_MS)
    report.problems.push(
      `Deliveries have waited ${Math.round(waitedMs / 1000)} s in the outbox. They go once logic can publish.`,
    );
  return fact("partitions");
}

async function checkNodes(report: Report, settings: { redisUrl: string; namespace: string }): Promise<void> {
  const redis = openRedis(settings, log);
  await once(redis, "ready");
  const nodes = await readLeases(redis, settings.namespace);
  report.line("Redis", "answers");
  for (const tier of ["connect", "logic", "push"]) {
    const addresses = nodes.filter((node) => node.tier === tier).map((node) => node.address);
    report.line(tier, addresses.sort().join(", ") || "none");
    if (addresses.length === 0) report.problems.push(`No ${tier} node holds a lease.`);
  }
}

async function checkQueues(
  report: Report,
  settings: { amqpUrl: string; namespace: string },
  partitions = 0,
): Promise<void> {
  const inspector = await QueueInspector.open(settings);
  report.line("RabbitMQ", "answers");
  for (const [lane, queues] of partitions ? Object.entries(deliveryQueues(partitions)) : []) {
    const depths = await Promise.all(queues.map((queue) => inspector.depthOf(queue)));
    const waiting = depths.reduce((sum, depth) => sum + depth.messageCount, 0);
    const unread = queues.filter((_queue, i) => depths[i]!.consumerCount === 0);
    report.line(`  ${lane}`, `${waiting} batches waiting`);
    if (unread.length > 0)
      report.problems.push(
        `No push node reads ${unread.map(({ name }) => `${settings.namespace}.${name}`).join(", ")}.`,
      );
    if (waiting > LONG_QUEUE_BATCHES) report.problems.push(`The ${lane} lane is ${waiting} batches behind.`);
  }
  const { messageCount } = await inspector.depthOf(DEAD_LETTERS);
  report.line("  dead", `${messageCount} letters`);
  if (messageCount > 0) report.problems.push(`There are ${messageCount} dead letters. See: tidings dead-letters list`);
  await inspector.close();
}

export async function printStatus(): Promise<never> {
  const { env } = process;
  const report = new Report();
  if (env.TIDINGS_MYSQL_URL || env.TIDINGS_MYSQL_URL_FILE) {
    const settings = readSettings({ ...mysqlSettings, ...busSettings, redisUrl, namespace }, env);
    const partitions = await report.about("Database", () => checkDatabase(report, openMysql(settings, log)));
    await report.about("Redis", () => checkNodes(report, settings));
    await report.about("RabbitMQ", () => checkQueues(report, settings, partitions));
  } else {
    const folder = new DataFolder();
    const isRunning = folder.isClaimed();
    report.line("Standalone", `${isRunning ? "running" : "not running"} on ${folder.path}`);
    if (isRunning) await report.about("Database", () => checkDatabase(report, openSqlite(folder.databasePath)));
    else report.problems.push("No tidings process is using the data folder. For a cluster, set TIDINGS_MYSQL_URL.");
  }
  console.log(
    report.problems.length > 0
      ? `\nWhat is wrong:\n${report.problems.map((problem) => `- ${problem}`).join("\n")}`
      : "\nNothing is wrong.",
  );
  process.exit(report.problems.length > 0 ? 1 : 0);
}
