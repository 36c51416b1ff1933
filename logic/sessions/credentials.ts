import type { CallOrigin } from "../../common/cluster/router.js";
import { Refusal } from "../../common/errors.js";
import { checkId, qualify } from "../../common/ids.js";
import type { Method } from "../../common/methods.js";
import { RateLimit } from "../../common/rate-limit.js";
import type { App, Apps } from "../apps/apps.js";
import { Tokens, type Token } from "../apps/tokens.js";
import type { Database } from "../database/database.js";
import type { LogicSettings } from "../settings.js";

/** The headers, or gRPC metadata, that say who calls. */
export interface Presented {
  authorization: string | undefined;
  /** `tidings-user`: the user as whom the backend calls, percent-encoded. */
  actingAs: string | undefined;
}

function bearerIn(authorization: string | undefined): string {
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

/** Turns what a caller presents into who they are, for every door. */
export class Credentials {
  private readonly tokens: Tokens;
  private readonly rateLimit: RateLimit;

  constructor(
    private readonly apps: Apps,
    settings: LogicSettings,
    readonly database: Database,
  ) {
    this.tokens = new Tokens(apps);
    this.rateLimit = new RateLimit(settings.rateLimit);
  }

  /** Refuses a token that is not valid. */
  check(token: string): Promise<Token> {
    return this.tokens.verify(token);
  }

  /** For a user's call that did not come through connect, which has its own rate limit. */
  async ofUser(authorization: string | undefined): Promise<Token> {
    const token = await this.check(bearerIn(authorization));
    this.rateLimit.take(qualify(token.app.name, token.userId));
    return token;
  }

  ofBackend(authorization: string | undefined): App {
    const app = this.apps.withKey(bearerIn(authorization));
    if (!app) throw new Refusal("TOKEN_INVALID", "This call needs an app's API key.");
    return app;
  }

  /** A public port never accepts an API key. */
  async originOf(
    { service }: Method,
    { authorization, actingAs }: Presented,
    isPrivatePort: boolean,
  ): Promise<CallOrigin> {
    if (service === "admin") return { app: this.ofBackend(authorization).name, userId: "", byBackend: true };
    const backendsApp = isPrivatePort ? this.apps.withKey(bearerIn(authorization)) : undefined;
    if (backendsApp) {
      if (!actingAs) throw new Refusal("INVALID_FIELD", "With the API key, a Chat call needs the header tidings-user.");
      return { app: backendsApp.name, userId: userIdIn(actingAs), byBackend: true };
    }
    const { app, userId } = await this.ofUser(authorization);
    if (actingAs) throw new Refusal("FORBIDDEN", "Only the API key may be used with tidings-user.");
    return { app: app.name, userId };
  }
}
