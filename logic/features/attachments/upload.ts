// Reserves an upload, and receives its bytes over HTTP.
import { randomBytes } from "node:crypto";
import type { IncomingMessage } from "node:http";
import { Refusal, tooLarge } from "../../../common/errors.js";
import type { Qualified } from "../../../common/ids.js";
import type { CreateUploadRequest } from "../../../proto/gen/tidings/v1/attachments.js";
import type { Caller } from "../../auth/caller.js";
import { checkBytes, checkLength } from "../../core/model/limits.js";
import type { Db } from "../../database/database.js";
import { quotaFull } from "../quotas/quota.js";
import type { Deps } from "./deps.js";
import { removeUploadFiles, type FileStore } from "./store.js";
import { findUpload, moveUpload, type UploadRow } from "./upload-rows.js";

/** In UTF-16 units, as Windows and macOS count. That is at most 765 bytes. */
const MAX_NAME_LENGTH = 255;
const MAX_TYPE_BYTES = 255;
/** Adding up this many of a user's files costs one unit. */
const FILES_PER_UNIT = 1000;

export function checkUpload({ settings }: Deps, { name, contentType, size }: CreateUploadRequest): void {
  checkLength("name", name, MAX_NAME_LENGTH);
  checkBytes("contentType", contentType, MAX_TYPE_BYTES);
  if (size > settings.maxAttachmentBytes)
    throw tooLarge("The attachment", settings.maxAttachmentBytes, "bytes", "TIDINGS_MAX_ATTACHMENT_BYTES");
}

async function requireFewUnsent(db: Db, { settings }: Deps, { user }: Caller): Promise<void> {
  const { unsent } = await db
    .selectFrom("uploads")
    .select((row) => row.fn.countAll<number | string>().as("unsent"))
    .where("user", "=", user)
    .executeTakeFirstOrThrow();
  if (Number(unsent) <= settings.maxUnsentUploads) return;
  throw new Refusal(
    "FULL",
    `You have ${settings.maxUnsentUploads} unsent uploads (TIDINGS_MAX_UNSENT_UPLOADS). Send some, or let them expire.`,
  );
}

async function requireWithinQuotas(db: Db, caller: Caller): Promise<void> {
  const { app, user } = caller;
  const { storedFiles, storedBytes } = app.quotas;
  const owned = db
    .selectFrom("uploads")
    .select("size")
    .where("owner", "=", user)
    .limit(storedFiles + 1);
  const { files, bytes } = await db
    .selectFrom(owned.as("owned"))
    .select(({ fn }) => [fn.countAll<number | string>().as("files"), fn.sum<number | string>("size").as("bytes")])
    .executeTakeFirstOrThrow();
  caller.extraCost += Number(files) / FILES_PER_UNIT;
  if (Number(files) > storedFiles) throw quotaFull(app, { name: "storedFiles", unit: "files" });
  if (Number(bytes) > storedBytes) throw quotaFull(app, { name: "storedBytes", unit: "bytes of files" });
}

/** Adds the row first and counts afterwards, so that two nodes at once cannot pass a limit together. */
export async function reserveUpload(
  deps: Deps,
  caller: Caller,
  address: Qualified,
  { name, contentType, size }: CreateUploadRequest,
): Promise<{ id: string; dueAt: number }> {
  const { reads, writes } = deps.database;
  const { app, user, viaApiKey } = caller;
  const id = randomBytes(16).toString("hex");
  const dueAt = Date.now() + app.uploadLifeMs;
  const file = { name, content_type: contentType || "application/octet-stream", size };
  await writes
    .insertInto("uploads")
    .values({
      id,
      state: "empty",
      user,
      owner: viaApiKey ? null : user,
      address,
      ...file,
      due_at: dueAt,
    })
    .execute();
  try {
    await requireFewUnsent(reads, deps, caller);
    if (!viaApiKey) await requireWithinQuotas(reads, caller);
  } catch (error) {
    await writes.deleteFrom("uploads").where("id", "=", id).execute();
    throw error;
  }
  return { id, dueAt };
}

function wrongLength(length: number, size: number): Refusal {
  if (length > size) return tooLarge("The body", size, "bytes, which is the size given to createUpload");
  return new Refusal("INVALID_FIELD", `The body has ${length} bytes, and createUpload was given the size ${size}.`);
}

/** Yields a body of exactly `size` bytes. It leaves the request open when it fails, so that the refusal can be sent. */
async function* readBody(size: number, request: IncomingMessage, failed: (refusal: Refusal) => Refusal) {
  let length = 0;
  try {
    for await (const chunk of request.iterator({ destroyOnReturn: false }) as AsyncIterable<Buffer>) {
      length += chunk.length;
      if (length > size) break;
      yield chunk;
    }
  } catch {
    throw failed(new Refusal("MALFORMED", "The body was cut off."));
  }
  if (length !== size) throw failed(wrongLength(length, size));
}

async function write(store: FileStore, { id, size, due_at }: UploadRow, request: IncomingMessage) {
  const ended = new AbortController();
  const cutOff = () => {
    ended.abort();
    request.destroy();
  };
  const expiry = setTimeout(cutOff, due_at! - Date.now());
  // The port drops a stalled connection, and a store that is not reading would not notice.
  const onClose = () => request.complete || ended.abort();
  request.once("close", onClose);
  // The body's refusal is kept here, because a store may wrap the error that its source throws.
  let refusal = undefined as Refusal | undefined;
  const bytes = readBody(size, request, (bodyRefusal) => {
    refusal = bodyRefusal;
    return bodyRefusal;
  });
  try {
    await store.write(id, size, bytes, ended.signal);
  } catch (error) {
    throw refusal ?? error;
  } finally {
    clearTimeout(expiry);
  }
}

/** Stores an upload's bytes by `writeBytes`, which returns the changes to its row. Only one attempt runs at a time. */
export async function fill(
  { database, log }: Deps,
  store: FileStore,
  id: string,
  writeBytes: () => Promise<Partial<UploadRow> | undefined>,
): Promise<void> {
  const db = database.writes;
  if (!(await moveUpload(db, id, "empty", { state: "filling" })))
    throw new Refusal("UNAVAILABLE", "This upload is being received already. Try again, or create another.");
  let changes;
  try {
    changes = await writeBytes();
  } catch (error) {
    // If the removal fails too, the sweep removes the partial file with its row.
    await removeUploadFiles(store, id).catch(() => undefined);
    await moveUpload(db, id, "filling", { state: "empty" });
    if (error instanceof Refusal) throw error;
    log.warn({ err: error }, "could not store an upload");
    throw new Refusal("UNAVAILABLE", "The file could not be stored. Try again.");
  }
  if (await moveUpload(db, id, "filling", { ...changes, state: "filled" })) return;
  // The upload was discarded meanwhile, and the sweep may have run before the file was complete.
  await removeUploadFiles(store, id);
  throw new Refusal("ATTACHMENT_NOT_FOUND");
}

/**
 * Stores a request's body, and then lets `finish` work on it. An upload accepts bytes only once, so that a message's
 * attachment can never be swapped.
 */
export async function receive(
  deps: Deps,
  store: FileStore,
  id: string,
  request: IncomingMessage,
  finish: (upload: UploadRow) => Promise<Partial<UploadRow>> | undefined,
): Promise<void> {
  const upload = await findUpload(deps.database.writes, id);
  if (!upload || upload.state === "discarded") throw new Refusal("ATTACHMENT_NOT_FOUND");
  const { size, state } = upload;
  if (state === "filled" || state === "sent") throw new Refusal("FORBIDDEN", "This upload already has its bytes.");
  const length = Number(request.headers["content-length"] ?? size);
  if (length !== size) throw wrongLength(length, size);
  await fill(deps, store, id, async () => {
    await write(store, upload, request);
    return finish(upload);
  });
}
