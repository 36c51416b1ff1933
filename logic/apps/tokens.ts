import { createDecoder, createSigner, createVerifier, TokenError } from "fast-jwt";
import { createRemoteJWKSet, errors, jwtVerify } from "jose";
import { Refusal } from "../../common/errors.js";
import { isId } from "../../common/ids.js";
import { DEFAULT_APP, type App, type Apps } from "./apps.js";

/** A backend's clock may run a little ahead. Any more, and a token could outlive a sign-out by claiming to be newer. */
const CLOCK_SKEW_MS = 60_000;
const MAX_TOKEN_CHARS = 8192;

export interface Token {
  app: App;
  userId: string;
  /** Empty unless the token is for one device only. */
  deviceId: string;
  issuedAt: number;
  expiresAt: number;
}

type Claims = Record<string, unknown>;

const isIdClaim = (claim: unknown): claim is string => typeof claim === "string" && isId(claim) && claim.isWellFormed();

const invalid = (why: string) =>
  new Refusal("TOKEN_INVALID", `The token is not valid: ${why}. Get a new one from your backend.`);

function refusalFor(error: unknown): Refusal {
  if (error instanceof Refusal) return error;
  if (error instanceof errors.JWTExpired || (error instanceof TokenError && error.code === "FAST_JWT_EXPIRED")) {
    return new Refusal("TOKEN_EXPIRED");
  }
  return invalid(error instanceof Error ? error.message.replace(/\.$/, "").toWellFormed() : "it cannot be read");
}

/** While a secret is rotated, a token may be signed with either. */
function secretVerifier(key: string, altKey?: string): (token: string) => Claims {
  const verify = createVerifier({ key, algorithms: ["HS256"] });
  const verifyAlt = altKey && secretVerifier(altKey);
  return (token) => {
    try {
      return verify(token) as Claims;
    } catch (error) {
      if (verifyAlt && error instanceof TokenError && error.code === "FAST_JWT_INVALID_SIGNATURE")
        return verifyAlt(token);
      throw error;
    }
  };
}

function jwksVerifier({ url, issuer, audience }: NonNullable<App["jwks"]>) {
  const keys = createRemoteJWKSet(new URL(url));
  const keyFor: Parameters<typeof jwtVerify>[1] = (header, token) =>
    keys(header, token).catch((error: unknown) => {
      if (error instanceof errors.JWKSMultipleMatchingKeys)
        throw invalid("it needs a kid, since the app has several keys");
      if (error instanceof errors.JWKSNoMatchingKey || error instanceof errors.JOSENotSupported) throw error;
      const { code, name } = error as NodeJS.ErrnoException;
      throw new Refusal("UNAVAILABLE", `The app's JWKS URL gave no keys (${code ?? name}). Try again.`);
    });
  return async (token: string): Promise<Claims> => (await jwtVerify(token, keyFor, { issuer, audience })).payload;
}

/** Checks user tokens. A token names its app by its `app` claim, or else by the issuer and audience of an app's JWKS. */
export class Tokens {
  private readonly decode = createDecoder({ complete: true }) as (token: string) => { header: Claims; payload: Claims };
  private readonly bySecret = new Map<App, (token: string) => Claims>();
  private readonly byJwks = new Map<App, (token: string) => Promise<Claims>>();

  constructor(private readonly apps: Apps) {
    for (const app of apps.all) {
      if (app.jwtSecret) this.bySecret.set(app, secretVerifier(app.jwtSecret, app.altJwtSecret));
      if (app.jwks) this.byJwks.set(app, jwksVerifier(app.jwks));
    }
  }

  async verify(token: string): Promise<Token> {
    try {
      if (token.length > MAX_TOKEN_CHARS) throw invalid(`it is longer than ${MAX_TOKEN_CHARS} characters`);
      const { header, payload } = this.decode(token);
      const app = this.appOf(payload);
      const verify = app && (header.alg === "HS256" ? this.bySecret : this.byJwks).get(app);
      if (!verify) throw invalid("no app has a key for it");
      const { sub, iat, exp, deviceId = "" } = await verify(token);
      if (!isIdClaim(sub)) throw invalid("sub must be a user id, as a string");
      if (deviceId !== "" && !isIdClaim(deviceId)) throw invalid("deviceId must be a device id, as a string");
      if (typeof iat !== "number" || typeof exp !== "number") throw invalid("it needs iat and exp");
      if (iat * 1000 > Date.now() + CLOCK_SKEW_MS) throw invalid("iat is in the future; it is counted in seconds");
      return {
        app,
        userId: sub,
        deviceId,
        issuedAt: Math.max(0, Math.floor(iat * 1000)),
        expiresAt: Math.min(Math.floor(exp * 1000), Number.MAX_SAFE_INTEGER),
      };
    } catch (error) {
      throw refusalFor(error);
    }
  }

  private appOf({ app, iss, aud }: Claims): App | undefined {
    if (app !== undefined) return typeof app === "string" ? this.apps.named(app) : undefined;
    const issuing = [...this.byJwks.keys()].find(
      ({ jwks }) => jwks!.issuer === iss && [aud].flat().includes(jwks!.audience),
    );
    return issuing ?? this.apps.named(DEFAULT_APP);
  }
}

export function signToken({ name, jwtSecret }: App, userId: string, lifeMs: number): string {
  return createSigner({ key: jwtSecret!, expiresIn: lifeMs })({
    sub: userId,
    ...(name !== DEFAULT_APP && { app: name }),
  });
}
