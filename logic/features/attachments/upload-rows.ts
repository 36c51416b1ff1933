// An upload's row. Each step changes it only from the state that the step expects, so that nodes need no other lock.
import { sql, type Selectable } from "kysely";
import { decode, encode } from "../../../common/codec/protobuf.js";
import { Refusal } from "../../../common/errors.js";
import type { ConversationRef } from "../../../common/ids.js";
import { Attachment } from "../../../proto/gen/tidings/v1/event.js";
import type { Caller } from "../../auth/caller.js";
import { bulkWrite, type DecisionContext, type ExtraWrite } from "../../core/writer/command.js";
import type { ContentChange } from "../../core/writer/content-change.js";
import { batchedQuery, selectInChunks } from "../../database/bulk.js";
import { Conflict, type Db } from "../../database/database.js";
import type { Tables } from "../../database/tables.js";
import type { Picture } from "./photos/decoder.js";

export type UploadRow = Selectable<Tables["uploads"]>;

const BLANKED = { user: null, name: "", content_type: "", picture: null };

export const storedPicture = (picture: Picture) => encode(Attachment, Attachment.create(picture));

export const findUpload = batchedQuery(async (db, ids: string[]): Promise<(UploadRow | undefined)[]> => {
  const rows = await selectInChunks(ids, (chunk) => db.selectFrom("uploads").selectAll().where("id", "in", chunk));
  const byId = new Map(rows.map((row) => [row.id, row]));
  return ids.map((id) => byId.get(id));
});

const isOwn = (upload: UploadRow | undefined, caller: Caller, ref: ConversationRef): upload is UploadRow =>
  upload?.user === caller.user && upload.address === ref.qualified;

/** An upload that the caller has made for this conversation, and not yet sent. */
export async function findOwnUpload(db: Db, id: string, caller: Caller, ref: ConversationRef) {
  const upload = await findUpload(db, id);
  return isOwn(upload, caller, ref) ? upload : undefined;
}

/** Applies `changes` only if the upload is in the state `from`, and returns whether it was. */
export async function moveUpload(
  db: Db,
  id: string,
  from: UploadRow["state"],
  changes: Partial<UploadRow>,
): Promise<boolean> {
  const update = db.updateTable("uploads").set(changes).where("id", "=", id).where("state", "=", from);
  return (await update.executeTakeFirst()).numUpdatedRows > 0n;
}

/**
 * An update that discards uploads, to which the caller adds a `where`. The next sweep removes their files. A file that
 * a report holds stays, and goes on counting against its owner's quota.
 */
export const discardUploads = (db: Db) =>
  db.updateTable("uploads").set({
    ...BLANKED,
    state: "discarded",
    owner: sql`case when holds > 0 then owner end`,
    due_at: sql`case when holds = 0 then 0 end`,
  });

export async function discardUnsent(db: Db, id: string): Promise<void> {
  await discardUploads(db).where("id", "=", id).where("state", "in", ["empty", "filled"]).execute();
}

/** Keeps a sent file until `releaseUpload`. Returns false if it has been discarded. */
export async function holdUpload(db: Db, id: string): Promise<boolean> {
  const update = db.updateTable("uploads").set({ holds: sql`holds + 1` });
  return (await update.where("id", "=", id).where("state", "=", "sent").executeTakeFirst()).numUpdatedRows > 0n;
}

export async function releaseUpload(db: Db, id: string): Promise<void> {
  await db
    .updateTable("uploads")
    .set({ holds: sql`holds - 1` })
    .where("id", "=", id)
    .execute();
  await discardUploads(db).where("id", "=", id).where("state", "=", "discarded").execute();
}

export async function discardPrunedUploads(db: Db, conversation: number, throughSeq: number): Promise<void> {
  await discardUploads(db).where("conversation", "=", conversation).where("seq", "<=", throughSeq).execute();
}

export const findSentUploads = (db: Db, conversation: number, afterSeq: number, throughSeq: number) =>
  db
    .selectFrom("uploads")
    .select("id")
    .where("conversation", "=", conversation)
    .where("holds", "=", 0)
    .where("seq", ">", afterSeq)
    .where("seq", "<=", throughSeq)
    .execute();

const discardUpload = bulkWrite<string>(async ({ db }, ids) => {
  await selectInChunks(ids, (chunk) => discardUploads(db).where("id", "in", chunk));
});

const markSent = bulkWrite<Pick<UploadRow, "id" | "conversation" | "seq">>(async ({ db }, sent) => {
  for (const { id, ...place } of sent) {
    if (!(await moveUpload(db, id, "filled", { ...BLANKED, ...place, state: "sent", due_at: null })))
      throw new Conflict("an upload has gone");
  }
});

export function uploadWrites({ kind, state, seq, before, after }: ContentChange): ExtraWrite[] | undefined {
  if (kind === "added" && after.attachment)
    return [markSent({ conversation: state.key, seq, id: after.attachment.attachmentId })];
  if (kind === "removed" && before?.attachment) return [discardUpload(before.attachment.attachmentId)];
  return undefined;
}

/** The attachment for a new message. It refuses an upload that the caller may not send in this conversation. */
export function attachmentOf(
  upload: UploadRow | undefined,
  { state, now }: DecisionContext,
  caller: Caller,
): Attachment {
  if (!isOwn(upload, caller, state.ref) || upload.due_at! <= now) throw new Refusal("ATTACHMENT_NOT_FOUND");
  if (upload.state !== "filled")
    throw new Refusal("ATTACHMENT_NOT_FOUND", "This upload does not have its bytes yet. PUT them to its url first.");
  const { id, name, content_type, size, picture } = upload;
  return { ...(picture && decode(Attachment, picture)), attachmentId: id, name, contentType: content_type, size };
}
