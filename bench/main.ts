// This process is the driver and nothing else: every server runs in a process of its own, started anew for each run.
import { resolve } from "node:path";
import { Argument, Command, InvalidArgumentError, Option } from "commander";
import { FEATURES, runFeature, TARGETS, WORKLOADS } from "./choices.js";
import { describe } from "./report.js";
import type { TargetOptions } from "./target.js";

/** Well within what a stamp's clock and a message's number can hold. */
const MAX_SECONDS = 600;
/** Longer than any retry or time-out between the tiers. */
const STALL_SECONDS = 20;

interface Options {
  target: string[];
  protocol: TargetOptions["protocol"];
  seconds: number;
  warmUp: number;
  cpuProf?: string;
  json?: boolean;
  small?: boolean;
}

function parseSeconds(text: string): number {
  const seconds = Number(text);
  if (seconds >= 0 && seconds <= MAX_SECONDS) return seconds;
  throw new InvalidArgumentError(`Give a number from 0 to ${MAX_SECONDS}.`);
}

const ALL = [...Object.keys(WORKLOADS), ...FEATURES];

const command = new Command("bench")
  .description("Measures at the receivers, and fails on any loss, duplicate or disorder. TIDINGS_ variables apply.")
  .addArgument(new Argument("[names...]", "workloads and features; all of them by default").choices(ALL))
  .addOption(new Option("--target <names...>").choices(Object.keys(TARGETS)).default(["cluster", "standalone"]))
  .addOption(new Option("--protocol <name>").choices(["binary", "json"]).default("binary"))
  .option("--seconds <n>", "the measured time", parseSeconds, 10)
  .option("--warm-up <n>", "the seconds before it", parseSeconds, 3)
  .option("--cpu-prof <folder>", "write a CPU profile of each tidings process")
  .option("--json", "print each run as one line of JSON")
  .option("--small", "run features at a small size; every other option is for workloads")
  .parse();
const { target: targets, protocol, seconds, warmUp, cpuProf, json, small = false } = command.opts<Options>();

async function runWorkload(workload: string, name: string): Promise<void> {
  const target = await TARGETS[name]!({ protocol, profileDir: cpuProf && resolve(cpuProf, `${workload}-${name}`) });
  try {
    const measured = await WORKLOADS[workload]!(target, {
      warmUpSeconds: warmUp,
      seconds,
      stallSeconds: STALL_SECONDS,
    });
    const title = `${workload}, ${name}, ${protocol}`;
    console.log(json ? JSON.stringify({ workload, target: name, protocol, ...measured }) : describe(title, measured));
  } finally {
    await target.stop();
  }
}

const reportFailure = (title: string) => (error: unknown) => {
  console.error(`${title} FAILED:`, error);
  process.exitCode = 1;
};

for (const name of command.args.length > 0 ? command.args : ALL) {
  if (FEATURES.includes(name)) await runFeature(name, { small }).catch(reportFailure(name));
  else for (const target of targets) await runWorkload(name, target).catch(reportFailure(`${name}, ${target}`));
}
// A run that failed half-way may have left servers, which end with this process.
if (process.exitCode) process.exit();
