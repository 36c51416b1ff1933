// How a user reports a message or another user.
import { hash, randomBytes } from "node:crypto";
import { KeyedMutex } from "../../../common/async/keyed-mutex.js";
import { encode } from "../../../common/codec/protobuf.js";
import { Refusal } from "../../../common/errors.js";
import { qualify } from "../../../common/ids.js";
import { BYTES_PER_WORK_UNIT } from "../../../common/rate-limit.js";
import { Report, type ReportRequest } from "../../../proto/gen/tidings/v1/moderation.js";
import { OWN_QUERIES } from "../../api/costs.js";
import { command, type Handler } from "../../api/handler.js";
import type { Caller } from "../../auth/caller.js";
import { checkLength } from "../../core/model/limits.js";
import type { Db } from "../../database/database.js";
import { uploadIdIn } from "../attachments/avatars/avatar-rows.js";
import { holdUpload } from "../attachments/upload-rows.js";
import { recordReport } from "../feed/recording.js";
import { findJob } from "../jobs/stored-jobs.js";
import { quotaFull } from "../quotas/quota.js";
import { readProfiles } from "../users/profile-rows.js";
import type { Deps } from "./deps.js";
import { MAX_TEXT_LENGTH } from "./report-rows.js";

const newId = (now: number) => now.toString(16).padStart(12, "0") + randomBytes(10).toString("hex");

/** What the caller sees now of the message or the user. */
async function evidenceFor(deps: Deps, request: ReportRequest, caller: Caller): Promise<Report> {
  const { conversationId, seq, userId } = request;
  if (userId) {
    const [profile] = await readProfiles(deps.database.reads, [caller.userNamed("userId", userId)]);
    return Report.create({ userId, profile });
  }
  const view = await deps.reader.open(caller.conversationIn(request), caller);
  const event = await deps.history.event(view, seq);
  if (!event?.message || event.message.recalled) throw new Refusal("MESSAGE_NOT_FOUND");
  // Reactions are other people's, whose erasure would not reach them here.
  const message = { ...event.message, reactions: [], revisedSeq: event.message.editedSeq };
  return { ...Report.create({ userId: event.senderId, conversationId, seq, sentAt: event.sentAt }), message };
}

async function requireRoom(db: Db, { app, user }: Caller): Promise<void> {
  const { open } = await db
    .selectFrom("reports")
    .select((row) => row.fn.countAll<number | string>().as("open"))
    .where("reporter", "=", user)
    .where("state", "=", "open")
    .executeTakeFirstOrThrow();
  if (Number(open) >= app.quotas.openReports) throw quotaFull(app, { name: "openReports", unit: "open reports" });
}

async function store(deps: Deps, caller: Caller, evidence: Report, reason: string): Promise<string> {
  const app = caller.app.name;
  const { userId, conversationId, seq, message, profile } = evidence;
  const seen = encode(Report, { ...evidence, reporterId: caller.user });
  caller.extraCost += seen.length / BYTES_PER_WORK_UNIT;
  const repeat_key = hash("sha256", seen);
  const fileId = message?.attachment?.attachmentId ?? uploadIdIn(profile?.avatar);

  return deps.transact(async ({ db }) => {
    const earlier = await db.selectFrom("reports").select("id").where("repeat_key", "=", repeat_key).executeTakeFirst();
    if (earlier) return earlier.id;
    if (!caller.viaApiKey) await requireRoom(db, caller);
    // An erasure deletes reports first and messages later, so a report that is made in between would outlive it.
    if (message && (await findJob(db, { app, kind: "erase", subject: userId }))) throw new Refusal("MESSAGE_NOT_FOUND");
    const upload_id = fileId && (await holdUpload(db, fileId)) ? fileId : null;
    // A user is reported even if their avatar has just been replaced.
    if (message?.attachment && !upload_id) throw new Refusal("MESSAGE_NOT_FOUND");
    const reportedAt = Date.now();
    const id = newId(reportedAt);
    await db
      .insertInto("reports")
      .values({
        id,
        app,
        state: "open",
        reporter: caller.user,
        reason: Buffer.from(reason),
        user: qualify(app, userId),
        repeat_key,
        upload_id,
        address: message?.attachment ? qualify(app, conversationId) : null,
        seq,
        payload: encode(Report, { ...evidence, reportedAt }),
        resolved_at: 0,
      })
      .execute();
    await recordReport(deps, db, app, id);
    return id;
  });
}

export function reportHandler(deps: Deps): Handler {
  // One report of a user at a time, so that several together cannot pass the quota.
  const mutex = new KeyedMutex();
  return command(["chat/report"], OWN_QUERIES, (request, caller) => {
    const { conversationId, seq, userId, reason } = request;
    if (userId ? conversationId || seq : !conversationId || !seq)
      throw new Refusal("INVALID_FIELD", "Give either conversationId and seq, or userId.");
    checkLength("reason", reason, MAX_TEXT_LENGTH);
    return mutex.run(caller.user, evidenceFor(deps, request, caller), async (evidence) => {
      if (evidence.userId === caller.userId) throw new Refusal("INVALID_FIELD", "You cannot report yourself.");
      return { reportId: await store(deps, caller, evidence, reason) };
    });
  });
}
