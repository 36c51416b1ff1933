// Finds what is wrong, for `tidings status` and `Admin.getHealth`. It asks each service directly.
import type { Redis } from "ioredis";
import { withDeadline } from "../common/async/async.js";
import { QueueInspector } from "../common/bus/amqp-inspection.js";
import { amqpNameOf } from "../common/bus/amqp-queues.js";
import { DEAD_LETTERS, deliveryQueues } from "../common/bus/lanes.js";
import { TIERS } from "../common/cluster/cluster.js";
import { readLeases } from "../common/cluster/redis-cluster.js";
import type { DependencyState } from "../common/dependencies.js";
import { oldestOutboxRowMs } from "../logic/core/outbox/outbox.js";
import type { Database, Db } from "../logic/database/database.js";
import { readBacklog } from "../logic/features/search/backlog.js";
import type { Problem } from "../proto/gen/tidings/v1/overview.js";
import { storedDeadLetters } from "./dead-letter-stores.js";
import { checkDependencies } from "./dependency-checks.js";
import { readReport, reportInRedis } from "./dependency-reports.js";
import { appOfDependency, REMEDIES, remedyForDependency } from "./remedies.js";

const TIMEOUT_MS = 5000;
/** An outbox row older than this has waited longer than it takes to replace a node. */
const LATE_OUTBOX_MS = 15_000;
/** A backend that follows the feed confirms within seconds, and is back from a restart within this. */
const LATE_FEED_MS = 60_000;
const LONG_QUEUE_BATCHES = 1000;
/** The first version of the schema that has a search index. */
const SEARCH_SCHEMA = 3;

export interface ClusterSettings {
  amqpUrl: string;
  namespace: string;
}

type Service = "Database" | "Replica" | "Redis" | "RabbitMQ" | "Data folder";

export class Diagnosis {
  readonly problems: Problem[] = [];

  /** `print` gets each finding as it is made, good or bad. */
  constructor(readonly print?: (what: string, state: string) => void) {}

  line(what: string, state: string): void {
    this.print?.(what, state);
  }

  problem(text: string, remedy: string, app = ""): void {
    this.problems.push({ text, remedy, app });
  }

  async check<T>(service: Service, ask: () => Promise<T>): Promise<T | undefined> {
    try {
      return await withDeadline(ask(), TIMEOUT_MS, () => new Error("no answer"));
    } catch (error) {
      const { message, cause } = error as Error;
      this.line(service, "failing");
      this.problem(`${service} cannot be used: ${cause instanceof Error ? cause.message : message}`, REMEDIES[service]);
      return undefined;
    }
  }
}

const seconds = (ms: number) => `${Math.round(ms / 1000)} s`;

/** Returns the number of partitions. */
async function checkDatabase(diagnosis: Diagnosis, { reads }: Database): Promise<number> {
  const rows = await reads
    .selectFrom("installation")
    .selectAll()
    .where("name", "in", ["version", "partitions"])
    .execute();
  const valueOf = (name: string) => Number(rows.find((row) => row.name === name)?.value);
  const waitedMs = await oldestOutboxRowMs(reads);
  diagnosis.line(
    "Database",
    `schema version ${valueOf("version")}, ${waitedMs ? `oldest outbox row ${waitedMs} ms` : "outbox empty"}`,
  );
  if (waitedMs > LATE_OUTBOX_MS)
    diagnosis.problem(`Deliveries have waited ${seconds(waitedMs)} in the outbox.`, REMEDIES.lateOutbox);
  await checkFeeds(diagnosis, reads);
  // It is never a problem, so the count is made only for someone who reads it.
  if (diagnosis.print && valueOf("version") >= SEARCH_SCHEMA)
    diagnosis.line("Search", await describeSearchIndex(reads));
  return valueOf("partitions");
}

async function describeSearchIndex(db: Db): Promise<string> {
  const { events, unindexed, sampleSize } = await readBacklog(db);
  const percent = unindexed === 0 ? 100 : Math.floor((100 * (events - unindexed)) / events);
  const sample = sampleSize ? ` in the newest ${sampleSize} conversations` : "";
  return `${percent}% indexed, ${unindexed} events to go${sample}`;
}

/** A feed that no backend reads causes no failed call, so only its backlog reveals it. */
async function checkFeeds(diagnosis: Diagnosis, db: Db): Promise<void> {
  for (const { app } of await db.selectFrom("feed_turns").select("app").execute()) {
    const rows = db.selectFrom("feed").select("made_at").where("app", "=", app).where("size", ">", 0);
    const oldest = await rows.orderBy("id").limit(1).executeTakeFirst();
    const waitedMs = oldest ? Date.now() - oldest.made_at : 0;
    if (waitedMs > LATE_FEED_MS)
      diagnosis.problem(
        `The feed of app ${app} has waited ${seconds(waitedMs)} for its backend.`,
        REMEDIES.lateFeed,
        app,
      );
  }
}

async function checkReplica(diagnosis: Diagnosis, { replica }: Database): Promise<void> {
  if (!replica) return;
  await replica.selectFrom("installation").select("name").limit(1).execute();
  diagnosis.line("Replica", "answers");
}

async function checkExternalServices(diagnosis: Diagnosis, states: DependencyState[] = []): Promise<void> {
  for (const { name, failure } of await checkDependencies(states)) {
    diagnosis.line("Outside", `${name}: ${failure === undefined ? "no failure seen" : "failing"}`);
    if (failure !== undefined)
      diagnosis.problem(`The ${name} is failing: ${failure}`, remedyForDependency(name), appOfDependency(name));
  }
}

/** Returns what the nodes have seen of outside services. */
async function checkNodes(diagnosis: Diagnosis, redis: Redis, namespace: string): Promise<DependencyState[]> {
  const nodes = await readLeases(redis, namespace);
  diagnosis.line("Redis", "answers");
  for (const tier of TIERS) {
    const addresses = nodes.filter((node) => node.tier === tier).map((node) => node.address);
    diagnosis.line(tier, addresses.sort().join(", ") || "none");
    if (addresses.length === 0) diagnosis.problem(`No ${tier} node holds a lease.`, REMEDIES.noNode(tier));
  }
  const reports = nodes.map(({ address }) => readReport(reportInRedis(redis, namespace, address)));
  return (await Promise.all(reports)).flat();
}

function checkDeadLetters(diagnosis: Diagnosis, count: number): void {
  diagnosis.line("  dead", `${count} letters`);
  const text = count === 1 ? "There is 1 dead letter." : `There are ${count} dead letters.`;
  if (count > 0) diagnosis.problem(text, REMEDIES.deadLetters);
}

async function checkQueues(diagnosis: Diagnosis, settings: ClusterSettings, partitions = 0): Promise<void> {
  const inspector = await QueueInspector.open(settings);
  try {
    diagnosis.line("RabbitMQ", "answers");
    // The number of partitions is unknown if the database failed.
    const lanes = partitions ? Object.entries(deliveryQueues(partitions)) : [];
    for (const [lane, queues] of lanes) {
      const depths = await Promise.all(queues.map((queue) => inspector.depthOf(queue)));
      const waiting = depths.reduce((sum, depth) => sum + depth.messageCount, 0);
      const unread = queues.filter((_queue, i) => depths[i]!.consumerCount === 0);
      const names = unread.map((queue) => amqpNameOf(settings.namespace, queue));
      diagnosis.line(`  ${lane}`, `${waiting} batches waiting`);
      if (unread.length > 0) diagnosis.problem(`No push node reads ${names.join(", ")}.`, REMEDIES.unreadQueue);
      if (waiting > LONG_QUEUE_BATCHES)
        diagnosis.problem(`The ${lane} lane is ${waiting} batches behind.`, REMEDIES.longQueue);
    }
    checkDeadLetters(diagnosis, (await inspector.depthOf(DEAD_LETTERS)).messageCount);
  } finally {
    await inspector.close();
  }
}

export async function diagnoseCluster(
  diagnosis: Diagnosis,
  settings: ClusterSettings,
  database: Database,
  reachRedis: () => Promise<Redis>,
): Promise<void> {
  const partitions = await diagnosis.check("Database", () => checkDatabase(diagnosis, database));
  await diagnosis.check("Replica", () => checkReplica(diagnosis, database));
  const states = await diagnosis.check("Redis", async () =>
    checkNodes(diagnosis, await reachRedis(), settings.namespace),
  );
  await diagnosis.check("RabbitMQ", () => checkQueues(diagnosis, settings, partitions));
  await checkExternalServices(diagnosis, states);
}

export async function diagnoseStandalone(
  diagnosis: Diagnosis,
  database: Database,
  readStates: () => Promise<DependencyState[]>,
): Promise<void> {
  await diagnosis.check("Database", async () => {
    await checkDatabase(diagnosis, database);
    checkDeadLetters(diagnosis, (await storedDeadLetters(database.reads).select("id").execute()).length);
  });
  await checkExternalServices(diagnosis, await diagnosis.check("Data folder", readStates));
}
