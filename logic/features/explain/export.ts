import type { Qualified } from "../../../common/ids.js";
import type { UserExport } from "../../../proto/gen/tidings/v1/sync.js";
import { loadActivity } from "./activity-store.js";
import { describeActivity } from "./activity.js";
import type { Deps } from "./deps.js";
import { readRecordsSince } from "./lifetime.js";
import { attemptOf } from "./notification-store.js";

const MAX_EXPORTED_RECORDS = 1000;

export async function exportRecords(deps: Deps, user: Qualified): Promise<Partial<UserExport>> {
  const since = await readRecordsSince(deps);
  // An export has only what is stored, so an open connection shows without its end.
  const { connections, refusals } = describeActivity(await loadActivity(deps.database.reads, user, since), []);
  const rows = await deps.database.reads
    .selectFrom("notification_records")
    .selectAll()
    .where("user", "=", user)
    .limit(MAX_EXPORTED_RECORDS)
    .execute();
  const notifications = rows
    .filter(({ recorded_at }) => recorded_at >= since)
    .map((row) => ({
      conversationId: row.conversation_id,
      seq: row.to_seq || row.from_seq,
      at: row.recorded_at,
      heldBecause: row.target ? "" : row.outcome,
      attempt: row.target ? attemptOf(row) : undefined,
    }));
  return { connections, refusals, notifications };
}
