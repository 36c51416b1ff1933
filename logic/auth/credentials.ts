import type { CallOrigin } from "../../common/cluster/router.js";
import type { Method } from "../../common/codec/methods.js";
import { Refusal } from "../../common/errors.js";
import { checkId, qualify, type Qualified } from "../../common/ids.js";
import { callLimit, delayRefusal, refusalBudget, type RateLimit } from "../../common/rate-limit.js";
import type { Database } from "../database/database.js";
import type { App, Apps } from "./apps.js";
import { JwtVerifier, type Token } from "./jwt.js";
import type { RefusalListener } from "./refused-call.js";
import { Revocations } from "./revocations.js";

/** The headers, or gRPC metadata, that say who calls. */
export interface AuthHeaders {
  authorization: string | undefined;
  /** `tidings-user`: the user as whom the backend calls, percent-encoded. */
  actingAs: string | undefined;
  /** `tidings-app`: the app in which an operator of all apps calls. */
  app: string | undefined;
}

export function bearerIn(authorization: string | undefined): string {
  if (!authorization) throw new Refusal("TOKEN_INVALID", "Send the header `authorization: Bearer <token>`.");
  return authorization.replace(/^Bearer +/i, "");
}

function userIdIn(header: string): string {
  try {
    return checkId("tidings-user", decodeURIComponent(header));
  } catch {
    throw new Refusal("INVALID_FIELD", "tidings-user must be a user id, percent-encoded.");
  }
}

/** Turns what a caller presents into who they are, for every transport. */
export class Credentials {
  readonly revocations: Revocations;
  /** For the calls that did not come through connect, which has its own rate limit. */
  readonly calls: RateLimit;
  private readonly tokens: JwtVerifier;
  private readonly refusals: RateLimit;

  constructor(
    private readonly apps: Apps,
    settings: { rateLimit: number },
    database: Database,
    private readonly onRefusal: RefusalListener,
  ) {
    this.revocations = new Revocations(database);
    this.tokens = new JwtVerifier(apps, onRefusal);
    this.calls = callLimit(settings.rateLimit);
    this.refusals = refusalBudget(settings.rateLimit);
  }

  /**
   * Refuses a token that is not valid, or that a sign-out or a ban has revoked. `deviceId` is the device that the caller
   * says it is. The result has the version of the revocations that the check covered.
   */
  async check(text: string, deviceId = ""): Promise<Token & { version: number }> {
    const token = await this.tokens.verify(text);
    const device = token.deviceId || deviceId;
    try {
      if (deviceId && deviceId !== device)
        throw new Refusal("TOKEN_INVALID", "This token is for another deviceId. Get one for this device.");
      const version = await this.revocations.check(token, deviceId);
      return Object.assign(token, { deviceId: device, version });
    } catch (error) {
      this.onRefusal({ app: token.app.name, userId: token.userId, deviceId: device, method: "hello", error });
      throw error;
    }
  }

  ofUser(authorization: string | undefined): Promise<Token> {
    return this.check(bearerIn(authorization));
  }

  /** Takes `cost` from one of a user's limits, or refuses. The refusal is slow if the user has been ignoring them. */
  async spend(limit: RateLimit, user: Qualified, cost = 1): Promise<void> {
    try {
      limit.take(user, cost);
    } catch (refusal) {
      await delayRefusal(this.refusals, user);
      throw refusal;
    }
  }

  ofBackend(authorization: string | undefined): App {
    const app = this.apps.withKey(bearerIn(authorization));
    if (!app) throw new Refusal("TOKEN_INVALID", "This call needs an app's API key.");
    return app;
  }

  /** A public port never accepts an API key. */
  async originOf(
    { service, name }: Method,
    { authorization, actingAs }: AuthHeaders,
    isPrivatePort: boolean,
  ): Promise<CallOrigin> {
    if (service === "admin") return { app: this.ofBackend(authorization).name, userId: "", viaApiKey: true };
    const backendsApp = isPrivatePort ? this.apps.withKey(bearerIn(authorization)) : undefined;
    if (backendsApp) {
      if (!actingAs) throw new Refusal("INVALID_FIELD", "With the API key, a Chat call needs the header tidings-user.");
      return { app: backendsApp.name, userId: userIdIn(actingAs), viaApiKey: true, issuedAt: Date.now() };
    }
    const { app, userId, deviceId, issuedAt } = await this.ofUser(authorization);
    try {
      await this.spend(this.calls, qualify(app.name, userId));
    } catch (error) {
      this.onRefusal({ app: app.name, userId, deviceId, method: name, error });
      throw error;
    }
    if (actingAs) throw new Refusal("FORBIDDEN", "Only the API key may be used with tidings-user.");
    return { app: app.name, userId, deviceId, issuedAt };
  }
}
