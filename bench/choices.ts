import type { Target, TargetOptions } from "./target.js";
import { startTidings } from "./targets/tidings/target.js";
import type { Measurement, Timing } from "./traffic.js";
import { group } from "./workloads/group.js";
import { paced } from "./workloads/paced.js";
import { privateChats } from "./workloads/private.js";

export const WORKLOADS: Record<string, (target: Target, timing: Timing) => Promise<Measurement>> = {
  private: privateChats,
  paced,
  group,
};

export const TARGETS: Record<string, (options: TargetOptions) => Promise<Target>> = {
  cluster: (options) => startTidings("cluster", options),
  standalone: (options) => startTidings("standalone", options),
};
