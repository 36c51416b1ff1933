import { cpuSpentOn } from "../cpu.js";
import { Latencies } from "../latencies.js";
import { atRate } from "../open-loop.js";
import type { Target } from "../target.js";
import { type Measurement, type Timing, Traffic } from "../traffic.js";
import { pairs } from "./private.js";

const P99_LIMIT_MS = 50;
const FIRST_RATE = 2000;
const LOWEST_RATE = 100;
/** The search ends when the lowest rate that failed is this near to the highest that held. */
const PRECISION = 1.1;
/** A server that is this far behind has missed the limit already, and more load would only have it refuse messages. */
const MAX_BACKLOG_SECONDS = 0.3;
const WATCH_MS = 50;

/** Doubles the rate until it fails, and then halves the gap. Gives the highest rate that held, or 0. */
export async function highestRate(holds: (rate: number) => Promise<boolean>): Promise<number> {
  let held = 0;
  let failed = Infinity;
  for (let rate = FIRST_RATE; failed > held * PRECISION && rate >= LOWEST_RATE;) {
    if (await holds(rate)) held = rate;
    else failed = rate;
    rate = failed === Infinity ? rate * 2 : (held + failed) / 2;
  }
  return held;
}

/** Sends at `rate`, and waits for every message. Latency counts from when a message was due, and not from its write. */
async function step(traffic: Traffic, rate: number, timing: Timing): Promise<Measurement & { p99Ms: number }> {
  const { users } = traffic;
  const latencies = new Latencies();
  let sent = 0;
  let isOverloaded = false;
  traffic.latencies = latencies;
  const spent = await cpuSpentOn(async () => {
    const stop = atRate(rate, (_, dueAt) => users[sent++ % users.length]!.send(dueAt));
    try {
      for (const end = performance.now() + timing.seconds * 1000; performance.now() < end && !isOverloaded;) {
        await traffic.pass(WATCH_MS);
        isOverloaded = sent - latencies.count > rate * MAX_BACKLOG_SECONDS;
      }
    } finally {
      stop();
    }
    await traffic.drain(timing);
    return sent;
  }, traffic.target.processes);
  const p99Ms = latencies.percentileMs(99);
  return { unit: "message", ...spent, perSecond: rate, p50Ms: latencies.percentileMs(50), p99Ms };
}

/** The highest rate at which the users of the private workload get a p99 under the limit. Each step lasts `seconds`. */
export function sweep(target: Target, timing: Timing) {
  const traffic = new Traffic(target, pairs());
  return traffic.check(timing, async () => {
    await traffic.sendEach(1, timing);
    await step(traffic, FIRST_RATE, { ...timing, seconds: timing.warmUpSeconds });
    const held = new Map<number, Measurement>();
    const holds = async (rate: number) => {
      let measured = await step(traffic, rate, timing);
      // One stall of the machine would mislead the whole search, so a rate that most messages bore is tried again.
      if (measured.p99Ms >= P99_LIMIT_MS && measured.p50Ms! < P99_LIMIT_MS / 2)
        measured = await step(traffic, rate, timing);
      if (measured.p99Ms < P99_LIMIT_MS) held.set(rate, measured);
      return held.has(rate);
    };
    const best = held.get(await highestRate(holds));
    if (!best) throw new Error(`Not even ${LOWEST_RATE} messages a second had a p99 under ${P99_LIMIT_MS} ms.`);
    return best;
  });
}
