import type { Measurement } from "./traffic.js";

const figure = (value: number) => value.toLocaleString("en-US", { maximumSignificantDigits: 3 });

export function describe(title: string, measured: Measurement): string {
  const { unit, perSecond, p50Ms, p99Ms, cpuUs, driverCores, sent } = measured;
  const total = Object.values(cpuUs).reduce((sum, us) => sum + us);
  const shares = Object.entries(cpuUs).map(([name, us]) => `${name} ${figure(us)}`);
  return [
    title,
    `  rate     ${figure(perSecond)} ${unit.replace(/y$/, "ie")}s/s`,
    `  latency  p50 ${figure(p50Ms)} ms, p99 ${figure(p99Ms)} ms`,
    `  CPU      ${figure(total)} µs per ${unit} (${shares.join(", ")})`,
    `  driver   ${driverCores.toFixed(2)} cores`,
    `  checked  ${sent.toLocaleString("en-US")} messages: stored, and received once and in order`,
  ].join("\n");
}
