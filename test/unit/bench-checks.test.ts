import { TEXT_BYTES, ticks, writeStamp } from "../../bench/stamp.js";
import type { Listener, Target } from "../../bench/target.js";
import { Traffic } from "../../bench/traffic.js";
import { pairs } from "../../bench/workloads/private.js";
import { highestRate } from "../../bench/workloads/sweep.js";

/** Two users on a server that hands over what `deliver` says for each message, and stores all but `unstored`. */
function runAgainst(deliver: (number: number) => number[], unstored = 0, mayReorder = false) {
  const listeners: Listener[] = [];
  let stored = 0;
  const target: Target = {
    processes: [],
    connectors: [],
    mayReorder,
    createGroup: () => Promise.reject(new Error("no groups here")),
    countStored: () => Promise.resolve(Math.max(0, stored - unstored)),
    stop: () => Promise.resolve(),
    connect(user, _address, listener) {
      listeners[user] = listener;
      const relay = (number: number) => {
        stored++;
        listener.acknowledged();
        for (const each of deliver(number)) {
          const text = Buffer.alloc(TEXT_BYTES);
          writeStamp(text, 0, user, each);
          listeners[user ^ 1]!.received(text, 0, ticks());
        }
      };
      return Promise.resolve({ send: (number) => void setImmediate(relay, number), close: () => undefined });
    },
  };
  const timing = { warmUpSeconds: 0, seconds: 0.3, stallSeconds: 0.2 };
  return new Traffic(target, pairs("acknowledgement").slice(0, 2)).run("message", timing);
}

describe("the benchmark's checks", () => {
  test("pass a server that does it right", async () => {
    expect((await runAgainst((n) => [n])).sent).toBeGreaterThan(4);
  });

  test.each<[string, (number: number) => number[], number, RegExp]>([
    ["a gap", (n) => (n === 1 ? [] : [n]), 0, /though 1 was next/],
    ["a lost tail", (n) => (n < 2 ? [n] : []), 0, /were lost/],
    ["a duplicate", (n) => (n === 1 ? [n, n] : [n]), 0, /duplicate/],
    ["disorder", (n) => [n ^ 1], 0, /though 0 was next/],
    ["a message that is not stored", (n) => [n], 1, /are stored/],
  ])("fail on %s", (_, deliver, unstored, message) => expect(runAgainst(deliver, unstored)).rejects.toThrow(message));

  describe("of a server that may reorder", () => {
    const swapped = (n: number) => (n === 1 ? [] : n === 2 ? [2, 1] : [n]);

    test("count the disorder", async () => {
      expect((await runAgainst(swapped, 0, true)).reordered).toBe(2);
    });

    test.each<[string, (number: number) => number[], RegExp]>([
      ["a gap", (n) => (n === 1 ? [] : [n]), /were lost/],
      ["a duplicate", (n) => (n === 3 ? [1, 3] : swapped(n)), /duplicate/],
      ["a duplicate that is early", (n) => (n === 2 ? [2, 2, 1] : swapped(n)), /though 1 was next/],
    ])("fail on %s", (_, deliver, message) => expect(runAgainst(deliver, 0, true)).rejects.toThrow(message));
  });
});

describe("the rate sweep", () => {
  const sweepUpTo = (limit: number) => highestRate((rate) => Promise.resolve(rate <= limit));

  test.each([150, 1999, 2000, 13_000, 250_000])("comes within a tenth below a limit of %i", async (limit) => {
    const found = await sweepUpTo(limit);
    expect(found).toBeLessThanOrEqual(limit);
    expect(found * 1.1).toBeGreaterThanOrEqual(limit);
  });

  test("gives up on a server that bears nothing", async () => {
    expect(await sweepUpTo(0)).toBe(0);
  });
});
