// Decides when each call may run, and charges its caller for it. docs/contributing/design.md has the reasons.
import { Refusal } from "../../common/errors.js";
import { workBudget, type RateLimit } from "../../common/rate-limit.js";
import type { App, Apps } from "../auth/apps.js";
import type { Caller } from "../auth/caller.js";
import type { LogicSettings } from "../core/settings.js";
import { SHARED, USER_WINDOWS } from "./costs.js";
import { FairQueue, type Task } from "./fair-queue.js";
import type { BudgetedHandler } from "./handler.js";

type Budget = BudgetedHandler["budget"];

/** The cost that a backend may have running. It is a whole commit, so that its batches stay fast. */
const BACKEND_WINDOWS = { read: 256, write: 2000 };
/** As many reads as the database has connections for. Beside those, more of one user's would only wait ahead of others. */
const CROWDED_AT = { read: 8, write: Infinity };
/** A call of this cost takes the event loop or the database for long enough that others feel it. */
const HEAVY_COST = 32;
const HEAVY_WINDOWS = { read: 32, write: 32 };
/** An estimate can be far too low, so every call counts as heavy once its user has spent this share of the budget. */
const HEAVY_USER_SPENT = { read: 0.2, write: 0.05 };
/** With several apps, none may have more than two commits' worth of writes ahead of another's. */
const MAX_RUNNING_WRITES_PER_APP = 4000;
/** A whole burst of messages of the largest default size. */
const MAX_WAITING_BYTES_PER_USER = 16 << 20;
const WAITING_RETRY_MS = 1000;
/** Past this, a call could outlive its deadline, and run after its caller has given up. */
const MAX_WAIT_MS = 10_000;

/** One app's queue and its users' budgets, for reads or for writes. */
interface Gate {
  queue: FairQueue;
  budgets: RateLimit;
}

/** A call, from when it is admitted until it has been charged. */
export class Ticket implements Task {
  readonly owner: string;
  readonly window: number;
  readonly crowdedAt: number;
  readonly bytes: number;
  /** When it began to wait, if it had to. */
  waitingSince: number | undefined = undefined;
  hasStarted = false;

  constructor(
    private readonly gate: Gate,
    private readonly caller: Caller,
    private readonly budget: Budget,
    readonly cost: number,
    private readonly run: (ticket: Ticket) => void,
  ) {
    // All that a backend does is one flow, also when it acts as users.
    this.owner = caller.viaApiKey ? "" : caller.userId;
    this.bytes = caller.requestBytes;
    this.window = (caller.viaApiKey ? BACKEND_WINDOWS : USER_WINDOWS)[budget];
    this.crowdedAt = caller.viaApiKey ? Infinity : CROWDED_AT[budget];
  }

  isHeavy(likelyCost: number): boolean {
    // While a backend's call waited for its turn, all its sends would wait behind it. Its own window bounds it instead.
    if (this.caller.viaApiKey) return false;
    return likelyCost > HEAVY_COST || this.gate.budgets.spent(this.owner) > HEAVY_USER_SPENT[this.budget];
  }

  start(): void {
    this.hasStarted = true;
    this.caller.ticket = this;
    this.run(this);
  }

  async nextTurn(cost = this.cost): Promise<void> {
    if (!this.caller.viaApiKey) await this.gate.queue.pause(this, cost);
  }

  /** For a call that has turned out heavy, and has work left. */
  async becomeHeavy(cost: number): Promise<void> {
    if (!this.gate.queue.isInHeavyWindow(this)) await this.nextTurn(cost);
  }

  /** Refuses a call that has waited in vain, since the calls before it took too long or spent the budget. */
  requireStillAllowed(): void {
    if (this.waitingSince === undefined) return;
    if (performance.now() - this.waitingSince > MAX_WAIT_MS) throw new Refusal("OVERLOADED");
    if (!this.caller.viaApiKey) this.gate.budgets.requireNoDebt(this.owner);
  }

  /** Charges the call, and lets the next one run. Its first unit is counted already, by the limit on calls. */
  finish(cost: number): void {
    const total = cost + this.caller.extraCost;
    const extra = Math.floor(total) - SHARED;
    if (extra > 0 && !this.caller.viaApiKey) this.gate.budgets.charge(this.owner, extra);
    this.gate.queue.finish(this, total);
  }
}

type AdmissionSettings = Pick<LogicSettings, "rateLimit" | "maxPendingReads" | "maxPendingWrites">;

export class Admission {
  private readonly gates = new Map<App, Record<Budget, Gate>>();

  constructor(
    apps: Apps,
    private readonly settings: AdmissionSettings,
  ) {
    const { rateLimit, maxPendingReads, maxPendingWrites } = settings;
    const gateFor = (budget: Budget, maxRunning: number, maxPending: number): Gate => ({
      queue: new FairQueue({ heavyWindow: HEAVY_WINDOWS[budget], maxRunning, maxPending }),
      budgets: workBudget(rateLimit, `${budget}s`),
    });
    const maxRunningWrites = apps.all.length > 1 ? MAX_RUNNING_WRITES_PER_APP : Infinity;
    for (const app of apps.all) {
      this.gates.set(app, {
        read: gateFor("read", maxPendingReads, maxPendingReads),
        write: gateFor("write", maxRunningWrites, maxPendingWrites),
      });
    }
  }

  /** Calls `run` when it is the call's turn, which is usually at once. Or refuses it. */
  admit(caller: Caller, budget: Budget, estimate: number, run: (ticket: Ticket) => void): void {
    const gate = this.gates.get(caller.app)![budget];
    if (!caller.viaApiKey && this.settings.rateLimit > 0) requireWithinBudget(gate, caller.userId);
    const ticket = new Ticket(gate, caller, budget, estimate, run);
    gate.queue.add(ticket);
    if (!ticket.hasStarted) ticket.waitingSince = performance.now();
  }
}

function requireWithinBudget({ budgets, queue }: Gate, userId: string): void {
  budgets.requireNoDebt(userId);
  if (queue.waitingBytesOf(userId) <= MAX_WAITING_BYTES_PER_USER) return;
  throw new Refusal("RATE_LIMITED", "This user has too much waiting. Try again after retryAfterMs.", WAITING_RETRY_MS);
}
