import { Counter, type Registry } from "prom-client";
import { TickBatcher } from "../../common/async/tick-batcher.js";
import type { Accept } from "../../common/cluster/links.js";
import { methodOf, METHODS, unknownMethod, type Method } from "../../common/codec/methods.js";
import { encode, NO_BYTES } from "../../common/codec/protobuf.js";
import { Refusal, toFailure } from "../../common/errors.js";
import type { Logger } from "../../common/logger.js";
import { BYTES_PER_WORK_UNIT } from "../../common/rate-limit.js";
import {
  Effect,
  type Answer,
  type AnswerBatch,
  type CallBatch,
  type ForwardedCall,
} from "../../proto/gen/tidings/internal/v1/tiers.js";
import type { Apps } from "../auth/apps.js";
import { Caller } from "../auth/caller.js";
import type { RefusalListener } from "../auth/refused-call.js";
import type { Admission, Ticket } from "./admission.js";
import type { BudgetedHandler, Handler } from "./handler.js";

/** About a whole page, which some reads find too large only after loading it. */
const MAX_TOO_LARGE_COST = 128;
/** Turning this much into JSON and writing it takes a millisecond or two. */
const LARGE_RESULT_BYTES = 128 << 10;

type SendAnswer = (answer: Answer) => void;

interface Entry {
  method: Method;
  handler: Handler;
  calls: number;
}

/** The one table through which every transport's calls come in. It knows no feature. */
export class MethodTable {
  /**
   * It opens once the database can be used, and closes at the end of a stop. Calls that come or break after that get no
   * answer, so their node makes them again elsewhere.
   */
  phase: "starting" | "open" | "closed" = "starting";
  /** Calls that have come and not been answered. */
  running = 0;
  private readonly entries = new Map<string, Entry>();
  readonly refusals: Counter;

  constructor(
    private readonly apps: Apps,
    private readonly admission: Admission,
    private readonly onRefusal: RefusalListener,
    metrics: Registry,
    private readonly log: Logger,
  ) {
    const { entries } = this;
    const registers = [metrics];
    this.refusals = new Counter({
      name: "tidings_logic_refusals_total",
      help: "Refused calls, by reason.",
      labelNames: ["reason"],
      registers,
    });
    new Counter({
      name: "tidings_logic_calls_total",
      help: "Calls, by method.",
      labelNames: ["method"],
      registers,
      // Counted in plain numbers, since a labelled counter costs more than a send.
      collect() {
        this.reset();
        for (const [method, { calls }] of entries) if (calls > 0) this.inc({ method }, calls);
      },
    });
  }

  add(handlers: Handler[]): void {
    for (const handler of handlers)
      for (const key of handler.methods) this.entries.set(key, { method: methodOf(key), handler, calls: 0 });
  }

  readonly accept: Accept<CallBatch, AnswerBatch> = (send) => {
    const outgoing = new TickBatcher<Answer>((answers) => send({ answers }));
    const answer = (each: Answer) => outgoing.add(each, each.result.length);
    return ({ calls }) => {
      if (this.phase !== "closed") for (const call of calls) this.receive(call, answer);
    };
  };

  private receive(call: ForwardedCall, answer: SendAnswer): void {
    this.running++;
    try {
      if (this.phase === "starting") throw new Refusal("UNAVAILABLE");
      const entry = this.entries.get(call.method);
      if (!entry) throw unknownMethod(call.method);
      const { method, handler } = entry;
      entry.calls++;
      const request = method.requestFromBytes(call.params);
      if (handler.budget === "internal") {
        void this.runUnbudgeted(call, method, () => handler.handle(request, call), answer);
        return;
      }
      const caller = this.callerOf(call, method);
      if (handler.budget === "relay") {
        void this.runUnbudgeted(call, method, () => handler.handle(request, caller), answer);
        return;
      }
      const estimate = handler.costOf(request) + call.params.length / BYTES_PER_WORK_UNIT;
      const run = (ticket: Ticket) => void this.runBudgeted(ticket, method, handler, request, caller, answer);
      this.admission.admit(caller, handler.budget, estimate, run);
    } catch (error) {
      const { app, userId, deviceId } = call;
      const method = METHODS.get(call.method);
      if (method?.service === "chat") this.onRefusal({ app, userId, deviceId, method: method.name, error });
      this.fail(call.tag, error, answer);
    }
  }

  private async runBudgeted(
    ticket: Ticket,
    method: Method,
    handler: BudgetedHandler,
    request: object,
    caller: Caller,
    answer: SendAnswer,
  ): Promise<void> {
    const { tag } = caller;
    let cost = 0;
    try {
      ticket.requireStillAllowed();
      cost = ticket.cost;
      const outcome = await handler.handle(request, caller);
      const result = encode(method.result, outcome);
      cost = handler.costOf(request, outcome) + (caller.requestBytes + result.length) / BYTES_PER_WORK_UNIT;
      if (result.length > LARGE_RESULT_BYTES) await ticket.becomeHeavy(cost);
      answer({ tag, result, error: undefined, effect: caller.effect && Effect.create(caller.effect) });
      this.running--;
    } catch (error) {
      // A request past a limit is refused before its work, however large its estimate.
      if (error instanceof Refusal && error.reason === "TOO_LARGE") cost = Math.min(cost, MAX_TOO_LARGE_COST);
      const { app, userId, deviceId } = caller;
      if (userId) this.onRefusal({ app: app.name, userId, deviceId, method: method.name, error, request });
      this.fail(tag, error, answer);
    }
    ticket.finish(cost);
  }

  private async runUnbudgeted(
    { tag }: ForwardedCall,
    method: Method,
    handle: () => object | Promise<object>,
    answer: SendAnswer,
  ): Promise<void> {
    try {
      answer({ tag, result: encode(method.result, await handle()) });
      this.running--;
    } catch (error) {
      this.fail(tag, error, answer);
    }
  }

  private fail(tag: number, error: unknown, answer: SendAnswer): void {
    this.running--;
    if (this.phase === "closed" && !(error instanceof Refusal)) return;
    const failure = toFailure(error, this.log);
    this.refusals.inc({ reason: failure.reason });
    answer({ tag, result: NO_BYTES, error: failure });
  }

  private callerOf(call: ForwardedCall, { service }: Method): Caller {
    const app = this.apps.named(call.app);
    if (!app || (service === "admin") !== (call.userId === "")) throw new Refusal("TOKEN_INVALID");
    return new Caller(app, call, call.params.length);
  }
}
