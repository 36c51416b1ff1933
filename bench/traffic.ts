import { setTimeout as sleep } from "node:timers/promises";
import { cpuSpentOn, type Spent } from "./cpu.js";
import { Latencies } from "./latencies.js";
import { signInAll } from "./sign-in.js";
import type { Target } from "./target.js";
import { User, type Part } from "./user.js";

/** How long to go on listening after the last message, for a late duplicate. */
const LINGER_MS = 300;
const POLL_MS = 50;

export interface Timing {
  warmUpSeconds: number;
  seconds: number;
  /** What has not arrived when nothing at all has moved for this long is lost. */
  stallSeconds: number;
  /** Told the rate of deliveries about once a second. */
  onProgress?: (phase: string, perSecond: number) => void;
}

export interface Measurement extends Spent {
  /** What `perSecond` and `cpuUs` count. */
  unit: string;
  p50Ms?: number;
  p99Ms?: number;
  /** All messages of the run, each checked. */
  sent?: number;
  /** How many deliveries came before their turn, from a server that promises no order. */
  reordered?: number;
  /** The memory that each connection added. */
  kibEach?: number;
}

/** One run of messages among users, which fails on any loss, duplicate, disorder or mismatch with the store. */
export class Traffic {
  readonly users: User[];
  sending = true;
  sendLimit = Infinity;
  delivered = 0;
  reordered = 0;
  /** Present during the measured time only. */
  latencies: Latencies | undefined = undefined;
  private problem?: string;

  constructor(
    readonly target: Pick<Target, "connect" | "processes" | "countStored" | "mayReorder" | "sendsNoOwnCopy">,
    parts: Part[],
  ) {
    this.users = parts.map((part, id) => new User(id, part, this));
  }

  fail(problem: string): void {
    this.problem ??= problem;
    this.sending = false;
  }

  /** Measures users who pace themselves, after `prepare`. */
  run(unit: string, timing: Timing, prepare?: () => Promise<void>): Promise<Measurement> {
    return this.check(timing, async () => {
      await prepare?.();
      for (const user of this.users) if (user.part.sendsOn) user.send();
      return this.measure(unit, timing);
    });
  }

  /** Signs everyone in, runs `work`, and then accounts for every message that it sent. */
  async check(timing: Timing, work: () => Promise<Measurement>): Promise<Measurement> {
    try {
      await this.signIn();
      const storedBefore = await this.target.countStored?.();
      const measured = await work();
      this.sending = false;
      await this.drain(timing);
      const [storedAfter] = await Promise.all([this.target.countStored?.(), this.pass(LINGER_MS)]);
      const sent = this.users.reduce((sum, user) => sum + user.sent, 0);
      const stored = storedBefore === undefined ? sent : storedAfter! - storedBefore;
      if (stored !== sent) throw new Error(`${sent} messages were sent, but ${stored} are stored.`);
      return { ...measured, sent, reordered: this.reordered };
    } finally {
      this.close();
    }
  }

  /** Has every user send that many, untimed, and waits until they have all arrived. */
  async sendEach(messages: number, timing: Timing): Promise<void> {
    this.sendLimit = messages;
    for (const user of this.users) user.send();
    while (this.users.some((user) => user.sent < messages)) await this.pass(POLL_MS);
    await this.drain(timing);
    this.sendLimit = Infinity;
  }

  close(): void {
    this.sending = false;
    for (const user of this.users) user.client?.close();
  }

  signIn(): Promise<void> {
    return signInAll(this.users.length, async (id) => {
      const user = this.users[id]!;
      user.client = await this.target.connect(id, user.part.address, user);
    });
  }

  /** Lets the warm-up pass, and then measures what arrives. */
  async measure(unit: string, timing: Timing): Promise<Measurement> {
    await this.passReporting("warming up", timing.warmUpSeconds, timing);
    const latencies = new Latencies();
    this.latencies = latencies;
    const figures = await cpuSpentOn(async () => {
      await this.passReporting("measuring", timing.seconds, timing);
      this.latencies = undefined;
      return latencies.count;
    }, this.target.processes);
    if (latencies.count === 0) throw new Error("Nothing arrived in the measured time.");
    return { unit, ...figures, p50Ms: latencies.percentileMs(50), p99Ms: latencies.percentileMs(99) };
  }

  private async passReporting(phase: string, seconds: number, { onProgress }: Timing): Promise<void> {
    for (let left = seconds; left > 0; left--) {
      const before = this.delivered;
      const startedAt = performance.now();
      await this.pass(Math.min(left, 1) * 1000);
      onProgress?.(phase, ((this.delivered - before) * 1000) / (performance.now() - startedAt));
    }
  }

  /** Waits until all that was sent is acknowledged and has arrived. */
  async drain({ stallSeconds }: Timing): Promise<void> {
    let least = Infinity;
    let movedAt = 0;
    while (least > 0) {
      await this.pass(POLL_MS);
      const awaited = this.users.reduce((sum, user) => sum + Math.abs(user.awaited), 0);
      if (awaited < least) {
        least = awaited;
        movedAt = performance.now();
      }
      if (performance.now() - movedAt > stallSeconds * 1000)
        throw new Error(`${awaited} messages or acknowledgements were lost.`);
    }
  }

  /** Lets time pass, unless a check fails. */
  async pass(ms: number): Promise<void> {
    for (const end = performance.now() + ms; performance.now() < end;) {
      await sleep(Math.min(POLL_MS, end - performance.now()));
      if (this.problem) throw new Error(this.problem);
    }
  }
}
