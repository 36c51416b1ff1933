import { readFileSync } from "node:fs";

/** Linux reports CPU time in hundredths of a second on every architecture. */
const US_PER_CLOCK_TICK = 10_000;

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
