import type { Qualified } from "../../common/ids.js";
import { MAX_ACKED_CONVERSATIONS, SHARDS, WaitingMarks } from "../../connect/delivery/waiting-marks.js";
import { range } from "../support/wait.js";

describe.each(["user", "conversation"] as const)("waiting marks, keyed by %s", (keyedBy) => {
  function newMarks() {
    const marks = new WaitingMarks(keyedBy);
    const add = (user: string, conversation: string, seq: number) =>
      keyedBy === "user"
        ? marks.add(user as Qualified, conversation, seq)
        : marks.add(conversation as Qualified, user, seq);
    const takeSeqs = () =>
      range(1, SHARDS).flatMap(() => [...marks.takeShard().values()].flatMap((own) => [...own.values()]));
    return { add, takeSeqs };
  }

  test("a round of the shards gives each highest mark once", () => {
    const { add, takeSeqs } = newMarks();
    for (const seq of [2, 5, 3]) add("ann", "first", seq);
    add("ann", "second", 6);
    add("bob", "first", 7);
    expect(takeSeqs().sort()).toEqual([5, 6, 7]);
    expect(takeSeqs()).toEqual([]);
  });

  test("a user at the bound can only raise their marks until those are taken, and holds up nobody else", () => {
    const { add, takeSeqs } = newMarks();
    for (let round = 0; round < 2; round++) {
      expect(range(1, MAX_ACKED_CONVERSATIONS).every((n) => add("ann", `${n}`, 1))).toBe(true);
      expect([add("ann", "another", 1), add("ann", "1", 2), add("bob", "1", 1)]).toEqual([false, true, true]);
      expect(takeSeqs()).toHaveLength(MAX_ACKED_CONVERSATIONS + 1);
    }
  });
});
