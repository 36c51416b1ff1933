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

const EVERY_SERVER = ["cluster", "standalone", "socketio", "ejabberd"];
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
  p99: ({ p99Ms = NaN }: Measurement) => 1 / p99Ms,
  memory: ({ kibEach = NaN }: Measurement) => 1 / kibEach,
};

const GOALS: [ours: string, measure: keyof typeof MEASURES, peers: string[], times: number][] = [
  ["private, cluster", "rate", ["socketio", "ejabberd"], 3],
  ["private, cluster", "CPU", ["socketio"], 3],
  ["private, cluster by json", "rate", ["socketio"], 2],
  ["cold, cluster", "rate", ["socketio"], 2],
  ["first, cluster", "rate", ["socketio"], 2],
  ["private, standalone", "rate", ["socketio"], 3],
  ["private, cluster by grpc", "rate", ["socketio"], 5],
  ["group, cluster", "rate", ["socketio"], 15],
  ["paced, standalone", "p99", ["ejabberd"], 2],
  ["paced, cluster", "p99", ["ejabberd"], 0.5],
  ["idle, cluster", "memory", ["socketio"], 5],
  ["idle, cluster", "CPU", ["socketio"], 2],
];

/** One line for each goal whose runs were made. */
export function compare(results: Map<string, Measurement>): string[] {
  return GOALS.flatMap(([ours, measure, peers, times]) => {
    const scoreOf = (name: string) => (results.has(name) ? MEASURES[measure](results.get(name)!) : undefined);
    const [best] = peers
      .flatMap((peer) => [{ peer, score: scoreOf(`${ours.split(",")[0]!}, ${peer}`) ?? 0 }])
      .sort((a, b) => b.score - a.score);
    const own = scoreOf(ours);
    if (!own || !best?.score) return [];
    const ratio = own / best.score;
    return `${`${ours}: ${measure}`.padEnd(36)}${`${figure(ratio)}× as good as ${best.peer}`.padEnd(32)}goal ${times}×: ${ratio >= times ? "met" : "MISSED"}`;
  });
}
