import { failure } from "../error.js";

/** A user token, or a function that gets a fresh one from your backend. Only a function can outlive its token. */
export type TokenSource = string | (() => string | Promise<string>);

interface Claims {
  sub: string;
  app?: string;
  deviceId?: string;
  iat: number;
  exp: number;
}

/** The share of a token's remaining life after which it is renewed. The rest is for retries. */
const RENEW_AT_SHARE = 0.7;

/** Reads a token without checking it, which only the server can do. No error here may quote the token. */
function readClaims(token: string): Claims {
  try {
    const binary = atob(token.split(".")[1]!.replaceAll("-", "+").replaceAll("_", "/"));
    const claims = JSON.parse(new TextDecoder().decode(Uint8Array.from(binary, (c) => c.charCodeAt(0)))) as Claims;
    if (typeof claims.sub === "string") return claims;
  } catch {
    // Refused below.
  }
  throw failure("TOKEN_INVALID", "`token` must be, or return, a JWT string whose `sub` is the user's id.");
}

/** Holds the user's token. It is kept across reconnects, so that a server's restart does not flood your backend. */
export class Credentials {
  /** Whose tokens these are. It never changes once it is known. */
  user: { userId: string; app: string } | undefined;
  /** The device that the token is for, if it names one. */
  deviceId: string | undefined;
  /** When to get the next token, by this machine's clock. */
  renewAt = 0;
  #token = "";
  readonly #source: TokenSource;

  constructor(source: TokenSource) {
    this.#source = source;
  }

  get canRenew(): boolean {
    return typeof this.#source === "function";
  }

  async token(): Promise<string> {
    if (Date.now() < this.renewAt) return this.#token;
    const token = await this.#fetch();
    const { sub: userId, app = "default", deviceId, iat, exp } = readClaims(token);
    this.user ??= { userId, app };
    if (this.user.userId !== userId || this.user.app !== app)
      throw failure("USER_CHANGED", "The new token is another user's. Make a new client for them.");
    this.deviceId = deviceId;
    // This machine's clock may be wrong either way. The token's own span is right whatever it says.
    const [spanMs, leftMs] = [(exp - iat) * 1000 || Infinity, exp * 1000 - Date.now()];
    this.renewAt = Date.now() + RENEW_AT_SHARE * (leftMs > 0 ? Math.min(leftMs, spanMs) : spanMs);
    return (this.#token = token);
  }

  /** The server refused the token, so the next one must be fresh. */
  discard(): void {
    this.renewAt = 0;
  }

  async #fetch(): Promise<string> {
    try {
      return typeof this.#source === "function" ? await this.#source() : this.#source;
    } catch (cause) {
      throw failure("TOKEN_UNAVAILABLE", `The token function failed: ${String(cause)}`, cause);
    }
  }
}
