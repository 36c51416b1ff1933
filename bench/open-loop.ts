import { ticks, TICKS_PER_MS } from "./stamp.js";

/**
 * Calls `act` at a steady rate, whatever the server does, until the returned function is called. `dueAt` is when that
 * call should have been made, in ticks.
 */
export function atRate(perSecond: number, act: (index: number, dueAt: number) => void): () => void {
  const startedAt = ticks();
  const ticksApart = (1000 * TICKS_PER_MS) / perSecond;
  const dueAt = (index: number) => startedAt + Math.floor(index * ticksApart);
  let next = 0;
  const timer = setInterval(() => {
    for (const now = ticks(); dueAt(next) <= now; next++) act(next, dueAt(next));
  }, 1);
  return () => clearInterval(timer);
}
