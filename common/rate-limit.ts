import { setTimeout as sleep } from "node:timers/promises";
import { Refusal } from "./errors.js";

const BURST_MS = 10_000;
/** A user's budgets of work hold this many units for each call that `TIDINGS_RATE_LIMIT` allows. */
const WORK_PER_CALL = 4;
/** Reading or writing this much costs one unit of work. */
export const BYTES_PER_WORK_UNIT = 8192;
/** A user who ignores refusals gets this many quick ones for each call that the limit allows. */
const QUICK_REFUSALS_PER_CALL = 4;
/** How long their further refusals are held. A client that waits for its answers is then slowed by the waiting. */
export const SLOW_REFUSAL_MS = 1000;

/** A token bucket for each user. A bucket is stored as a single number: the time at which it will be full again. */
export class RateLimit {
  // Two generations, so that users whose buckets have refilled are forgotten without a scan.
  private current = new Map<string, number>();
  private previous = new Map<string, number>();
  private rotatesAt = 0;

  /** With a rate of 0 it allows everything. `limit` describes it in a refusal. */
  constructor(
    private readonly perSecond: number,
    private readonly limit: string,
  ) {}

  /** Spends `cost`, or refuses if the bucket holds less. */
  take(user: string, cost = 1): void {
    if (this.perSecond === 0) return;
    const now = performance.now();
    const emptyMs = this.emptyMs(user, now) + Math.min(BURST_MS, (1000 * cost) / this.perSecond);
    this.refusePast(emptyMs);
    this.store(user, now, emptyMs);
  }

  /** Spends `cost` for work that is done already. The bucket may go into debt, by at most its own size. */
  charge(user: string, cost: number): void {
    if (this.perSecond === 0) return;
    const now = performance.now();
    this.store(user, now, Math.min(2 * BURST_MS, this.emptyMs(user, now) + (1000 * cost) / this.perSecond));
  }

  requireNoDebt(user: string): void {
    this.refusePast(this.spent(user) * BURST_MS);
  }

  /** The share of the bucket that is spent. Above 1, it is in debt. */
  spent(user: string): number {
    // Most users have spent nothing, and are spared a look at the clock.
    const isKnown = this.current.has(user) || this.previous.has(user);
    return isKnown ? this.emptyMs(user, performance.now()) / BURST_MS : 0;
  }

  /** How long the bucket needs to be full again. */
  private emptyMs(user: string, now: number): number {
    const fullAt = this.current.get(user) ?? this.previous.get(user) ?? 0;
    return Math.max(0, fullAt - now);
  }

  private refusePast(emptyMs: number): void {
    const waitMs = Math.round(emptyMs - BURST_MS);
    if (waitMs <= 0) return;
    const message = `This user is past ${this.limit} (TIDINGS_RATE_LIMIT). Try again after retryAfterMs.`;
    throw new Refusal("RATE_LIMITED", message, waitMs);
  }

  private store(user: string, now: number, emptyMs: number): void {
    if (now > this.rotatesAt) {
      this.previous = this.current;
      this.current = new Map();
      this.rotatesAt = now + 2 * BURST_MS;
    }
    this.current.set(user, now + emptyMs);
  }
}

// Every limit on a user follows from the one setting. docs/guide/limits.md describes them.

export const callLimit = (rateLimit: number) => new RateLimit(rateLimit, `${rateLimit} calls a second`);

/** `work` names what the budget is for, such as "reads". A unit is about the work of one send. */
export const workBudget = (rateLimit: number, work: string) =>
  new RateLimit(rateLimit * WORK_PER_CALL, `their budget for ${work}`);

/** Counts what a user sends in vain. In debt, they get their refusals slowly. */
export const refusalBudget = (rateLimit: number) =>
  new RateLimit(rateLimit * QUICK_REFUSALS_PER_CALL, "their budget for refused calls");

/** Counts a refusal in such a budget, and resolves when it may be sent. */
export async function delayRefusal(refusals: RateLimit, user: string, cost = 1): Promise<void> {
  refusals.charge(user, cost);
  if (refusals.spent(user) > 1) await sleep(SLOW_REFUSAL_MS);
}
