import { afterIdle } from "../../common/async/idle.js";
import { Refusal } from "../../common/errors.js";

/** A call that takes turns with others. */
export interface Task {
  /** Whose it is. One owner's tasks start in the order added. */
  readonly owner: string;
  /** How much cost its owner may have running at once. A task that costs more runs alone. */
  readonly window: number;
  /** Its owner has that window only while other owners have fewer tasks running than this, and else runs one task. */
  readonly crowdedAt: number;
  readonly cost: number;
  readonly bytes: number;
  /** Whether it must also fit in the heavy window, which all owners share. It is asked when the task could start. */
  isHeavy(likelyCost: number): boolean;
  /** Called once. The task must then be passed to `finish`. */
  start(): void;
}

export interface FairQueueLimits {
  /** How much cost the heavy tasks of all owners may have running at once. One that costs more runs alone. */
  heavyWindow: number;
  maxRunning: number;
  /** Past this many tasks, running or waiting, an owner with more than an equal share is refused. */
  maxPending: number;
}

/** A heavy task keeps its place until the node has been idle for a while, so that light ones find it idle between. */
const IDLE_PER_MS_RUN = 1.5;
/** Other processes do some of a task's work, and only its cost tells how much. */
const IDLE_MS_PER_UNIT = 0.05;
const MAX_IDLE_MS = 40;
/** A task that is heavy although its estimate is low probably costs more than that. */
const MIN_HEAVY_COST = 4;

/** How much of the heavy window a task of this cost takes. */
const shareOf = (cost: number) => Math.max(MIN_HEAVY_COST, Math.ceil(cost));

/** A task between two of its steps. It keeps its part of its owner's window. */
interface Paused {
  task: Task;
  share: number;
  resume(): void;
}

/** One owner's tasks. */
class Flow {
  readonly waiting: Task[] = [];
  waitingBytes = 0;
  running = 0;
  runningCost = 0;
  /** What its last task turned out to cost. */
  lastCost = 0;
  isAdvancing = false;

  get pending(): number {
    return this.running + this.waiting.length;
  }

  /** An estimate can be far too low, and calls that come together tend to be alike. */
  likelyCostOf(task: Task): number {
    return Math.max(task.cost, this.lastCost);
  }

  heavyCostOf(task: Task): number {
    return shareOf(this.likelyCostOf(task));
  }
}

/**
 * Lets each owner run only a small window of work, and keeps the rest waiting in that owner's own line. So no queue
 * further on (a write lane, the database's pool) ever holds much of one owner's work ahead of another's.
 */
export class FairQueue {
  private readonly flows = new Map<string, Flow>();
  /** Flows that wait for the heavy window, and for room to run. Each starts one task, and goes to the back. */
  private readonly heavyLine = new Set<Flow | Paused>();
  private readonly roomLine = new Set<Flow>();
  private pending = 0;
  private running = 0;
  /** When each running heavy task started, and how much of the heavy window it has. */
  private readonly heavyTasks = new Map<Task, { startedAt: number; share: number }>();
  /** The cost of the heavy tasks that are running or resting. */
  private heavyCost = 0;

  constructor(private readonly limits: FairQueueLimits) {}

  /** Starts the task now or later. Refuses it if the queue is full. */
  add(task: Task): void {
    const known = this.flows.get(task.owner);
    const flow = known ?? new Flow();
    const canStart = flow.waiting.length === 0 && this.fitsWindow(flow, task) && !this.lineFor(flow, task);
    if (!canStart && this.isFull(flow)) throw new Refusal("OVERLOADED");
    if (!known) this.flows.set(task.owner, flow);
    this.pending++;
    if (canStart) return this.start(flow, task);
    flow.waiting.push(task);
    flow.waitingBytes += task.bytes;
    this.advance(flow);
  }

  /** Sends a running task to the back of the heavy line, and resolves at its turn. `cost` is the next step's. */
  pause(task: Task, cost = task.cost): Promise<void> {
    return new Promise((resume) => {
      this.running--;
      this.restIfHeavy(task, 0);
      this.heavyLine.add({ task, share: shareOf(cost), resume });
      this.serveLines();
    });
  }

  isInHeavyWindow(task: Task): boolean {
    return this.heavyTasks.has(task);
  }

  finish(task: Task, cost = task.cost): void {
    const flow = this.flows.get(task.owner)!;
    flow.lastCost = cost;
    this.pending--;
    this.running--;
    flow.running--;
    flow.runningCost -= task.cost;
    if (flow.pending === 0) this.flows.delete(task.owner);
    if (this.heavyTasks.size > 0) this.restIfHeavy(task, cost);

    // Those who were waiting go before this owner's next task.
    this.serveLines();
    this.advance(flow);
  }

  waitingBytesOf(owner: string): number {
    return this.flows.get(owner)?.waitingBytes ?? 0;
  }

  private enterHeavyWindow(task: Task, share: number): void {
    this.heavyTasks.set(task, { startedAt: performance.now(), share });
    this.heavyCost += share;
  }

  private restIfHeavy(task: Task, cost: number): void {
    const place = this.heavyTasks.get(task);
    if (!place) return;
    this.heavyTasks.delete(task);
    const idleMs = IDLE_PER_MS_RUN * (performance.now() - place.startedAt) + IDLE_MS_PER_UNIT * cost;
    afterIdle(Math.min(idleMs, MAX_IDLE_MS), () => {
      this.heavyCost -= place.share;
      this.serveLines();
    });
  }

  /** Says whether the first in the heavy line has had its turn. */
  private serveHeavyLine(): boolean {
    const [first] = this.heavyLine;
    if (first instanceof Flow) {
      const task = first.waiting[0];
      const isNext = task !== undefined && this.fitsWindow(first, task);
      if (isNext && !this.fitsHeavyWindow(first.heavyCostOf(task))) return false;
      this.heavyLine.delete(first);
      if (isNext) this.startNext(first);
      this.advance(first);
      return true;
    }
    if (!first || !this.fitsHeavyWindow(first.share)) return false;
    this.heavyLine.delete(first);
    this.running++;
    this.enterHeavyWindow(first.task, first.share);
    first.resume();
    return true;
  }

  private serveLines(): void {
    while (this.heavyLine.size > 0 && this.hasRoom) if (!this.serveHeavyLine()) break;
    while (this.roomLine.size > 0 && this.hasRoom) {
      const [flow] = this.roomLine;
      this.roomLine.delete(flow!);
      this.advance(flow!);
    }
  }

  private fitsWindow(flow: Flow, task: Task): boolean {
    if (flow.running === 0) return true;
    return flow.runningCost + task.cost <= task.window && this.running - flow.running < task.crowdedAt;
  }

  private fitsHeavyWindow(share: number): boolean {
    return this.heavyCost === 0 || this.heavyCost + share <= this.limits.heavyWindow;
  }

  private get hasRoom(): boolean {
    return this.running < this.limits.maxRunning;
  }

  private isFull(flow: Flow): boolean {
    const { maxPending } = this.limits;
    if (this.pending < maxPending) return false;
    return this.pending >= 2 * maxPending || flow.pending >= maxPending / this.flows.size;
  }

  /** The line in which the task must wait, if a shared limit is reached. */
  private lineFor(flow: Flow, task: Task): Set<Flow | Paused> | undefined {
    if (task.isHeavy(flow.likelyCostOf(task))) {
      if (this.heavyLine.size > 0 || !this.fitsHeavyWindow(flow.heavyCostOf(task))) return this.heavyLine;
    }
    return this.hasRoom ? undefined : this.roomLine;
  }

  private advance(flow: Flow): void {
    // A task may finish within its own start. This keeps a long line of those from overflowing the stack.
    if (flow.isAdvancing) return;
    flow.isAdvancing = true;
    while (flow.waiting.length > 0 && this.fitsWindow(flow, flow.waiting[0]!)) {
      const line = this.lineFor(flow, flow.waiting[0]!);
      if (line) {
        line.add(flow);
        break;
      }
      this.startNext(flow);
    }
    flow.isAdvancing = false;
  }

  private startNext(flow: Flow): void {
    const task = flow.waiting.shift()!;
    flow.waitingBytes -= task.bytes;
    this.start(flow, task);
  }

  private start(flow: Flow, task: Task): void {
    this.running++;
    if (task.isHeavy(flow.likelyCostOf(task))) this.enterHeavyWindow(task, flow.heavyCostOf(task));
    flow.running++;
    flow.runningCost += task.cost;
    task.start();
  }
}
