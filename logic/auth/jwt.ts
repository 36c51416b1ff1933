import { createSecretKey } from "node:crypto";
import { createRemoteJWKSet, decodeJwt, decodeProtectedHeader, errors, jwtVerify } from "jose";
import { MAX_CLOCK_SKEW_MS } from "../../common/clock.js";
import { Refusal } from "../../common/errors.js";
import { isId } from "../../common/ids.js";
import { DEFAULT_APP, isMeantFor, type App, type Apps } from "./apps.js";
import type { RefusalListener } from "./refused-call.js";

/** A time further ahead than this is a bug, such as milliseconds for seconds, which waiting will not fix. */
const MAX_CLOCK_ERROR_MS = 2 * 86_400_000;
/** Tokens that name unknown keys must not make us hammer the provider. */
const REFETCH_PAUSE_MS = 30_000;
const MAX_TOKEN_CHARS = 8192;
/** `lifeOf` checks the times, because the library would give `exp` the same allowance as `nbf`. */
const IGNORE_TIMES = { clockTolerance: Infinity };

export interface Token {
  app: App;
  userId: string;
  /** Empty unless the token is for one device only. */
  deviceId: string;
  issuedAt: number;
  expiresAt: number;
}

type Claims = Record<string, unknown>;
type Verifier = (token: string) => Promise<Claims>;

const isIdClaim = (claim: unknown): claim is string => typeof claim === "string" && isId(claim) && claim.isWellFormed();

const invalid = (why: string, retryAfterMs?: number) =>
  new Refusal("TOKEN_INVALID", `The token is not valid: ${why}. Get a new one from your backend.`, retryAfterMs);

const audienceHint = ({ iss, aud }: Claims) =>
  iss !== undefined && aud === undefined ? "; without aud, it needs the app's jwks.audienceClaim" : "";

function refusalFor(error: unknown): Refusal {
  if (error instanceof Refusal) return error;
  return invalid(error instanceof Error ? error.message.replace(/\.$/, "").toWellFormed() : "it cannot be read");
}

/** An issuer's clock may run a little ahead. Any more, and a token could outlive a sign-out by claiming to be newer. */
function requireBegun(claim: string, seconds: number): void {
  const waitMs = Math.ceil(seconds * 1000 - Date.now() - MAX_CLOCK_SKEW_MS);
  if (waitMs > MAX_CLOCK_ERROR_MS) throw invalid(`${claim} is in the future; it is counted in seconds`);
  if (waitMs > 0) throw invalid(`${claim} is in the future, by this server's clock`, waitMs);
}

function lifeOf({ iat, exp, nbf = 0 }: Claims): Pick<Token, "issuedAt" | "expiresAt"> {
  if (typeof iat !== "number" || typeof exp !== "number") throw invalid("it needs iat and exp");
  if (typeof nbf !== "number") throw invalid("nbf must be a number");
  if (exp * 1000 <= Date.now()) throw new Refusal("TOKEN_EXPIRED");
  requireBegun("iat", iat);
  requireBegun("nbf", nbf);
  return {
    issuedAt: Math.max(0, Math.floor(iat * 1000)),
    expiresAt: Math.min(Math.floor(exp * 1000), Number.MAX_SAFE_INTEGER),
  };
}

/** While a secret is rotated, a token may be signed with either. */
function secretVerifier(secret: string, altSecret?: string): Verifier {
  const key = createSecretKey(secret, "utf8");
  const verifyAlt = altSecret && secretVerifier(altSecret);
  return async (token) => {
    try {
      return (await jwtVerify(token, key, { ...IGNORE_TIMES, algorithms: ["HS256"] })).payload;
    } catch (error) {
      if (verifyAlt && error instanceof errors.JWSSignatureVerificationFailed) return verifyAlt(token);
      throw error;
    }
  };
}

function jwksVerifier(app: App, url: string): Verifier {
  const keys = createRemoteJWKSet(new URL(url), { cooldownDuration: REFETCH_PAUSE_MS });
  const keyFor: Parameters<typeof jwtVerify>[1] = (header, token) => {
    const mayBeStale = keys.coolingDown;
    return keys(header, token).catch((error: unknown) => {
      if (error instanceof errors.JWKSMultipleMatchingKeys)
        throw invalid("it needs a kid, since the app has several keys");
      if (error instanceof errors.JWKSNoMatchingKey && mayBeStale)
        throw invalid("its key was not among the app's when they were last fetched", REFETCH_PAUSE_MS);
      if (error instanceof errors.JWKSNoMatchingKey || error instanceof errors.JOSENotSupported) throw error;
      const { code, name } = error as NodeJS.ErrnoException;
      throw new Refusal("UNAVAILABLE", `The app's JWKS URL gave no keys (${code ?? name}). Try again.`);
    });
  };
  return async (token) => {
    const { payload } = await jwtVerify(token, keyFor, IGNORE_TIMES);
    if (!isMeantFor(app, payload)) throw invalid(`its iss or aud is not the app's${audienceHint(payload)}`);
    return payload;
  };
}

/** Checks user tokens. A token names its app by its `app` claim, or else by the issuer and audience of an app's JWKS. */
export class JwtVerifier {
  private readonly bySecret = new Map<App, Verifier>();
  private readonly byJwks = new Map<App, Verifier>();

  constructor(
    private readonly apps: Apps,
    private readonly onRefusal: RefusalListener,
  ) {
    for (const app of apps.all) {
      if (app.jwtSecret) this.bySecret.set(app, secretVerifier(app.jwtSecret, app.altJwtSecret));
      if (app.jwks) this.byJwks.set(app, jwksVerifier(app, app.jwks.url));
    }
  }

  async verify(token: string): Promise<Token> {
    try {
      if (token.length > MAX_TOKEN_CHARS) throw invalid(`it is longer than ${MAX_TOKEN_CHARS} characters`);
      const unverified = decodeJwt(token);
      const app = this.appOf(unverified);
      const verifiers = decodeProtectedHeader(token).alg === "HS256" ? this.bySecret : this.byJwks;
      const verify = app && verifiers.get(app);
      if (!verify) throw invalid(`no app has a key for it${audienceHint(unverified)}`);
      const claims = await verify(token);
      const { sub, deviceId = "" } = claims;
      if (!isIdClaim(sub)) throw invalid("sub must be a user id, as a string");
      if (deviceId !== "" && !isIdClaim(deviceId)) throw invalid("deviceId must be a device id, as a string");
      return this.withLife({ app, userId: sub, deviceId }, claims);
    } catch (error) {
      throw refusalFor(error);
    }
  }

  /** The signature has been checked by now, so a refusal for the token's times is known to be this user's. */
  private withLife(owner: Pick<Token, "app" | "userId" | "deviceId">, claims: Claims): Token {
    try {
      return { ...owner, ...lifeOf(claims) };
    } catch (error) {
      this.onRefusal({ ...owner, app: owner.app.name, method: "hello", error });
      throw error;
    }
  }

  private appOf(claims: Claims): App | undefined {
    const { app } = claims;
    if (app !== undefined) return typeof app === "string" ? this.apps.named(app) : undefined;
    const issuing = [...this.byJwks.keys()].find((each) => isMeantFor(each, claims));
    return issuing ?? this.apps.named(DEFAULT_APP);
  }
}
