// The runs of `make bench`, and the ratios that are taken between them.
import { totalCpuUs, figure } from "./report.js";
import type { TargetOptions } from "./target.js";
import type { Measurement } from "./traffic.js";

export interface Run {
  workload: string;
  target: string;
  protocol: TargetOptions["protocol"];
}

export const nameOf = ({ workload, target, protocol }: Run) =>
  `${workload}, ${target}${protocol === "binary" ? "" : ` by ${protocol}`}`;

const EVERY_SERVER = ["cluster", "standalone", "socketio"];
const runs = (workload: string, targets: string[], protocol: Run["protocol"] = "binary") =>
  targets.map((target) => ({ workload, target, protocol }));

export const USUAL_RUNS: Run[] = [
  ...runs("private", EVERY_SERVER),
  ...runs("private", ["cluster"], "json"),
  ...runs("private", ["cluster"], "grpc"),
  ...runs("cold", ["cluster", "socketio"]),
  ...runs("first", ["cluster", "socketio"]),
  ...runs("group", EVERY_SERVER),
  ...runs("paced", EVERY_SERVER),
  ...runs("idle", ["cluster", "socketio"]),
];

/** Each is larger when it is better. */
const MEASURES = {
  rate: ({ perSecond }: Measurement) => perSecond,
  CPU: (measured: Measurement) => 1 / totalCpuUs(measured),
  memory: ({ kibEach = NaN }: Measurement) => 1 / kibEach,
};

const GOALS: [ours: string, measure: keyof typeof MEASURES, times: number][] = [
  ["private, cluster", "rate", 3],
  ["private, cluster", "CPU", 3],
  ["private, cluster by json", "rate", 2],
  ["cold, cluster", "rate", 2],
  ["first, cluster", "rate", 2],
  ["private, standalone", "rate", 3],
  ["private, cluster by grpc", "rate", 5],
  ["group, cluster", "rate", 15],
  ["idle, cluster", "memory", 5],
  ["idle, cluster", "CPU", 2],
];

/** One line for each goal whose runs were made. */
export function compare(results: Map<string, Measurement>): string[] {
  return GOALS.flatMap(([name, measure, times]) => {
    const [ours, theirs] = [results.get(name), results.get(`${name.split(",")[0]!}, socketio`)];
    if (!ours || !theirs) return [];
    const ratio = MEASURES[measure](ours) / MEASURES[measure](theirs);
    const verdict = `goal ${times}×: ${ratio >= times ? "met" : "MISSED"}`;
    return `${`${name}: ${measure}`.padEnd(36)}${`${figure(ratio)}× as good as Socket.IO`.padEnd(32)}${verdict}`;
  });
}
