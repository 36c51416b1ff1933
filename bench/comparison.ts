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

const PEERS = ["socketio", "ejabberd", "nats"];
const EVERY_SERVER = ["cluster", "standalone", ...PEERS];
const runs = (workload: string, targets: string[], protocol: Run["protocol"] = "binary") =>
  targets.map((target) => ({ workload, target, protocol }));

export const USUAL_RUNS: Run[] = [
  ...runs("private", EVERY_SERVER),
  ...runs("private", ["cluster"], "json"),
  ...runs("private", ["cluster"], "grpc"),
  ...runs("cold", ["cluster", "socketio"]),
  ...runs("large", ["cluster", "socketio"]),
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

/** Against the best of the peers named, or else against Socket.IO. */
const GOALS: [ours: string, measure: keyof typeof MEASURES, times: number, peers?: string[]][] = [
  ["private, cluster", "rate", 3, PEERS],
  ["private, cluster", "CPU", 3],
  ["private, cluster by json", "rate", 2],
  ["cold, cluster", "rate", 2],
  ["large, cluster", "rate", 2],
  ["first, cluster", "rate", 2],
  ["private, standalone", "rate", 3],
  ["private, cluster by grpc", "rate", 5],
  ["group, cluster", "rate", 15],
  ["group, cluster", "rate", 4, ["nats"]],
  ["paced, standalone", "p99", 2, ["ejabberd"]],
  ["paced, cluster", "p99", 0.5, ["ejabberd"]],
  ["idle, cluster", "memory", 5],
  ["idle, cluster", "CPU", 2],
];

/** The round with the middle rate, with the middle p99 and memory of all the rounds. */
export function medianOf(rounds: Measurement[]): Measurement {
  const middleBy = (score: (measured: Measurement) => number) =>
    rounds.toSorted((a, b) => score(a) - score(b))[rounds.length >> 1]!;
  return {
    ...middleBy(MEASURES.rate),
    p99Ms: middleBy(MEASURES.p99).p99Ms,
    kibEach: middleBy(MEASURES.memory).kibEach,
  };
}

/** One line for each goal whose runs were made. */
export function compare(results: Map<string, Measurement>): string[] {
  return GOALS.flatMap(([name, measure, times, peers = ["socketio"]]) => {
    const scoreOf = (run: string) => (results.has(run) ? MEASURES[measure](results.get(run)!) : 0);
    const scores = peers.map((peer) => ({ peer, score: scoreOf(`${name.split(",")[0]!}, ${peer}`) }));
    const best = scores.sort((a, b) => b.score - a.score)[0]!;
    if (!scoreOf(name) || !best.score) return [];
    const ratio = scoreOf(name) / best.score;
    const verdict = `goal ${times}×: ${ratio >= times ? "met" : "MISSED"}`;
    return `${`${name}: ${measure}`.padEnd(36)}${`${figure(ratio)}× as good as ${best.peer}`.padEnd(32)}${verdict}`;
  });
}
