import { setTimeout as sleep } from "node:timers/promises";
import { inspect } from "node:util";

/** Far more than anything should take: only a failing test waits this long. */
export const WAIT_MS = Number(process.env.TEST_WAIT_MS ?? 45_000);
const LONGEST_POLL_MS = 100;
const SHOWN_CHARS = 3000;

export const show = (value: unknown) =>
  inspect(value, { depth: 6, maxArrayLength: 20, maxStringLength: 200 }).slice(0, SHOWN_CHARS);

/** Runs `check` until it stops throwing, and gives its result. At the time-out, its last error is the failure. */
export async function eventually<T>(check: () => T | Promise<T>, timeoutMs = WAIT_MS): Promise<T> {
  const deadline = Date.now() + timeoutMs;
  for (let pauseMs = 2; ; pauseMs = Math.min(pauseMs * 2, LONGEST_POLL_MS)) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
    await sleep(pauseMs);
  }
}

/** Waits until `find` gives something truthy. At the time-out, says what it waited for and what `seen` shows. */
export async function until<T>(
  what: string,
  find: () => T | Promise<T>,
  seen: () => unknown = () => "nothing",
  timeoutMs = WAIT_MS,
): Promise<NonNullable<T>> {
  const failure = new Error(); // made here, for the caller's stack
  try {
    return await eventually(async () => (await find()) || Promise.reject(failure), timeoutMs);
  } catch (error) {
    if (error !== failure) throw error;
    const message = `Waited ${timeoutMs} ms for ${what}. Saw: ${show(await seen())}`;
    throw Object.assign(failure, { message, stack: failure.stack?.replace("Error:", () => `Error: ${message}`) });
  }
}

/** The numbers from `first` to `last`, both included. */
export const range = (first: number, last: number) => Array.from({ length: last - first + 1 }, (_, i) => first + i);
