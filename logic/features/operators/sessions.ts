// Sign-in links and sessions. Every call reads its session from the database, so a sign-out holds at once on all nodes.
import { hash, randomBytes } from "node:crypto";
import { Refusal } from "../../../common/errors.js";
import type { ConsoleLink } from "../../../proto/gen/tidings/v1/operators.js";
import type { Db } from "../../database/database.js";
import type { Tables } from "../../database/tables.js";

const LINK_LIFE_MS = 10 * 60_000;
/** It tells a session's token from an API key, so that a wrong key costs no query. */
const TOKEN_PREFIX = "tidings-operator.";
const DELETED_AT_ONCE = 500;

export const ALL_APPS = "";

export type Session = Tables["operator_sessions"];
export type Operator = Pick<Session, "name" | "role" | "app">;

const newSecret = () => randomBytes(32).toString("base64url");
const digestOf = (secret: string) => hash("sha256", secret);

export const isSessionToken = (bearer: string) => bearer.startsWith(TOKEN_PREFIX);

export async function createLink(db: Db, consoleUrl: string, operator: Operator): Promise<ConsoleLink> {
  const secret = newSecret();
  const now = Date.now();
  const expiresAt = now + LINK_LIFE_MS;
  await db
    .insertInto("operator_sessions")
    .values({ ...operator, digest: digestOf(secret), state: "link", started_at: now, ends_at: expiresAt })
    .execute();
  // A browser sends no fragment, so the secret is in no proxy's log.
  return { url: `${consoleUrl}#link=${secret}`, expiresAt };
}

/** Turns a link into a session, and returns its token. It is one statement, so only one browser can succeed. */
export async function redeemLink(db: Db, secret: string, lifeMs: number): Promise<string> {
  const token = TOKEN_PREFIX + newSecret();
  const now = Date.now();
  const { numUpdatedRows } = await db
    .updateTable("operator_sessions")
    .set({ digest: digestOf(token), state: "session", started_at: now, ends_at: now + lifeMs })
    .where("digest", "=", digestOf(secret))
    .where("state", "=", "link")
    .where("ends_at", ">", now)
    .executeTakeFirst();
  if (numUpdatedRows === 0n)
    throw new Refusal("TOKEN_INVALID", "This sign-in link has been used, or has expired. Get a new one.");
  return token;
}

export async function requireSession(db: Db, token: string): Promise<Session> {
  const session = await db
    .selectFrom("operator_sessions")
    .selectAll()
    .where("digest", "=", digestOf(token))
    .where("state", "=", "session")
    .where("ends_at", ">", Date.now())
    .executeTakeFirst();
  if (!session) throw new Refusal("TOKEN_INVALID", "This console session has ended. Sign in with a new link.");
  return session;
}

export const endSession = (db: Db, token: string) =>
  db.deleteFrom("operator_sessions").where("digest", "=", digestOf(token)).execute();

/** Ends an operator's sessions and links: those made for one of `apps`, or else all. Returns how many there were. */
export async function signOutOperator(db: Db, name: string, apps?: string[]): Promise<number> {
  const live = db.deleteFrom("operator_sessions").where("name", "=", name).where("ends_at", ">", Date.now());
  const { numDeletedRows } = await (apps ? live.where("app", "in", apps) : live).executeTakeFirst();
  return Number(numDeletedRows);
}

export async function deleteEndedSessions(db: Db, now: number): Promise<void> {
  const ended = db.selectFrom("operator_sessions").select("digest").where("ends_at", "<=", now).limit(DELETED_AT_ONCE);
  while (true) {
    const digests = (await ended.execute()).map(({ digest }) => digest);
    if (digests.length === 0) return;
    await db.deleteFrom("operator_sessions").where("digest", "in", digests).execute();
  }
}
