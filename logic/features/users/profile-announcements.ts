// Tells those who watch a profile of its changes. A user's changes are announced only so often, and the last one always
// is, so that however fast someone renames, each of their watchers gets a trickle.
import { sql } from "kysely";
import { encode } from "../../../common/codec/protobuf.js";
import { appOf, unqualify, type Qualified } from "../../../common/ids.js";
import { PROFILE_OF } from "../../../common/topics.js";
import { VersionedProfile } from "../../../proto/gen/tidings/v1/people.js";
import type { Job } from "../../api/feature.js";
import { toTopic } from "../../core/outbox/deliveries.js";
import type { Transaction } from "../../core/outbox/transaction.js";
import { upsertAll } from "../../database/bulk.js";
import type { Deps } from "./deps.js";
import { readVersionedProfiles } from "./profile-rows.js";

const MIN_PAUSE_MS = 2000;
/** A large profile waits longer, so that a watcher gets about 200 bytes a second from one user at most. */
const PAUSE_MS_PER_BYTE = 5;
/** Longer than any pause. A pause that ends later was set by a wrong clock. */
const MAX_PAUSE_MS = 120_000;
const JOB_PAUSE_MS = 500;
const USERS_PER_ROUND = 500;

export const profileTopicOf = (user: Qualified) => PROFILE_OF + unqualify(user);

/** Announces the profile as it is stored now, and starts a pause. */
export async function announceNow(transaction: Transaction, user: Qualified): Promise<void> {
  const [profile] = await readVersionedProfiles(transaction.db, [user]);
  transaction.deliver(toTopic(appOf(user), profileTopicOf(user), { profileChanged: profile }));
  const pauseMs = Math.max(MIN_PAUSE_MS, PAUSE_MS_PER_BYTE * encode(VersionedProfile, profile!).length);
  const pause = { user, ends_at: Date.now() + pauseMs, changes: 0 };
  await upsertAll(transaction.db, "profile_pauses", ["user"], [pause]);
}

/** During a pause, this only notes the change. The transaction must hold the lock on the user's row. */
export async function announceSoon(transaction: Transaction, user: Qualified): Promise<void> {
  const note = transaction.db.updateTable("profile_pauses").set({ changes: sql`changes + 1` });
  const { numUpdatedRows } = await note.where("user", "=", user).executeTakeFirst();
  if (numUpdatedRows === 0n) await announceNow(transaction, user);
}

async function endPauses({ database, transact, owns }: Deps): Promise<void> {
  const now = Date.now();
  const ended = await database.reads
    .selectFrom("profile_pauses")
    .select(["user", "changes"])
    .where((row) => row.or([row("ends_at", "<=", now), row("ends_at", ">", now + MAX_PAUSE_MS)]))
    .limit(USERS_PER_ROUND)
    .execute();
  const own = ended.filter(({ user }) => owns(user));
  const quiet = own.filter(({ changes }) => changes === 0).map(({ user }) => user);
  if (quiet.length > 0)
    await database.writes.deleteFrom("profile_pauses").where("user", "in", quiet).where("changes", "=", 0).execute();
  for (const { user } of own.filter(({ changes }) => changes > 0))
    await transact(async (transaction) => {
      // The lock makes a change either a part of this announcement, or the first of the next pause.
      await transaction.db.selectFrom("profile_pauses").select("user").where("user", "=", user).forUpdate().execute();
      await announceNow(transaction, user);
    });
}

export const announcementJob = (deps: Deps): Job => ({
  name: "announce changed profiles",
  pauseMs: JOB_PAUSE_MS,
  run: () => endPauses(deps),
});
