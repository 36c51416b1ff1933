// This process is the driver and nothing else: every server runs in a process of its own, started anew for each round.
import { writeFileSync } from "node:fs";
import { resolve } from "node:path";
import { Argument, Command, Option } from "commander";
import { addTo } from "../common/collections.js";
import { chartOf } from "./chart.js";
import { FEATURES, MISSING_PEERS, runFeature, TARGETS } from "./choices.js";
import { compare, medianOf, nameOf, USUAL_RUNS, type Run } from "./comparison.js";
import { waitUntilQuiet } from "./cpu.js";
import { describe, summarize } from "./report.js";
import { addTimingOptions, SETUPS, timingOf, WORKLOADS, type TimingOptions } from "./run-options.js";
import type { Measurement } from "./traffic.js";

interface Options extends TimingOptions {
  target?: string[];
  without?: string[];
  protocol?: Run["protocol"];
  acks: boolean;
  rounds: string;
  chart?: string;
  cpuProf?: string;
  json?: boolean;
  small?: boolean;
}

const ALL = [...Object.keys(WORKLOADS), ...FEATURES];

const command = addTimingOptions(new Command("bench"))
  .description("Measures at the receivers, and fails on any loss, duplicate or disorder. TIDINGS_ variables apply.")
  .addArgument(new Argument("[names...]", "workloads and features; all of them by default").choices(ALL))
  .addOption(new Option("--target <names...>", "by default Tidings and its peers").choices(Object.keys(TARGETS)))
  .addOption(new Option("--without <names...>", "leave these servers out").choices(Object.keys(TARGETS)))
  .addOption(new Option("--protocol <name>", "with --target").choices(["binary", "json", "grpc"]))
  .addOption(
    new Option("--rounds <n>", "servers take turns, and ratios are of medians").choices(["1", "3", "5"]).default("1"),
  )
  .option("--chart <file>", "draw the figures as SVG")
  .option("--no-acks", "Tidings's clients do not acknowledge what they get")
  .option("--cpu-prof <folder>", "write a CPU profile of each tidings process")
  .option("--json", "print each run as one line of JSON")
  .option("--small", "run features at a small size; every other option is for workloads")
  .parse();
const options = command.opts<Options>();
const results = new Map<string, Measurement[]>();

const reportFailure = (title: string) => (error: unknown) => {
  console.error(`${title} FAILED:`, error);
  process.exitCode = 1;
};

/** Starts one server, and makes these runs on it in turn. */
async function measure(runs: Run[]): Promise<void> {
  const first = runs[0]!;
  const lack = MISSING_PEERS[first.target];
  if (lack) return console.error(`${first.target}: left out, since it needs ${lack}`);
  const target = await TARGETS[first.target]!({
    ...SETUPS[first.workload],
    protocol: first.protocol,
    acks: options.acks,
    profileDir: options.cpuProf && resolve(options.cpuProf, `${first.workload}-${first.target}`),
  });
  for (const run of runs) {
    const timing = timingOf(options);
    if (run !== first) {
      // Its code is compiled by now.
      timing.warmUpSeconds /= 2;
      await waitUntilQuiet(target.processes);
      target.switchTo?.(run.protocol);
    }
    const measured = await WORKLOADS[run.workload]!(target, timing).catch(reportFailure(nameOf(run)));
    // What a failed run has left on its way would fail the next one too.
    if (!measured) break;
    addTo(results, nameOf(run), measured);
    console.log(options.json ? JSON.stringify({ ...run, ...measured }) : describe(nameOf(run), measured));
  }
  await target.stop();
}

const runsOf = (workload: string): Run[] =>
  options.target?.map((target) => ({ workload, target, protocol: options.protocol ?? "binary" })) ??
  USUAL_RUNS.filter((run) => run.workload === workload);

const names = command.args.length > 0 ? command.args : ALL;
const runs = names.filter((name) => name in WORKLOADS).flatMap(runsOf);
/** Starting takes longer than measuring, so a server's runs share one start, unless they need a setup or a profile. */
const starts = new Map<string, Run[]>();
for (const run of runs.filter(({ target }) => !options.without?.includes(target)))
  addTo(starts, run.workload in SETUPS || options.cpuProf ? nameOf(run) : run.target, run);

for (let round = 0; round < Number(options.rounds); round++) {
  for (const [name, shared] of starts) await measure(shared).catch(reportFailure(name));
}
const measured = runs.map(nameOf).filter((name) => results.has(name));
const medians = new Map(measured.map((name) => [name, medianOf(results.get(name)!)]));
if (medians.size > 1) for (const [name, median] of medians) console.error(summarize(name, median));
for (const line of compare(medians)) console.error(line);
if (options.chart) writeFileSync(options.chart, chartOf(medians));
for (const name of names.filter((each) => FEATURES.includes(each)))
  await runFeature(name, { small: options.small ?? false }).catch(reportFailure(name));
// A run that failed half-way may have left servers, which end with this process.
if (process.exitCode) process.exit();
