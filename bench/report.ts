import type { Spent } from "./cpu.js";
import type { Measurement } from "./traffic.js";

export const figure = (value: number) => value.toLocaleString("en-US", { maximumSignificantDigits: 3 });

export const totalCpuUs = ({ cpuUs }: Spent) => Object.values(cpuUs).reduce((sum, us) => sum + us, 0);

export function describeCpu(spent: Spent, unit: string): string {
  const shares = Object.entries(spent.cpuUs).map(([name, us]) => `${name} ${figure(us)}`);
  return `${figure(totalCpuUs(spent))} µs per ${unit} (${shares.join(", ")})`;
}

export function describe(title: string, measured: Measurement): string {
  const { unit, perSecond, p50Ms, p99Ms, cpuUs, driverCores, sent, reordered, kibEach } = measured;
  const order = reordered ? `, but ${figure(reordered)} deliveries out of order` : " and in order";
  const lines = [
    title,
    `  rate     ${figure(perSecond)} ${unit.replace(/y$/, "ie")}s/s`,
    p99Ms && `  latency  p50 ${figure(p50Ms!)} ms, p99 ${figure(p99Ms)} ms`,
    Object.keys(cpuUs).length > 0 && `  CPU      ${describeCpu(measured, unit)}`,
    kibEach && `  memory   ${figure(kibEach)} KiB per connection`,
    driverCores && `  driver   ${driverCores.toFixed(2)} cores`,
    sent && `  checked  ${sent.toLocaleString("en-US")} messages: acknowledged, and received once${order}`,
  ];
  return lines.filter(Boolean).join("\n");
}

/** One line of the summary. */
export function summarize(title: string, measured: Measurement): string {
  const { perSecond, p50Ms, p99Ms, kibEach } = measured;
  const cells = [
    `${figure(perSecond)}/s`,
    `${figure(totalCpuUs(measured))} µs`,
    p99Ms && `${figure(p50Ms!)} / ${figure(p99Ms)} ms`,
    kibEach && `${figure(kibEach)} KiB`,
  ];
  return title.padEnd(28) + cells.map((cell) => (cell ? cell.padStart(18) : "")).join("");
}
