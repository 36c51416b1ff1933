// A day's mix at a steady rate: uneven senders, offline recipients who are notified, read marks, typing, history and logins.
import { setTimeout as sleep } from "node:timers/promises";
import { cpuSpentOn } from "../cpu.js";
import { atRate } from "../open-loop.js";
import { describeCpu, figure } from "../report.js";
import { Day } from "./mixed/day.js";
import { withInstallation, type Installation } from "./support/installation.js";
import { startWebhook } from "./support/webhook.js";

const PER_SECOND = { send: 500, type: 250, readHistory: 50, visit: 20 };
const SIZES = {
  full: { users: 2000, warmUpMs: 4000, measuredMs: 5000 },
  small: { users: 20, warmUpMs: 200, measuredMs: 1200 },
};

async function live(tidings: Installation, day: Day, { warmUpMs, measuredMs }: typeof SIZES.full): Promise<void> {
  await day.begin(tidings);
  const stops = Object.entries(PER_SECOND).map(([action, rate]) =>
    atRate(rate, (_, dueAt) => day.start(day[action as keyof typeof PER_SECOND](dueAt))),
  );
  await sleep(warmUpMs);
  day.latencies.clear();
  const spent = await cpuSpentOn(async () => {
    const before = day.sent;
    await sleep(measuredMs);
    return day.sent - before;
  }, tidings.processes);
  for (const stop of stops) stop();
  await day.settle();
  for (const [what, latencies] of [...day.latencies].sort(([a], [b]) => a.localeCompare(b)))
    console.log(
      `  ${what.padEnd(24)}p50 ${figure(latencies.percentileMs(50))} ms, p99 ${figure(latencies.percentileMs(99))} ms`,
    );
  console.log(`  ${"CPU, all calls included".padEnd(24)}${describeCpu(spent, "message")}`);
}

export async function run({ small }: { small: boolean }): Promise<void> {
  const sizes = small ? SIZES.small : SIZES.full;
  for (const mode of ["cluster", "standalone"]) {
    console.log(`mixed, ${mode}: ${figure(sizes.users)} users online send ${PER_SECOND.send} messages a second`);
    const day = new Day(sizes.users);
    const env = await startWebhook(day.notify, day.fail);
    await withInstallation(small, (tidings) => live(tidings, day, sizes), { env, isStandalone: mode === "standalone" });
  }
}
