import { setTimeout as sleep } from "node:timers/promises";
import { cpuUs } from "./cpu.js";
import { Latencies } from "./latencies.js";
import { numberAt, senderAt, timeAt } from "./stamp.js";
import type { Address, Client, Listener, Target } from "./target.js";

const LOGINS_AT_ONCE = 100;
/** How long to go on listening after the last message, for a late duplicate. */
const LINGER_MS = 300;
const POLL_MS = 50;

export interface Timing {
  warmUpSeconds: number;
  seconds: number;
  /** What has not arrived when nothing at all has moved for this long is lost. */
  stallSeconds: number;
}

/** Where a user writes, whom they hear, and what makes them send again. */
export interface Part {
  address: Address;
  /** They must get every message of the users from `firstHeard` to `lastHeard`, and no other. */
  firstHeard: number;
  lastHeard: number;
  sendsOn?: "acknowledgement" | "own copy";
}

export interface Measurement {
  /** What `perSecond` and `cpuUs` count. */
  unit: string;
  perSecond: number;
  p50Ms: number;
  p99Ms: number;
  /** For one unit, by process. */
  cpuUs: Record<string, number>;
  /** Near 1, the driver is the limit and the rate only a lower bound. */
  driverCores: number;
  /** All messages of the run, each checked. */
  sent: number;
}

/** Checks each arrival against the one number that may come next from its sender. */
export class User implements Listener {
  client?: Client;
  sent = 0;
  acknowledgements = 0;
  private readonly heard: Int32Array;
  private readonly firstHeard: number;
  /** The sender whose message makes this user send again, or -1. */
  private readonly pacer: number;

  constructor(
    readonly id: number,
    readonly part: Part,
    private readonly traffic: Traffic,
  ) {
    this.heard = new Int32Array(part.lastHeard - part.firstHeard + 1);
    this.firstHeard = part.firstHeard;
    this.pacer = part.sendsOn === "own copy" ? id : -1;
  }

  send(): void {
    if (this.traffic.sending) this.client!.send(this.sent++);
  }

  acknowledged(): void {
    if (++this.acknowledgements > this.sent) this.failed("got more acknowledgements than it sent messages");
    if (this.part.sendsOn === "acknowledgement") this.send();
  }

  received(bytes: Uint8Array, at: number, now: number): void {
    const sender = senderAt(bytes, at);
    const number = numberAt(bytes, at);
    const due = this.heard[sender - this.firstHeard];
    if (number !== due) {
      const fault = due === undefined ? "not meant for it" : number < due ? "a duplicate" : `though ${due} was next`;
      this.failed(`got message ${number} of user ${sender}, ${fault}`);
      return;
    }
    this.heard[sender - this.firstHeard] = number + 1;
    this.traffic.latencies?.record(now - timeAt(bytes, at));
    if (sender === this.pacer) this.send();
  }

  failed(problem: string): void {
    this.traffic.fail(`User ${this.id} ${problem}.`);
  }

  /** How many acknowledgements and messages have yet to reach this user. */
  get awaited(): number {
    const { users } = this.traffic;
    const messages = this.heard.reduce((sum, count, index) => sum + users[this.firstHeard + index]!.sent - count, 0);
    return messages + this.sent - this.acknowledgements;
  }
}

/** One run of messages among users, which fails on any loss, duplicate, disorder or mismatch with the store. */
export class Traffic {
  readonly users: User[];
  sending = true;
  /** Present during the measured time only. */
  latencies: Latencies | undefined = undefined;
  private problem?: string;

  constructor(
    private readonly target: Target,
    parts: Part[],
  ) {
    this.users = parts.map((part, id) => new User(id, part, this));
  }

  fail(problem: string): void {
    this.problem ??= problem;
    this.sending = false;
  }

  /** Signs everyone in and calls `begin`, after those who pace themselves have sent their first message. */
  async run(unit: string, timing: Timing, begin?: () => void): Promise<Measurement> {
    try {
      await this.signIn();
      const storedBefore = await this.target.countStored();
      for (const user of this.users) if (user.part.sendsOn) user.send();
      begin?.();
      await this.pass(timing.warmUpSeconds * 1000);
      const figures = await this.measure(timing.seconds);
      this.sending = false;
      await this.drain(timing.stallSeconds * 1000);
      const sent = this.users.reduce((sum, user) => sum + user.sent, 0);
      const stored = (await this.target.countStored()) - storedBefore;
      if (stored !== sent) throw new Error(`${sent} messages were sent, but ${stored} are stored.`);
      return { unit, ...figures, sent };
    } finally {
      this.sending = false;
      for (const user of this.users) user.client?.close();
    }
  }

  private async signIn(): Promise<void> {
    const waiting = this.users.values();
    const signInNext = async () => {
      for (const user of waiting) user.client = await this.target.connect(user.id, user.part.address, user);
    };
    await Promise.all(Array.from({ length: LOGINS_AT_ONCE }, signInNext));
  }

  private async measure(seconds: number) {
    const { processes } = this.target;
    const latencies = (this.latencies = new Latencies());
    const [startedAt, driverBefore] = [performance.now(), process.cpuUsage()];
    const before = processes.map(({ pid }) => cpuUs(pid));
    await this.pass(seconds * 1000);
    this.latencies = undefined;
    const [elapsedMs, driver] = [performance.now() - startedAt, process.cpuUsage(driverBefore)];
    if (latencies.count === 0) throw new Error("Nothing arrived in the measured time.");
    const spent = processes.map(
      ({ name, pid }, index) => [name, (cpuUs(pid) - before[index]!) / latencies.count] as const,
    );
    return {
      perSecond: (latencies.count * 1000) / elapsedMs,
      p50Ms: latencies.percentileMs(50),
      p99Ms: latencies.percentileMs(99),
      cpuUs: Object.fromEntries(spent),
      driverCores: (driver.user + driver.system) / 1000 / elapsedMs,
    };
  }

  private async drain(stallMs: number): Promise<void> {
    for (let least = Infinity, movedAt = 0; least > 0;) {
      await this.pass(POLL_MS);
      const awaited = this.users.reduce((sum, user) => sum + Math.abs(user.awaited), 0);
      if (awaited < least) [least, movedAt] = [awaited, performance.now()];
      if (performance.now() - movedAt > stallMs) throw new Error(`${awaited} messages or acknowledgements were lost.`);
    }
    await this.pass(LINGER_MS);
  }

  /** Lets time pass, unless a check fails. */
  private async pass(ms: number): Promise<void> {
    for (const end = performance.now() + ms; performance.now() < end;) {
      await sleep(Math.min(POLL_MS, end - performance.now()));
      if (this.problem) throw new Error(this.problem);
    }
  }
}
