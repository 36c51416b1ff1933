import { Refusal } from "../../common/errors.js";
import type { Qualified } from "../../common/ids.js";
import {
  BYTES_PER_WORK_UNIT,
  callLimit,
  delayRefusal,
  refusalBudget,
  SLOW_REFUSAL_MS,
  workBudget,
  type RateLimit,
} from "../../common/rate-limit.js";
import type { Session } from "../sessions/session.js";
import type { ConnectSettings } from "../settings.js";

/** What the methods that connect answers itself cost, in the units of logic/api/costs.ts. */
export const SESSION_COSTS = {
  hello: 4,
  renewToken: 4,
  ping: 1,
  /** Each conversation may become a row for logic to write. */
  ack: (conversations: number) => 1 + conversations / 4,
};

/** Reading this much of a frame costs about as much as a refusal. */
const BYTES_PER_REFUSAL = 1024;
/** Several times what one connection may have unanswered by default. */
const MAX_HELD_COST = 4000;
/** Frames that were taken in and never read cost a unit of work for each of these. */
const DROPPED_BYTES_PER_UNIT = 2048;

/** The limits on what each user may ask of this node, over all their connections. */
export class UserLimits {
  /** Calls that go to logic, which has its own budgets for their work. */
  readonly calls: RateLimit;
  /** The session's own methods. They are counted apart, so that a user past their limit can still acknowledge. */
  private readonly sessionCalls: RateLimit;
  private readonly refusals: RateLimit;
  /** The cost of the refusals that are being held, for each user who has some. */
  private readonly held = new Map<Qualified, number>();

  constructor({ rateLimit }: Pick<ConnectSettings, "rateLimit">) {
    this.calls = callLimit(rateLimit);
    this.sessionCalls = workBudget(rateLimit, "hello, renewToken, ping and ack");
    this.refusals = refusalBudget(rateLimit);
  }

  takeSessionCall(user: Qualified, cost: number, bytes: number): void {
    this.sessionCalls.take(user, cost + bytes / BYTES_PER_WORK_UNIT);
  }

  /**
   * Sends a refusal of `bytes` of input: at once, or slowly for a user who ignores refusals. A socket cannot be paused,
   * so one that goes on sending even then is closed.
   */
  refuse(session: Session, user: Qualified | undefined, bytes: number, send: () => void): void {
    if (!user) return send();
    const cost = 1 + Math.floor(bytes / BYTES_PER_REFUSAL);
    const isIgnoring = this.refusals.spent(user) > 1;
    this.refusals.charge(user, cost);
    if (!isIgnoring) return send();

    if (this.isFlooding(user)) return session.close("RATE_LIMITED");
    this.held.set(user, (this.held.get(user) ?? 0) + cost);
    setTimeout(() => {
      const left = this.held.get(user)! - cost;
      if (left > 0) this.held.set(user, left);
      else this.held.delete(user);
      send();
    }, SLOW_REFUSAL_MS);
  }

  /** For input that has had its answer already, such as a frame that is not JSON. */
  countUnreadable(session: Session, user: Qualified, bytes: number): void {
    this.refuse(session, user, bytes, () => undefined);
  }

  /** For the frames that a closed connection left waiting. A user who does that in a loop must wait to sign in. */
  countDropped(user: Qualified, bytes: number): void {
    this.sessionCalls.charge(user, bytes / DROPPED_BYTES_PER_UNIT);
  }

  /** Refuses a user who signs in too often, or who is still flooding. */
  async admitLogin(user: Qualified): Promise<void> {
    try {
      if (this.isFlooding(user)) throw new Refusal("RATE_LIMITED", undefined, SLOW_REFUSAL_MS);
      this.sessionCalls.take(user, SESSION_COSTS.hello);
    } catch (refusal) {
      // A login costs several refusals' worth before it is known whose it is.
      await delayRefusal(this.refusals, user, SESSION_COSTS.hello);
      throw refusal;
    }
  }

  private isFlooding(user: Qualified): boolean {
    return (this.held.get(user) ?? 0) > MAX_HELD_COST;
  }
}
