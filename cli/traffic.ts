// The console's live figures. Each process samples its own metrics, and logic adds the samples up when it is asked.
import { createRequire } from "node:module";
import type { Redis } from "ioredis";
import type { Registry } from "prom-client";
import { NodeStatus, type Traffic, type TrafficPoint } from "../proto/gen/tidings/v1/overview.js";

const { version } = createRequire(import.meta.url)("../../package.json") as { version: string };

const STEP_MS = 2000;
const KEPT_MS = 5 * 60_000;
/** A step is shown once every node has had this long to write its sample. */
const SETTLING_MS = 500;
/** A node's own figures are shown only if they are this new. */
const FRESH_MS = 10_000;
/** One sample fills at most this many steps. More are missed only in a long freeze, or when the clock jumps. */
const MAX_STEPS_PER_SAMPLE = 10;

const SEND_METHODS = ["chat/send", "admin/send"];
const REFUSAL_METRICS = ["tidings_logic_refusals_total", "tidings_connect_refusals_total"];
const STAGE_METRICS = {
  commitMs: "tidings_logic_commit_seconds",
  queueMs: "tidings_push_queue_lag_seconds",
  deliveryMs: "tidings_push_delivery_seconds",
};
const REFUSED = "refused ";

type Figures = Record<string, number>;
export type NodeName = Pick<NodeStatus, "tier" | "address">;

interface Sample {
  node: NodeStatus;
  /** By how much each total grew in a second. */
  rates: Figures;
}

/** Keeps the samples of the last minutes. A step is named by the time at which it ends. */
export interface SampleStore {
  write(step: number, sample: Sample): Promise<unknown>;
  read(step: number): Promise<Sample[]>;
}

export function samplesInRedis(redis: Redis, namespace: string): SampleStore {
  const keyOf = (step: number) => `{${namespace}}:traffic:${step}`;
  return {
    write: (step, sample) =>
      redis.multi().hset(keyOf(step), sample.node.address, JSON.stringify(sample)).pexpire(keyOf(step), KEPT_MS).exec(),
    read: async (step) => (await redis.hvals(keyOf(step))).map((json) => JSON.parse(json) as Sample),
  };
}

export function samplesInMemory(): SampleStore {
  const samples = new Map<number, Sample[]>();
  return {
    write(step, sample) {
      for (const old of samples.keys()) if (Math.abs(step - old) > KEPT_MS) samples.delete(old);
      return Promise.resolve(samples.set(step, [sample]));
    },
    read: (step) => Promise.resolve(samples.get(step) ?? []),
  };
}

function add(figures: Figures, name: string, value: number): void {
  figures[name] = (figures[name] ?? 0) + value;
}

/** A metric that the process's tier does not have has no values. */
const valuesOf = async (metrics: Registry, name: string) => (await metrics.getSingleMetric(name)?.get())?.values ?? [];

/** What the process has counted since it started. */
async function readTotals(metrics: Registry): Promise<Figures> {
  const { user, system } = process.cpuUsage();
  const totals: Figures = { seconds: performance.now() / 1000, cpu: (user + system) / 1e6 };
  for (const { labels, value } of await valuesOf(metrics, "tidings_logic_calls_total"))
    if (SEND_METHODS.includes(String(labels.method))) add(totals, "sends", value);
  for (const name of REFUSAL_METRICS)
    for (const { labels, value } of await valuesOf(metrics, name)) add(totals, REFUSED + String(labels.reason), value);
  for (const name of Object.values(STAGE_METRICS)) {
    const values: { metricName?: string; value: number }[] = await valuesOf(metrics, name);
    for (const { metricName = name, value } of values)
      if (!metricName.endsWith("_bucket")) add(totals, metricName, value);
  }
  return totals;
}

/** Samples this process for as long as it runs. All nodes do so at the same moments. */
export function keepSampling(metrics: Registry, name: NodeName, store: SampleStore): void {
  const startedAt = Date.now();
  let before = readTotals(metrics);
  let lastStep = Infinity;

  /** A busy node samples late, or misses steps. Its growth is shared among its steps, so the points still add up. */
  async function sample(step: number): Promise<void> {
    const stepCount = Math.min(Math.max(1, (step - lastStep) / STEP_MS), MAX_STEPS_PER_SAMPLE);
    lastStep = step;
    const earlier = await before;
    before = readTotals(metrics);
    const totals = await before;
    const growthOf = (total: string) => totals[total]! - (earlier[total] ?? 0);
    const seconds = (stepCount * STEP_MS) / 1000;
    const rates: Figures = {};
    for (const total of Object.keys(totals)) if (growthOf(total) > 0) rates[total] = growthOf(total) / seconds;
    const [sessions] = await valuesOf(metrics, "tidings_connect_sessions");
    const cpu = growthOf("cpu") / growthOf("seconds");
    const load = { cpu, memoryBytes: process.memoryUsage.rss(), connections: sessions?.value ?? 0 };
    const node = { ...name, version, startedAt, ...load };
    await Promise.all(Array.from({ length: stepCount }, (_, i) => store.write(step - i * STEP_MS, { node, rates })));
  }

  function sampleNextStep(): void {
    // A timer may fire a little early, and must not then sample the same step again.
    const step = (Math.round(Date.now() / STEP_MS) + 1) * STEP_MS;
    setTimeout(() => {
      sampleNextStep();
      // A sample that cannot be stored is a gap in a chart, and Redis's failure is logged elsewhere.
      sample(step).catch(() => undefined);
    }, step - Date.now()).unref();
  }
  sampleNextStep();
}

function pointOf(at: number, samples: Sample[]): TrafficPoint {
  const rates: Figures = {};
  for (const sample of samples) for (const [name, rate] of Object.entries(sample.rates)) add(rates, name, rate);
  const connections = samples.reduce((sum, { node }) => sum + node.connections, 0);
  const point: TrafficPoint = { at, sends: rates.sends ?? 0, connections, refusals: {} };
  for (const [name, rate] of Object.entries(rates))
    if (name.startsWith(REFUSED)) point.refusals[name.slice(REFUSED.length)] = rate;
  for (const [stage, metric] of Object.entries(STAGE_METRICS)) {
    const batches = rates[`${metric}_count`];
    if (batches) point[stage as keyof typeof STAGE_METRICS] = (1000 * (rates[`${metric}_sum`] ?? 0)) / batches;
  }
  return point;
}

export async function readTraffic(store: SampleStore, nodes: readonly NodeName[], after: number): Promise<Traffic> {
  const last = Math.floor((Date.now() - SETTLING_MS) / STEP_MS) * STEP_MS;
  const allSteps = Array.from({ length: KEPT_MS / STEP_MS }, (_, i) => last - i * STEP_MS).reverse();
  const isFresh = (at: number) => at > last - FRESH_MS;
  const wanted = allSteps.filter((at) => at > after || isFresh(at));
  const steps = await Promise.all(wanted.map(async (at) => ({ at, samples: await store.read(at) })));

  const freshSamples = steps.filter(({ at }) => isFresh(at)).flatMap(({ samples }) => samples);
  const newest = new Map(freshSamples.map(({ node }) => [node.address, node]));
  return {
    points: steps.flatMap(({ at, samples }) => (at > after && samples.length > 0 ? pointOf(at, samples) : [])),
    nodes: nodes.map(({ tier, address }) => newest.get(address) ?? NodeStatus.create({ tier, address })),
  };
}
