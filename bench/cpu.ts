import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

/** Linux reports CPU time in hundredths of a second on every architecture. */
const US_PER_CLOCK_TICK = 10_000;
const QUIET = { cores: 0.3, forMs: 200, tries: 25 };

/** The user and system time of all a process's threads so far. Only Linux tells, so elsewhere it is NaN. */
export function cpuUs(pid: number): number {
  if (process.platform !== "linux") return NaN;
  const stat = readFileSync(`/proc/${pid}/stat`, "utf8");
  const [user, system] = stat.slice(stat.lastIndexOf(")")).split(" ").slice(12);
  return (Number(user) + Number(system)) * US_PER_CLOCK_TICK;
}

export function residentKib(pid: number): number {
  return process.platform === "linux"
    ? Number(/VmRSS:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))![1])
    : NaN;
}

export interface Spent {
  perSecond: number;
  /** The CPU time for one unit of work, by process. */
  cpuUs: Record<string, number>;
  /** Near 1, the driver is the limit and the rate only a lower bound. */
  driverCores: number;
}

/** The time and CPU that `work` takes for each of the things that it counts. */
export async function cpuSpentOn(
  work: () => Promise<number>,
  processes: { name: string; pid: number }[],
  driverPids = [process.pid],
): Promise<Spent> {
  const driverUs = () => driverPids.reduce((sum, pid) => sum + cpuUs(pid), 0);
  const startedAt = performance.now();
  const driverBefore = driverUs();
  const before = processes.map(({ pid }) => cpuUs(pid));
  const count = await work();
  const elapsedMs = performance.now() - startedAt;
  const spent: Record<string, number> = {};
  processes.forEach(({ name, pid }, i) => {
    const usPerUnit = (cpuUs(pid) - before[i]!) / count;
    spent[name] = (spent[name] ?? 0) + usPerUnit;
  });
  const driverCores = (driverUs() - driverBefore) / 1000 / elapsedMs;
  return { perSecond: (count * 1000) / elapsedMs, cpuUs: spent, driverCores };
}

/** Waits a few seconds at most for the work that a run has left behind, such as logouts and compaction. */
export async function waitUntilQuiet(processes: { pid: number }[]): Promise<void> {
  const usedUs = () => processes.reduce((sum, { pid }) => sum + cpuUs(pid), 0);
  for (let tries = 0; tries < QUIET.tries; tries++) {
    const before = usedUs();
    await sleep(QUIET.forMs);
    if (usedUs() - before < QUIET.cores * QUIET.forMs * 1000) return;
  }
}
