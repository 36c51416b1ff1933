// Acts on a report and resolves it, in one call. It is resolved last, so a call that fails halfway can be repeated.
import { Refusal } from "../../../common/errors.js";
import { checkId } from "../../../common/ids.js";
import { shorten } from "../../../common/shorten.js";
import type { ActOnReportRequest } from "../../../proto/gen/tidings/v1/console.js";
import type { Report } from "../../../proto/gen/tidings/v1/moderation.js";
import { relay, type Handler } from "../../api/handler.js";
import type { Caller } from "../../auth/caller.js";
import { endOf, MAX_REASON_LENGTH } from "../../auth/sanctions.js";
import { checkChoice, checkLength } from "../../core/model/limits.js";
import type { Deps } from "./deps.js";
import { MAX_TEXT_LENGTH, reportOf } from "./report-rows.js";

const SANCTIONS = {
  silence: { method: "admin/silenceUser", end: "silencedUntil" },
  ban: { method: "admin/banUser", end: "bannedUntil" },
} as const;

const asBackend = ({ app }: Caller) => ({ app: app.name, userId: "", viaApiKey: true });

async function requireOpenReport({ database }: Deps, reportId: string, { app }: Caller): Promise<Report> {
  const row = await database.reads
    .selectFrom("reports")
    .selectAll()
    .where("id", "=", checkId("reportId", reportId))
    .executeTakeFirst();
  if (row?.app !== app.name) throw new Refusal("REPORT_NOT_FOUND");
  if (row.state !== "open") throw new Refusal("TOO_LATE", "This report has been resolved already.");
  return reportOf(row);
}

async function recall({ router }: Deps, { conversationId, seq }: Report, caller: Caller): Promise<void> {
  try {
    await router.call("admin/recall", { conversationId, seq }, asBackend(caller));
  } catch (error) {
    const isGone = error instanceof Refusal && ["MESSAGE_NOT_FOUND", "NOT_FOUND"].includes(error.reason);
    if (!isGone) throw error;
  }
}

async function punish({ router }: Deps, userId: string, request: ActOnReportRequest, caller: Caller): Promise<void> {
  const { durationMs, note } = request;
  const { method, end } = SANCTIONS[request.sanction as keyof typeof SANCTIONS];
  const standing = await router.call("admin/getUser", { userId }, asBackend(caller));
  if (standing[end] >= endOf(Date.now(), durationMs)) return;
  const reason = shorten(note, (text) => text.length <= MAX_REASON_LENGTH);
  await router.call(method, { userId, durationMs, reason, remove: false }, asBackend(caller));
}

export const actOnReportHandler = (deps: Deps): Handler =>
  relay(["admin/actOnReport"], async (request, caller) => {
    const { reportId, sanction, note } = request;
    checkLength("note", note, MAX_TEXT_LENGTH);
    if (sanction) checkChoice("sanction", sanction, Object.keys(SANCTIONS));
    const report = await requireOpenReport(deps, reportId, caller);
    if (request.recall && !report.conversationId)
      throw new Refusal("INVALID_FIELD", "This report is of a user, so it has no message to recall.");
    if (sanction && !report.userId)
      throw new Refusal("INVALID_FIELD", "The system sent this message, so there is nobody to silence or ban.");

    if (request.recall) await recall(deps, report, caller);
    if (sanction) await punish(deps, report.userId, request, caller);
    return deps.router.call("admin/resolveReport", { reportId, note }, asBackend(caller));
  });
