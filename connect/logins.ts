import type { Router } from "../common/cluster/router.js";
import { Refusal } from "../common/errors.js";
import { checkId, qualify } from "../common/ids.js";
import type { HelloRequest, RenewTokenRequest } from "../proto/gen/tidings/v1/socket.js";
import type { Announcer } from "./announcer.js";
import type { Buckets } from "./buckets.js";
import { originOf } from "./forwarding.js";
import type { Outcome } from "./protocols/protocol.js";
import type { Session } from "./session.js";
import type { ConnectSettings } from "./settings.js";

/** Signs sessions in, and ends those that never sign in or whose token runs out. */
export class Logins {
  /** Oldest first. */
  private readonly strangers = new Set<Session>();

  constructor(
    private readonly settings: ConnectSettings,
    private readonly router: Router,
    private readonly buckets: Buckets,
    private readonly announcer: Announcer,
  ) {}

  opened(session: Session): void {
    this.strangers.add(session);
  }

  closed(session: Session): void {
    this.strangers.delete(session);
    this.unregister(session);
  }

  /**
   * The session is announced before it is admitted. So push knows of it before the client syncs, and whatever would
   * have closed it either finds it or is found by the second check.
   */
  async hello(session: Session, request: HelloRequest): Promise<Outcome> {
    session.deviceId = request.deviceId && checkId("deviceId", request.deviceId);
    session.platform = request.platform && checkId("platform", request.platform);
    const { app, userId, expiresAt } = await this.authenticate(session, request.token);
    if (session.isClosed) throw new Refusal("UNAVAILABLE");

    const user = qualify(app, userId);
    const { maxDevices } = this.settings;
    if (this.buckets.sessionsOf(user).length >= maxDevices) {
      throw new Refusal(
        "TOO_MANY_DEVICES",
        `This user is at the limit of ${maxDevices} connections (TIDINGS_MAX_DEVICES). Close one.`,
      );
    }
    [session.app, session.userId, session.expiresAt] = [app, userId, expiresAt];
    this.buckets.add(session, user);
    try {
      await this.announcer.announce(user);
      const result = await this.router.ask(originOf(session), "session/hello", request);
      this.strangers.delete(session);
      return { result };
    } catch (error) {
      this.unregister(session);
      throw error;
    }
  }

  async renew(session: Session, request: RenewTokenRequest): Promise<Outcome> {
    const result = await this.router.ask(originOf(session), "session/renewToken", request);
    session.expiresAt = (await this.authenticate(session, request.token)).expiresAt;
    return { result };
  }

  closeOverdue(): void {
    const now = Date.now();
    for (const session of this.strangers) {
      if (session.connectedAt + this.settings.helloTimeoutMs > now) break;
      session.close("HELLO_TIMEOUT");
    }
    for (const bucket of this.buckets.all) {
      for (const sessions of bucket.users.values()) {
        for (const session of sessions) if (session.expiresAt <= now) session.close("TOKEN_EXPIRED");
      }
    }
  }

  closeAll(): void {
    for (const session of [...this.strangers, ...this.buckets.sessions()]) session.close("SHUTTING_DOWN");
  }

  private authenticate({ id, deviceId }: Session, token: string) {
    // With no user yet, the session's id spreads these calls over the logic nodes.
    return this.router.call("internal/authenticate", { token, deviceId }, { app: "", userId: id });
  }

  private unregister(session: Session): void {
    const { user } = session;
    if (!user) return;
    this.buckets.remove(session, user);
    void this.announcer.announce(user);
  }
}
