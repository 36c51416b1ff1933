import type { Counter } from "prom-client";
import { callFrom, routeKey, type Router } from "../../common/cluster/router.js";
import { Refusal, toFailure } from "../../common/errors.js";
import type { Logger } from "../../common/logger.js";
import { METHODS, unknownMethod, type Method } from "../../common/codec/methods.js";
import { NO_BYTES } from "../../common/codec/protobuf.js";
import type { AckRequest, HelloRequest, RenewTokenRequest } from "../../proto/gen/tidings/v1/socket.js";
import type { Acks } from "../delivery/acks.js";
import { FrameBacklog } from "./frame-backlog.js";
import type { Logins } from "./logins.js";
import { SESSION_COSTS, type UserLimits } from "./user-limits.js";
import { readBinary } from "../transport/binary.js";
import { readJsonRpc } from "../transport/json-rpc.js";
import type { IncomingCall, Outcome } from "../transport/protocol.js";
import type { ActivityReporter } from "../sessions/activity-reporter.js";
import type { Session } from "../sessions/session.js";
import type { ConnectSettings } from "../settings.js";
import type { Subscriptions } from "../sessions/subscriptions.js";

const SOCKET_METHODS = new Map(
  [...METHODS.values()]
    .filter(({ service }) => service === "chat" || service === "session")
    .map((method) => [method.name, method]),
);

/** The rate limit applies only after sign-in, and each `hello` costs logic a signature check. */
const MAX_UNAUTHENTICATED_CALLS = 16;

/** Closes a session that makes too many calls before it has signed in, and says whether it is still open. */
function countUnauthenticated(session: Session): boolean {
  session.unauthenticatedCalls++;
  if (session.unauthenticatedCalls > MAX_UNAUTHENTICATED_CALLS) session.close("HELLO_TIMEOUT");
  return !session.isClosed;
}

/** Reads the calls in a session's frames, answers the session's own methods, and forwards the others to logic. */
export class RpcDispatcher {
  /** Set when the node is stopping: what arrives from then on is refused, to be retried on another node. */
  isDraining = false;
  /** The calls that arrived while a session's `hello` was unanswered. */
  private readonly heldCalls = new Map<Session, { calls: IncomingCall[]; bytes: number }>();
  private readonly backlog = new FrameBacklog((session, frame) => this.read(session, frame));

  constructor(
    private readonly settings: ConnectSettings,
    private readonly router: Router,
    private readonly logins: Logins,
    private readonly subscriptions: Subscriptions,
    private readonly acks: Acks,
    private readonly limits: UserLimits,
    private readonly activity: ActivityReporter,
    private readonly refusals: Counter,
    private readonly log: Logger,
  ) {}

  receive(session: Session, frame: Buffer, isBinary: boolean): void {
    if (session.isClosed) return;
    if (isBinary !== session.speaksBinary) return session.close("MALFORMED");
    this.backlog.add(session, frame);
  }

  closed(session: Session): void {
    const dropped = this.backlog.closed(session);
    if (dropped > 0 && session.user) this.limits.countDropped(session.user, dropped);
  }

  private read(session: Session, frame: Buffer): void {
    const readCalls = session.speaksBinary ? readBinary : readJsonRpc;
    const calls = readCalls(session, frame, this.settings.maxPendingCalls);
    if (calls.length === 0) this.countUnreadable(session, frame.length);
    const bytesEach = Math.ceil(frame.length / calls.length);
    for (const call of calls) this.handle(session, call, bytesEach);
  }

  private countUnreadable(session: Session, bytes: number): void {
    if (session.user) this.limits.countUnreadable(session, session.user, bytes);
    else countUnauthenticated(session);
  }

  private handle(session: Session, incoming: IncomingCall, bytes = 0): void {
    if (session.isClosed) return;
    try {
      if (session.state === "authenticating") return this.holdBack(session, incoming, bytes);
      if (session.state === "new" && !countUnauthenticated(session)) return;
      const method = SOCKET_METHODS.get(incoming.name);
      if (!method) throw unknownMethod(incoming.name);
      if (this.isDraining) throw new Refusal("UNAVAILABLE");
      this.dispatch(session, incoming, method, bytes);
    } catch (error) {
      this.refuse(session, incoming, bytes, this.toOutcome(error));
    }
  }

  /** The refusal may be held, and the connection's large frames then wait for it. */
  private refuse(session: Session, incoming: IncomingCall, bytes: number, outcome: Outcome): void {
    // An unknown name is not recorded, since it is just something that the client wrote.
    const method = SOCKET_METHODS.get(incoming.name)?.name ?? "";
    if (session.user) this.activity.refused(session.user, session.deviceId, method, outcome.error!.reason);
    this.refusals.inc({ reason: outcome.error!.reason });
    session.unansweredBytes += bytes;
    this.limits.refuse(session, session.user, bytes, () => this.answer(session, incoming, bytes, outcome));
  }

  private answer(session: Session, incoming: IncomingCall, bytes: number, outcome: Outcome): void {
    session.unansweredBytes -= bytes;
    incoming.answer(outcome);
    this.backlog.resume(session);
  }

  /** Counts a call as unanswered, and returns what takes its outcome. */
  private begin(session: Session, incoming: IncomingCall, bytes: number): (outcome: Outcome) => void {
    session.unansweredCalls++;
    session.unansweredBytes += bytes;
    return (outcome) => {
      session.unansweredCalls--;
      if (outcome.error?.reason !== "RATE_LIMITED") return this.answer(session, incoming, bytes, outcome);
      this.limits.refuse(session, session.user, bytes, () => this.answer(session, incoming, bytes, outcome));
    };
  }

  private dispatch(session: Session, incoming: IncomingCall, method: Method, bytes: number): void {
    if (method.key === "session/hello") return this.hello(session, incoming, method);
    if (session.state === "new") throw new Refusal("HELLO_REQUIRED");
    if (session.expiresAt <= Date.now()) return session.close("TOKEN_EXPIRED");
    if (session.unansweredCalls >= this.settings.maxPendingCalls) throw this.tooManyCalls();
    if (method.key === "session/ping") {
      this.limits.takeSessionCall(session.user!, SESSION_COSTS.ping, bytes);
      incoming.read(method);
      return incoming.answer({ result: NO_BYTES });
    }
    if (method.key === "session/ack") {
      const request = incoming.read(method).request as AckRequest;
      this.limits.takeSessionCall(session.user!, SESSION_COSTS.ack(request.items.length), bytes);
      this.acks.acknowledge(session, request);
      return incoming.answer({ result: NO_BYTES });
    }
    if (method.key === "session/renewToken") {
      this.limits.takeSessionCall(session.user!, SESSION_COSTS.renewToken, bytes);
      const request = incoming.read(method).request as RenewTokenRequest;
      const done = this.begin(session, incoming, bytes);
      void this.logins.renew(session, request).catch(this.toOutcome).then(done);
      return;
    }

    this.limits.calls.take(session.user!);
    const { request, params } = incoming.read(method);
    this.router.requireSupported(request);
    const done = this.begin(session, incoming, bytes);
    const { app, userId, id, deviceId, issuedAt } = session;
    const call = callFrom({ app, userId, session: id, deviceId, issuedAt }, method.key, params);
    const key = routeKey(call, request);
    this.router.forward(call, key, (answer) => {
      if (answer.effect) this.subscriptions.complete(session, { call, key }, answer, done);
      else done(answer);
    });
  }

  private hello(session: Session, incoming: IncomingCall, method: Method): void {
    if (session.state !== "new") throw new Refusal("ALREADY_SIGNED_IN");
    const request = incoming.read(method).request as HelloRequest;
    session.state = "authenticating";
    void this.logins
      .hello(session, request)
      .catch(this.toOutcome)
      .then((outcome) => {
        const held = this.heldCalls.get(session)?.calls ?? [];
        this.heldCalls.delete(session);
        if (session.isClosed) return;
        session.state = outcome.error ? "new" : "open";
        incoming.answer(outcome);
        for (const call of held) this.handle(session, call);
      });
  }

  private holdBack(session: Session, incoming: IncomingCall, bytes: number): void {
    const held = this.heldCalls.get(session) ?? { calls: [], bytes: 0 };
    if (held.calls.length >= this.settings.maxPendingCalls || held.bytes > this.settings.maxFrameBytes)
      throw this.tooManyCalls();
    held.calls.push(incoming);
    held.bytes += bytes;
    this.heldCalls.set(session, held);
  }

  private tooManyCalls(): Refusal {
    const limit = `${this.settings.maxPendingCalls} (TIDINGS_MAX_PENDING_CALLS)`;
    return new Refusal(
      "OVERLOADED",
      `This connection has too many unanswered calls; the limit is ${limit}. Wait for answers.`,
    );
  }

  private readonly toOutcome = (error: unknown): Outcome => ({ result: NO_BYTES, error: toFailure(error, this.log) });
}
