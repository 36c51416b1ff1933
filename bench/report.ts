import type { Spent } from "./cpu.js";
import type { Measurement } from "./traffic.js";

export const figure = (value: number) => value.toLocaleString("en-US", { maximumSignificantDigits: 3 });

export const totalCpuUs = ({ cpuUs }: Spent) => Object.values(cpuUs).reduce((sum, us) => sum + us, 0);

export function describe(title: string, measured: Measurement): string {
  const { unit, perSecond, p50Ms, p99Ms, cpuUs, driverCores, sent, kibEach } = measured;
  const shares = Object.entries(cpuUs).map(([name, us]) => `${name} ${figure(us)}`);
  const lines = [
    title,
    `  rate     ${figure(perSecond)} ${unit.replace(/y$/, "ie")}s/s`,
    p99Ms && `  latency  p50 ${figure(p50Ms!)} ms, p99 ${figure(p99Ms)} ms`,
    shares.length > 0 && `  CPU      ${figure(totalCpuUs(measured))} µs per ${unit} (${shares.join(", ")})`,
    kibEach && `  memory   ${figure(kibEach)} KiB per connection`,
    driverCores && `  driver   ${driverCores.toFixed(2)} cores`,
    sent && `  checked  ${sent.toLocaleString("en-US")} messages: acknowledged, and received once and in order`,
  ];
  return lines.filter(Boolean).join("\n");
}
