// What `make bench` and `tidings bench` have in common.
import { InvalidArgumentError, type Command } from "commander";
import type { Target, TargetOptions } from "./target.js";
import type { Measurement, Timing } from "./traffic.js";
import { group, smallGroups } from "./workloads/group.js";
import { idle, logins } from "./workloads/idle.js";
import { paced } from "./workloads/paced.js";
import { privateChats } from "./workloads/private.js";
import { coldChats, firstMessages } from "./workloads/rings.js";
import { sweep } from "./workloads/sweep.js";

/** Well within what a stamp's clock and a message's number can hold. */
const MAX_SECONDS = 600;
/** Longer than any retry or time-out between the tiers. */
const STALL_SECONDS = 25;

export const WORKLOADS: Record<string, (target: Target, timing: Timing) => Promise<Measurement>> = {
  private: privateChats,
  paced,
  sweep,
  "small-groups": smallGroups,
  group,
  first: firstMessages,
  cold: coldChats,
  large: coldChats,
  logins,
  idle,
};

/** The workloads that need a server to themselves, and how it differs. The tables of `large` outgrow this pool several times. */
export const SETUPS: Record<string, Partial<TargetOptions>> = {
  cold: {},
  large: { bufferPoolMib: 32 },
  logins: { socketProcesses: 2 },
  idle: { socketProcesses: 2 },
};

export interface TimingOptions {
  seconds: number;
  warmUp: number;
}

function parseSeconds(text: string): number {
  const seconds = Number(text);
  if (seconds >= 0 && seconds <= MAX_SECONDS) return seconds;
  throw new InvalidArgumentError(`Give a number from 0 to ${MAX_SECONDS}.`);
}

export const addTimingOptions = (command: Command) =>
  command
    .option("--seconds <n>", "the measured time", parseSeconds, 10)
    .option("--warm-up <n>", "the seconds before it", parseSeconds, 5);

export const timingOf = ({ seconds, warmUp }: TimingOptions): Timing => ({
  seconds,
  warmUpSeconds: warmUp,
  stallSeconds: STALL_SECONDS,
});
