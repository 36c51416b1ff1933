// Stores, lists and bounds the audit trail.
import { z } from "zod";
import { asBuffer, decode, encode } from "../../../common/codec/protobuf.js";
import { checkId, qualify, type Qualified } from "../../../common/ids.js";
import { AuditEntry } from "../../../proto/gen/tidings/v1/operators.js";
import { pageCost } from "../../api/costs.js";
import { fromCursor, nextCursor } from "../../api/cursors.js";
import { query, type Handler } from "../../api/handler.js";
import type { App } from "../../auth/apps.js";
import { checkChoice } from "../../core/model/limits.js";
import { upsertAll } from "../../database/bulk.js";
import type { Db } from "../../database/database.js";
import { firstIdAt, newEntryId, type Target } from "./audit-entries.js";
import type { Deps } from "./deps.js";
import type { Operator } from "./sessions.js";
import { AUDIT_KINDS, type AuditKind } from "./tables.js";

const DELETED_AT_ONCE = 200;

export const OK = "OK";

export function newEntry(operator: Operator, kind: AuditKind, method: string, target: Partial<Target>): AuditEntry {
  const at = Date.now();
  const { name, role } = operator;
  return AuditEntry.create({ ...target, entryId: newEntryId(at), at, operator: name, role, kind, method });
}

/** An entry that is stored already is replaced. */
export const saveEntries = (db: Db, app: string, entries: AuditEntry[]) =>
  upsertAll(
    db,
    "audit",
    ["app", "id"],
    entries.map((entry) => ({
      app,
      id: entry.entryId,
      kind: entry.kind as AuditKind,
      operator: entry.operator,
      user: entry.userId ? qualify(app, entry.userId) : null,
      address: entry.conversationId ? qualify(app, entry.conversationId) : null,
      reason: entry.reason ? Buffer.from(entry.reason) : null,
      payload: encode(AuditEntry, { ...entry, reason: "" }),
    })),
  );

/** The user's id stays, as it does in the log, so that the trail still says who erased whom. */
export const eraseReasons = (db: Db, user: Qualified) =>
  db.updateTable("audit").set({ reason: null }).where("user", "=", user).where("reason", "is not", null).execute();

/** Each kind has its own bound, so that no amount of reading pushes out a change. */
export async function pruneTrail({ database, clock }: Deps, app: App, kind: AuditKind): Promise<void> {
  const ids = database.reads.selectFrom("audit").select("id").where("app", "=", app.name).where("kind", "=", kind);
  const lastKept = await ids
    .orderBy("id", "desc")
    .limit(1)
    .offset(app.auditMaxEntries - 1)
    .executeTakeFirst();
  const firstInTime = firstIdAt(clock.now() - app.auditKeepMs);
  const keptFrom = lastKept && lastKept.id > firstInTime ? lastKept.id : firstInTime;
  const due = ids.where("id", "<", keptFrom).limit(DELETED_AT_ONCE);
  while (true) {
    const found = (await due.execute()).map(({ id }) => id);
    if (found.length === 0) return;
    await database.writes.deleteFrom("audit").where("app", "=", app.name).where("id", "in", found).execute();
  }
}

export const listAuditHandler = ({ database, limits }: Deps): Handler =>
  query(["admin/listAudit"], pageCost(), async (request, caller) => {
    const { kind, operator, userId, conversationId } = request;
    const limit = limits.pageSize(request.limit);
    const before = fromCursor(request.cursor, z.string());
    let entries = database.reads.selectFrom("audit").select(["payload", "reason"]);
    // A qualified id names its app. Asking for the app too would lead SQLite to read the app's whole trail.
    if (!userId && !conversationId) entries = entries.where("app", "=", caller.app.name);
    if (userId) entries = entries.where("user", "=", caller.userNamed("userId", userId));
    if (conversationId) entries = entries.where("address", "=", caller.conversationIn(request).qualified);
    if (kind) entries = entries.where("kind", "=", checkChoice("kind", kind, AUDIT_KINDS));
    if (operator) entries = entries.where("operator", "=", checkId("operator", operator));
    if (before) entries = entries.where("id", "<", before);
    const rows = await entries
      .orderBy("id", "desc")
      .limit(limit + 1)
      .execute();
    const items = limits
      .fitPage(rows.slice(0, limit), ({ payload, reason }) => payload.length + (reason?.length ?? 0))
      .map(({ payload, reason }) => ({
        ...decode(AuditEntry, payload),
        reason: reason ? asBuffer(reason).toString() : "",
      }));
    return { items, nextCursor: nextCursor(rows, items, (last) => last.entryId) };
  });
