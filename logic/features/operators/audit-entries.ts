// What the audit trail records of a call. It goes by the names of fields, so a new method needs no code here.
import { randomBytes } from "node:crypto";
import { shortenToBytes } from "../../../common/shorten.js";
import type { AuditEntry } from "../../../proto/gen/tidings/v1/operators.js";

/** A request is recorded before its handler has checked it, so everything is cut to what a valid one could hold. */
const MAX_ID_BYTES = 128;
const MAX_CONVERSATION_ID_BYTES = 777;
const MAX_REASON_BYTES = 3000;
/** The texts that name or choose something. Any other may be something that a user wrote. */
const RECORDED_TEXTS = new Set(["action", "deviceId", "reportId", "role", "sanction"]);

/** The fields of requests and results that say whom and what they concern. */
export interface Subjects {
  userId?: string;
  userIds?: string[];
  to?: string;
  senderId?: string;
  conversationId?: string;
  seq?: number;
  reason?: string;
  note?: string;
  name?: string;
  items?: Subjects[];
}

export type Target = Pick<AuditEntry, "userId" | "conversationId" | "details" | "reason">;

const cut = (text: string | undefined, maxBytes: number) =>
  shortenToBytes((text ?? "").slice(0, maxBytes + 1).toWellFormed(), maxBytes);

/** No entry that was made at `at` or later has a smaller id. */
export const firstIdAt = (at: number) => Math.max(0, at).toString(16).padStart(12, "0");

let idsMade = 0;

/** The counter orders one node's entries within a millisecond. */
export const newEntryId = (at: number) =>
  firstIdAt(at) + (idsMade++ % 2 ** 32).toString(16).padStart(8, "0") + randomBytes(6).toString("hex");

function detailsOf(request: object): Record<string, string> {
  const details: Record<string, string> = {};
  for (const [field, value] of Object.entries(request) as [string, unknown][]) {
    if (!value || field === "userIds") continue;
    if (typeof value === "number" || typeof value === "boolean") details[field] = String(value);
    else if (typeof value === "string" && RECORDED_TEXTS.has(field)) details[field] = cut(value, MAX_ID_BYTES);
    else if (Array.isArray(value) && value.length > 0) details[field] = String(value.length);
  }
  return details;
}

/** One for each user that the request names, and otherwise one. The result can add what the request left out. */
export function targetsOfChange(method: string, request: Subjects, result: Subjects = {}): Target[] {
  const details = detailsOf(request);
  if (result.seq && !request.seq) details.seq = String(result.seq);
  if (method === "signOutOperator") details.name = cut(request.name, MAX_ID_BYTES);
  const conversationId = cut([request.conversationId, result.conversationId].find(Boolean), MAX_CONVERSATION_ID_BYTES);
  const reason = cut(request.reason ?? request.note, MAX_REASON_BYTES);
  const userIds = request.userIds?.length ? request.userIds : [request.userId ?? request.to ?? result.userId];
  return userIds.map((given) => {
    const userId = cut(given, MAX_ID_BYTES);
    // Only an erasure of the entry's user could remove the reason, so an entry without a user keeps none.
    return { userId, conversationId, details, reason: userId && reason };
  });
}

/** One for each conversation that the result shows something of, or else one for the user that the request names. */
export function targetsOfRead(request: Subjects, result: Subjects): Target[] {
  const userId = cut([request.userId, request.senderId].find(Boolean), MAX_ID_BYTES);
  const details: Target["details"] = request.seq ? { seq: String(request.seq) } : {};
  const named = [request, result, ...(result.items ?? [])].map(({ conversationId }) => conversationId ?? "");
  const conversationIds = [...new Set(named.filter(Boolean))];
  if (conversationIds.length === 0 && userId) conversationIds.push("");
  return conversationIds.map((conversationId) => ({ userId, conversationId, details, reason: "" }));
}
