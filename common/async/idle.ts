import { performance } from "node:perf_hooks";

/** A node that is never idle still goes on, after this many times the rest that was asked for. */
const MAX_WAITS = 3;

const idleSoFar = () => performance.eventLoopUtilization().idle;

/**
 * Calls `then` once the event loop has been idle for `ms`. Unlike a timer, it also waits out the work that a heavy step
 * has left behind, such as its deliveries and its garbage.
 */
export function afterIdle(ms: number, then: () => void): void {
  const target = idleSoFar() + ms;
  let waits = 0;
  const check = () => {
    const left = target - idleSoFar();
    waits++;
    if (left < 1 || waits === MAX_WAITS) then();
    else setTimeout(check, left);
  };
  setTimeout(check, ms);
}
