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

const CHAT_PEERS = ["wukongim", "socketio", "ejabberd"];
const CHAT_SERVERS = ["cluster", "standalone", ...CHAT_PEERS];
const EVERY_SERVER = [...CHAT_SERVERS, "nats"];
const runs = (workload: string, targets: string[], protocol: Run["protocol"] = "binary") =>
  targets.map((target) => ({ workload, target, protocol }));

export const USUAL_RUNS: Run[] = [
  ...runs("private", EVERY_SERVER),
  ...runs("private", ["cluster"], "json"),
  ...runs("private", ["cluster"], "grpc"),
  ...runs("paced", EVERY_SERVER),
  ...runs("sweep", CHAT_SERVERS),
  ...runs("small-groups", CHAT_SERVERS),
  ...runs("group", EVERY_SERVER),
  ...["first", "cold", "large", "logins", "idle"].flatMap((workload) => runs(workload, ["cluster", "socketio"])),
];

/** Each is larger when it is better. */
const MEASURES = {
  rate: ({ perSecond }: Measurement) => perSecond,
  CPU: (measured: Measurement) => 1 / totalCpuUs(measured),
  p50: ({ p50Ms = NaN }: Measurement) => 1 / p50Ms,
  p99: ({ p99Ms = NaN }: Measurement) => 1 / p99Ms,
  memory: ({ kibEach = NaN }: Measurement) => 1 / kibEach,
};

/** Against the best of the peers named, or else against Socket.IO. */
type Goal = [ours: string, measure: keyof typeof MEASURES, times: number, peers?: string[]];

const inBothModes = (workload: string, times: number, peers?: string[]): Goal[] =>
  ["cluster", "standalone"].map((mode) => [`${workload}, ${mode}`, "rate", times, peers]);

const GOALS: Goal[] = [
  ...inBothModes("private", 3),
  ...inBothModes("private", 2, ["wukongim"]),
  ["private, cluster", "CPU", 3],
  ["private, cluster by json", "rate", 2],
  ["private, cluster by grpc", "rate", 5],
  ["paced, cluster", "p50", 1 / 2, ["ejabberd"]],
  ["paced, cluster", "p99", 1 / 2, ["ejabberd"]],
  ["paced, cluster", "CPU", 1 / 1.2, ["ejabberd"]],
  ["paced, standalone", "p50", 1, CHAT_PEERS],
  ["paced, standalone", "p99", 1, CHAT_PEERS],
  ["paced, standalone", "CPU", 1, CHAT_PEERS],
  ...inBothModes("sweep", 3, CHAT_PEERS),
  ...inBothModes("small-groups", 5),
  ...inBothModes("small-groups", 2, ["wukongim"]),
  ...inBothModes("group", 35),
  ...inBothModes("group", 2, ["wukongim"]),
  ["group, cluster", "rate", 4, ["nats"]],
  ["first, cluster", "rate", 2.5],
  ["cold, cluster", "rate", 2],
  ["large, cluster", "rate", 2.5],
  ["logins, cluster", "CPU", 1],
  ["idle, cluster", "memory", 5],
];

/** The middle of each figure over the rounds. The shares of CPU are those of the round with the middle total. */
export function medianOf(rounds: Measurement[]): Measurement {
  const middleBy = (score: (measured: Measurement) => number) =>
    rounds.toSorted((a, b) => score(a) - score(b))[rounds.length >> 1]!;
  return {
    ...middleBy(MEASURES.rate),
    cpuUs: middleBy(MEASURES.CPU).cpuUs,
    p50Ms: middleBy(MEASURES.p50).p50Ms,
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
    const verdict = `goal ${figure(times)}×: ${ratio >= times ? "met" : "MISSED"}`;
    return `${`${name}: ${measure}`.padEnd(36)}${`${figure(ratio)}× as good as ${best.peer}`.padEnd(32)}${verdict}`;
  });
}
