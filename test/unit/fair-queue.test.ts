import { FairQueue, type FairQueueLimits, type Task } from "../../logic/api/fair-queue.js";

/** A task's name starts with its owner's letter. */
function createQueue(limits: Partial<FairQueueLimits> = {}) {
  const queue = new FairQueue({ heavyWindow: 64, maxRunning: Infinity, maxPending: 100_000, ...limits });
  const started: string[] = [];
  const tasks = new Map<string, Task>();

  function add(name: string, traits: Partial<Task> = {}): void {
    const task = {
      owner: name[0]!,
      window: 2,
      crowdedAt: Infinity,
      cost: 1,
      bytes: 0,
      isHeavy: () => false,
      start: () => started.push(name),
      ...traits,
    };
    tasks.set(name, task);
    queue.add(task);
  }
  const finish = (name: string, cost?: number) => queue.finish(tasks.get(name)!, cost);
  const pause = (name: string) => void queue.pause(tasks.get(name)!).then(() => started.push(`${name} again`));
  return { add, finish, pause, started };
}

test("an owner runs only a window, in order, and another's task passes the rest", () => {
  const { add, finish, started } = createQueue();
  for (const name of ["a1", "a2", "a3", "a4", "b1"]) add(name);
  expect(started).toEqual(["a1", "a2", "b1"]);
  finish("a2");
  expect(started.slice(3)).toEqual(["a3"]);
});

test("while others have many tasks running, an owner runs one at a time, and has its window again afterwards", () => {
  const { add, finish, started } = createQueue();
  for (const name of ["a1", "a2", "b1", "b2", "b3", "c1"]) add(name, { crowdedAt: 2 });
  expect(started).toEqual(["a1", "a2", "b1", "c1"]);
  for (const name of ["a1", "a2", "b1"]) finish(name);
  expect(started.slice(4)).toEqual(["b2", "b3"]);
});

test("a task that costs more than the window runs alone, and no later one of its owner overtakes it", () => {
  const { add, finish, started } = createQueue();
  add("a1");
  add("a2", { cost: 50 });
  add("a3");
  expect(started).toEqual(["a1"]);
  finish("a1");
  expect(started).toEqual(["a1", "a2"]);
  finish("a2");
  expect(started).toEqual(["a1", "a2", "a3"]);
});

test("owners get the heavy window in turn, with a rest between, while light tasks do not wait for it", () => {
  jest.useFakeTimers();
  const { add, finish, started } = createQueue();
  for (const name of ["a1", "a2", "a3", "b1", "b2", "c1"]) add(name, { isHeavy: () => true, cost: 50 });
  add("d1");
  for (const name of ["a1", "b1", "c1", "a2", "b2"]) {
    finish(name);
    expect(started.at(-1)).toBe(name === "a1" ? "d1" : name);
    jest.runAllTimers();
  }
  jest.useRealTimers();
  expect(started).toEqual(["a1", "d1", "b1", "c1", "a2", "b2", "a3"]);
});

test("a task that pauses lets the other heavy ones run, but not its owner's next", async () => {
  jest.useFakeTimers();
  const { add, finish, pause, started } = createQueue({ maxRunning: 1 });
  for (const name of ["a1", "a2", "b1"]) add(name, { isHeavy: () => true, cost: 50 });
  pause("a1");
  await jest.runAllTimersAsync();
  expect(started).toEqual(["a1", "b1"]);
  finish("b1");
  await jest.runAllTimersAsync();
  jest.useRealTimers();
  expect(started).toEqual(["a1", "b1", "a1 again"]);
});

test("after a task that cost far more than its estimate, its owner's waiting ones go one at a time", () => {
  const { add, finish, started } = createQueue();
  for (const name of ["a1", "a2", "a3", "a4"]) add(name, { isHeavy: (likelyCost) => likelyCost > 32 });
  finish("a1", 100);
  finish("a2", 100);
  expect(started).toEqual(["a1", "a2", "a3"]);
});

test("when only so many may run, owners take turns", () => {
  const { add, finish, started } = createQueue({ maxRunning: 1 });
  for (const name of ["a1", "a2", "a3", "b1", "b2"]) add(name);
  for (let i = 0; i < 4; i++) finish(started.at(-1)!);
  expect(started).toEqual(["a1", "a2", "b1", "a3", "b2"]);
});

test("a full queue refuses the owner who filled it, and not the others", () => {
  const { add } = createQueue({ maxPending: 10 });
  for (let i = 0; i < 10; i++) add(`a${i}`);
  expect(() => add("a10")).toThrow(expect.objectContaining({ reason: "OVERLOADED" }));
  for (const name of ["b1", "b2", "b3"]) expect(() => add(name)).not.toThrow();
});

test("a long line of tasks that finish as they start does not overflow the stack", () => {
  const { add, finish } = createQueue();
  let finished = 0;
  add("a", { cost: 2 });
  for (let i = 0; i < 20_000; i++) add(`a${i}`, { start: () => (finished++, finish(`a${i}`)) });
  finish("a");
  expect(finished).toBe(20_000);
});
