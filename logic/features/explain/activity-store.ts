// A user has one row of connections and one of refusals, so neither can push out the other, nor anyone else's.
import { addConnection, addRefusals, emptyActivity, lastTimeOf } from "../../../common/activity.js";
import { isFromTheFuture } from "../../../common/clock.js";
import { decode, encode } from "../../../common/codec/protobuf.js";
import { groupBy } from "../../../common/collections.js";
import type { Qualified } from "../../../common/ids.js";
import { Activity } from "../../../proto/gen/tidings/internal/v1/records.js";
import { insertAll, upsertAll } from "../../database/bulk.js";
import type { Db } from "../../database/database.js";
import type { Deps } from "./deps.js";
import { withoutErased } from "./lifetime.js";
import type { ActivityKind } from "./tables.js";

const KINDS: ActivityKind[] = ["connections", "refusals"];

/** Decodes a row, without the entries from before `since`. */
function activityIn(payload: Uint8Array | undefined, since: number): Activity {
  if (!payload) return emptyActivity();
  const activity = decode(Activity, payload);
  const isKept = (time: number) => time >= since && !isFromTheFuture(time);
  activity.connections = activity.connections.filter((connection) => isKept(lastTimeOf(connection)));
  activity.refusals = activity.refusals.filter(({ lastAt }) => isKept(lastAt));
  if (!isKept(activity.since)) activity.since = 0;
  return activity;
}

async function addToRows(db: Db, kind: ActivityKind, items: Activity[], since: number): Promise<void> {
  if (items.length === 0) return;
  const users = items.map(({ user }) => user as Qualified);
  const stored = await db
    .selectFrom("user_activity")
    .select(["user", "payload"])
    .where("user", "in", users)
    .where("kind", "=", kind)
    .forUpdate()
    .execute();
  const payloads = new Map(stored.map(({ user, payload }) => [user, payload]));
  const recorded_at = Date.now();
  const rows = items.map((added, i) => {
    const user = users[i]!;
    const activity = activityIn(payloads.get(user), since);
    if (kind === "connections") {
      activity.since = Math.max(activity.since, added.since);
      for (const connection of added.connections) addConnection(activity, connection);
    } else {
      for (const refusals of added.refusals) addRefusals(activity, refusals);
    }
    return { user, kind, recorded_at, payload: encode(Activity, activity) };
  });
  // A missing row cannot be locked, so it is inserted. Of two transactions that found none, one runs again.
  const byExistence = groupBy(rows, ({ user }) => payloads.has(user));
  await insertAll(db, "user_activity", byExistence.get(false) ?? []);
  await upsertAll(db, "user_activity", ["user", "kind"], byExistence.get(true) ?? []);
}

/** Each user is in `reported` once. */
export async function storeActivity({ transact, settings }: Deps, reported: Activity[]): Promise<void> {
  if (settings.recordKeepMs === 0) return;
  const since = Date.now() - settings.recordKeepMs;
  await transact(async ({ db }) => {
    const items = await withoutErased(db, reported);
    for (const kind of KINDS) {
      const withEntries = items.filter((item) => item[kind].length > 0);
      await addToRows(db, kind, withEntries, since);
    }
  });
}

export async function loadActivity(db: Db, user: Qualified, since: number): Promise<Activity> {
  const rows = await db.selectFrom("user_activity").select(["kind", "payload"]).where("user", "=", user).execute();
  const ofKind = (kind: ActivityKind) => activityIn(rows.find((row) => row.kind === kind)?.payload, since);
  const { connections, since: fullSince } = ofKind("connections");
  return { user, connections, refusals: ofKind("refusals").refusals, since: Math.max(since, fullSince) };
}
