import { fork } from "node:child_process";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { cpuSpentOn, residentKib } from "../cpu.js";
import { LOGINS_AT_ONCE } from "../sign-in.js";
import type { Target } from "../target.js";
import type { Measurement } from "../traffic.js";
import type { HolderTask } from "./idle-holder.js";

const CONNECTIONS_PER_PROCESS = 15_000;
// No collection is forced. Left alone, V8 gives back the garbage of a start after a minute, and that of a burst within two.
const STARTING_MS = 70_000;
const SETTLE_MS = 110_000;

const memoryOf = (processes: Target["processes"]) => processes.reduce((sum, { pid }) => sum + residentKib(pid), 0);

/** Users sign in, a hundred at a time, and then say nothing. A driver process holds each server process's share. */
async function signInAndHold(
  { processes, connectors }: Target,
  holdMs: number,
): Promise<Measurement & { kib: number }> {
  const holders = connectors.map(() => fork(new URL("idle-holder.js", import.meta.url)));
  const failure = Promise.race(holders.map((holder) => once(holder, "exit"))).then(() => {
    throw new Error("A driver process ended.");
  });
  const connections = holders.length * CONNECTIONS_PER_PROCESS;
  const signIn = async () => {
    const answers = holders.map((holder, i) => {
      const firstUser = i * CONNECTIONS_PER_PROCESS;
      const atOnce = LOGINS_AT_ONCE / holders.length;
      holder.send({ ...connectors[i]!, firstUser, users: CONNECTIONS_PER_PROCESS, atOnce } satisfies HolderTask);
      return once(holder, "message");
    });
    await Promise.race([Promise.all(answers), failure]);
    return connections;
  };
  try {
    const figures = await cpuSpentOn(
      signIn,
      processes,
      holders.map(({ pid }) => pid!),
    );
    await Promise.race([sleep(holdMs), failure]);
    return { unit: "login", ...figures, kib: memoryOf(processes) };
  } finally {
    for (const holder of holders) holder.kill();
  }
}

export const logins = (target: Target): Promise<Measurement> => signInAndHold(target, 0);

/** The same logins, with the long waits that memory needs to settle. */
export async function idle(target: Target): Promise<Measurement> {
  await sleep(STARTING_MS);
  const before = memoryOf(target.processes);
  const { kib, ...measured } = await signInAndHold(target, SETTLE_MS);
  return { ...measured, kibEach: (kib - before) / (target.connectors.length * CONNECTIONS_PER_PROCESS) };
}
