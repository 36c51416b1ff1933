// Release 0.1.0 may share the database during an upgrade, and does not keep inboxes up to date. The table `workers`
// tells when it last could have written: each of its commits needs a lease with a minute left, held by a bare UUID.
import { randomUUID } from "node:crypto";
import { sql } from "kysely";
import type { Db } from "./database.js";
import { defer } from "./pipeline.js";

/** No ids are made with this number. Its lease stands for nodes that run and hold none. */
const IDLE_WORKER = -1;

/** Later releases never take these leases over, so the latest end only rises. */
export const IS_FIRST_RELEASE_LEASE = sql<boolean>`(length(holder) = 36)`;

export const newLeaseHolder = () => `+${randomUUID()}`;

/** 0 if it has never used this database. */
export async function firstReleaseWritesUntil(db: Db): Promise<number> {
  const { until } = await db
    .selectFrom("workers")
    .select((row) => row.fn.max<number | null>("ends_at").as("until"))
    .where(IS_FIRST_RELEASE_LEASE)
    .executeTakeFirstOrThrow();
  return until ?? 0;
}

export async function noteFirstRelease(db: Db, until: number): Promise<void> {
  const later = sql<number>`case when ends_at < ${until} then ${until} else ends_at end`;
  await db
    .insertInto("workers")
    .values({ worker: IDLE_WORKER, holder: randomUUID(), ends_at: until })
    .onConflict((conflict) => conflict.column("worker").doUpdateSet({ ends_at: later }))
    .execute();
}

/** Keeps it from starting again, for a transaction that stores what it could not read. */
export function excludeFirstRelease(db: Db): Promise<void> {
  const raise = db
    .updateTable("installation")
    .set({ value: "0.2.0" })
    .where("name", "=", "oldestRelease")
    .where("value", "=", "0.1.0");
  return defer(db, raise.compile());
}
