import { setTimeout as sleep } from "node:timers/promises";
import type { Router } from "../../common/cluster/router.js";
import { KeyedMutex } from "../../common/async/keyed-mutex.js";
import { chunks } from "../../common/collections.js";
import { Refusal, type CloseReason } from "../../common/errors.js";
import { checkId, qualify, type Qualified } from "../../common/ids.js";
import type { LoginPolicy } from "../../common/presence/presence.js";
import { encode } from "../../common/codec/protobuf.js";
import type { Identity } from "../../proto/gen/tidings/internal/v1/tiers.js";
import { HelloResponse, type HelloRequest, type RenewTokenRequest } from "../../proto/gen/tidings/v1/socket.js";
import type { Acks } from "../delivery/acks.js";
import type { PresencePublisher } from "../presence/presence-publisher.js";
import type { ActivityReporter } from "../sessions/activity-reporter.js";
import type { Buckets } from "../sessions/buckets.js";
import type { LoginPolicyEnforcer } from "../presence/login-policy.js";
import type { Outcome } from "../transport/protocol.js";
import type { Revocations } from "../sessions/revocations.js";
import type { Session } from "../sessions/session.js";
import type { ConnectSettings } from "../settings.js";
import type { UserLimits } from "./user-limits.js";

const DRAIN_STEP_MS = 100;
/** A full node spreads its clients' reconnects over 15 seconds. A node with few clients closes them all at once. */
const MAX_DRAIN_STEPS = 150;
const MIN_CLOSES_PER_STEP = 50;

/** The server's time is read as late as possible, because clients set their clocks by it. */
const helloResponse = ({ hello }: Identity): Outcome => ({
  result: encode(HelloResponse, { ...hello!, serverTime: Date.now() }),
});

export interface LoginParts {
  router: Router;
  buckets: Buckets;
  publisher: PresencePublisher;
  loginPolicy: LoginPolicyEnforcer;
  revocations: Revocations;
  acks: Acks;
  limits: UserLimits;
  activity: ActivityReporter;
}

/** Signs sessions in, and ends those that never sign in or whose token runs out. */
export class Logins {
  /** The sessions that have not signed in yet, oldest first. */
  private readonly unauthenticated = new Set<Session>();
  /** A session's renewals go one at a time, since they take no turns in logic. */
  private readonly renewals = new KeyedMutex();

  constructor(
    private readonly settings: ConnectSettings,
    private readonly parts: LoginParts,
  ) {}

  opened(session: Session): void {
    this.unauthenticated.add(session);
    if (this.unauthenticated.size <= this.settings.maxStrangers) return;
    // Refusing the newest instead would let idle sockets keep every real client out.
    const [oldest] = this.unauthenticated;
    oldest!.close("HELLO_TIMEOUT");
  }

  closed(session: Session, reason?: CloseReason): void {
    const hadSignedIn = !this.unauthenticated.delete(session);
    if (hadSignedIn) this.parts.activity.closed(session, reason);
    this.unregister(session);
  }

  async hello(session: Session, request: HelloRequest): Promise<Outcome> {
    const { activity } = this.parts;
    const platform = request.platform && checkId("platform", request.platform);
    const deviceId = request.deviceId && checkId("deviceId", request.deviceId);
    const identity = await this.authenticate(session, request.token, deviceId, platform);
    const user = qualify(identity.hello!.app, identity.hello!.userId);
    try {
      await this.signIn(session, user, identity, request);
    } catch (error) {
      if (error instanceof Refusal && !session.isClosed)
        activity.refused(user, identity.deviceId, "hello", error.reason);
      throw error;
    }
    return helloResponse(identity);
  }

  async renew(session: Session, request: RenewTokenRequest): Promise<Outcome> {
    const identity = await this.renewals.run(session.id, undefined, () =>
      this.authenticate(session, request.token, session.deviceId),
    );
    const { app, userId } = identity.hello!;
    if (app !== session.app || userId !== session.userId || identity.deviceId !== session.deviceId)
      throw new Refusal("TOKEN_INVALID", "This token is another user's or device's. Connect again with it.");
    this.accept(session, identity);
    return helloResponse(identity);
  }

  closeOverdue(): void {
    const now = Date.now();
    for (const session of this.unauthenticated) {
      if (session.connectedAt + this.settings.helloTimeoutMs > now) break;
      session.close("HELLO_TIMEOUT");
    }
    for (const bucket of this.parts.buckets.all) {
      for (const sessions of bucket.users.values()) {
        for (const session of sessions) if (session.expiresAt <= now) session.close("TOKEN_EXPIRED");
      }
    }
  }

  /** Closes sessions in steps, to spread the reconnects. A session with unanswered calls is left for `closeAll`. */
  async closeGradually(): Promise<void> {
    const sessions = [...this.parts.buckets.sessions()];
    const perStep = Math.max(MIN_CLOSES_PER_STEP, Math.ceil(sessions.length / MAX_DRAIN_STEPS));
    for (const [step, some] of chunks(sessions, perStep).entries()) {
      if (step > 0) await sleep(DRAIN_STEP_MS);
      for (const session of some) if (session.unansweredCalls === 0) session.close("SHUTTING_DOWN");
    }
  }

  closeAll(): void {
    for (const session of [...this.unauthenticated, ...this.parts.buckets.sessions()]) session.close("SHUTTING_DOWN");
  }

  /** The session is announced before `hello` is answered, so push knows of it before the client syncs. */
  private async signIn(session: Session, user: Qualified, identity: Identity, request: HelloRequest): Promise<void> {
    const { buckets, publisher, loginPolicy, limits, activity } = this.parts;
    const { app, userId } = identity.hello!;
    await limits.admitLogin(user);
    if (session.isClosed) throw new Refusal("UNAVAILABLE");
    session.app = app;
    session.userId = userId;
    session.deviceId = identity.deviceId;
    session.platform = identity.dropPlatform ? "" : request.platform;
    session.signedInAt = Date.now();
    session.promisesAcks = request.acks;
    loginPolicy.setPolicy(app, identity.loginPolicy as LoginPolicy);
    loginPolicy.assertWithinLimit(session, user);
    buckets.add(session, user);
    this.accept(session, identity);
    try {
      const remoteSessions = await publisher.announce(user);
      loginPolicy.assertWithinLimit(session, user, remoteSessions.get(user));
    } catch (error) {
      this.unregister(session);
      throw error;
    }
    const isStillOpen = this.unauthenticated.delete(session);
    if (isStillOpen) activity.signedIn(session);
  }

  private authenticate({ id }: Session, token: string, deviceId: string, platform = "") {
    // With no user yet, the session's id spreads these calls over the logic nodes.
    return this.parts.router.call("internal/authenticate", { token, deviceId, platform }, { app: "", userId: id });
  }

  private accept(session: Session, { hello, issuedAt, revocationVersion }: Identity): void {
    session.issuedAt = issuedAt;
    session.expiresAt = hello!.expiresAt;
    this.parts.revocations.rewindTo(revocationVersion);
  }

  private unregister(session: Session): void {
    const { buckets, publisher, acks } = this.parts;
    const { user } = session;
    if (!user) return;
    acks.closed(session, user);
    buckets.remove(session, user);
    void publisher.announce(user);
  }
}
