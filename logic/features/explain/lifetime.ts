// How long the records last: they expire, and are erased with their user.
import { isFromTheFuture } from "../../../common/clock.js";
import type { Qualified } from "../../../common/ids.js";
import { upsertAll } from "../../database/bulk.js";
import type { Db } from "../../database/database.js";
import type { Deps } from "./deps.js";

const TABLES = ["user_activity", "notification_records"] as const;
const ROWS_PER_DELETE = 400;
/** A run stops after this long, so that a backlog does not hold up the node's stop. */
const MAX_RUN_MS = 2000;
/** Longer than any report takes to arrive. */
const JUST_ERASED_MS = 60_000;
/** The row of `installation` that says when recording began. */
const RECORDING_SINCE = "recordingSince";

/** Nothing was recorded before an upgrade or an import, or while recording was off. */
export async function noteRecordingStart({ database, settings }: Deps): Promise<void> {
  const db = database.writes;
  const name = RECORDING_SINCE;
  if (settings.recordKeepMs === 0) {
    await db.deleteFrom("installation").where("name", "=", name).execute();
    return;
  }
  await db
    .insertInto("installation")
    .values({ name, value: String(Date.now()) })
    .onConflict((conflict) => conflict.column("name").doUpdateSet({ name }))
    .execute();
}

/** The time from which there are records. */
export async function readRecordsSince({ database, settings }: Deps): Promise<number> {
  const row = await database.reads
    .selectFrom("installation")
    .select("value")
    .where("name", "=", RECORDING_SINCE)
    .executeTakeFirst();
  const startedAt = row ? Number(row.value) : Date.now();
  return Math.max(isFromTheFuture(startedAt) ? 0 : startedAt, Date.now() - settings.recordKeepMs);
}

/** Leaves out the items of users who have just been erased. */
export async function withoutErased<Item extends { user: string }>(db: Db, items: Item[]): Promise<Item[]> {
  const users = [...new Set(items.map(({ user }) => user as Qualified))];
  const rows = await db.selectFrom("just_erased").select("user").where("user", "in", users).execute();
  const erased = new Set<string>(rows.map(({ user }) => user));
  return items.filter(({ user }) => !erased.has(user));
}

async function deleteRecordsOf({ database, transact }: Deps, user: Qualified): Promise<void> {
  await transact(({ db }) => db.deleteFrom("user_activity").where("user", "=", user).execute());
  const conversations = database.reads
    .selectFrom("notification_records")
    .select("conversation_id")
    .where("user", "=", user)
    .limit(ROWS_PER_DELETE);
  while (true) {
    const ids = [...new Set((await conversations.execute()).map((row) => row.conversation_id))];
    if (ids.length === 0) return;
    await transact(({ db }) =>
      db.deleteFrom("notification_records").where("user", "=", user).where("conversation_id", "in", ids).execute(),
    );
  }
}

export async function eraseRecords(deps: Deps, user: Qualified): Promise<void> {
  await deps.transact(({ db }) => upsertAll(db, "just_erased", ["user"], [{ user, erased_at: Date.now() }]));
  await deleteRecordsOf(deps, user);
}

/** Deletes the users' records once more, since a commit may have been under way when they were erased. */
async function finishErasures(deps: Deps, now: number): Promise<void> {
  const { reads, writes } = deps.database;
  const due = reads
    .selectFrom("just_erased")
    .selectAll()
    .where("erased_at", "<", now - JUST_ERASED_MS);
  for (const { user, erased_at } of await due.limit(ROWS_PER_DELETE).execute()) {
    await deleteRecordsOf(deps, user);
    await writes.deleteFrom("just_erased").where("user", "=", user).where("erased_at", "=", erased_at).execute();
  }
}

/** One logic node does it. */
export async function expireRecords(deps: Deps): Promise<void> {
  const { database, transact, settings, clock, owns } = deps;
  if (!owns("records")) return;
  const now = clock.now();
  for (const table of TABLES) {
    const oldest = database.reads
      .selectFrom(table)
      .select("recorded_at")
      .where("recorded_at", "<", now - settings.recordKeepMs)
      .orderBy("recorded_at")
      .limit(ROWS_PER_DELETE);
    const deadline = performance.now() + MAX_RUN_MS / TABLES.length;
    while (performance.now() < deadline) {
      const last = (await oldest.execute()).at(-1);
      if (!last) break;
      await transact(({ db }) => db.deleteFrom(table).where("recorded_at", "<=", last.recorded_at).execute());
    }
  }
  await finishErasures(deps, now);
}
