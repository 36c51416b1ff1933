// Serves an attachment's bytes over HTTP.
import { create as dispositionOf } from "content-disposition";
import type { FastifyReply } from "fastify";
import parseRange from "range-parser";
import { Refusal } from "../../../common/errors.js";
import type { ConversationRef } from "../../../common/ids.js";
import type { Attachment } from "../../../proto/gen/tidings/v1/event.js";
import { bannedAmong } from "../../auth/bans.js";
import { Caller } from "../../auth/caller.js";
import { requireAccess } from "../../core/model/permissions.js";
import type { Deps } from "./deps.js";
import type { Reader } from "./signed-urls.js";
import { thumbnailIdOf, type ByteRange, type FileStore } from "./store.js";

/** What a browser shows without running anything. SVG and PDF can hold scripts, so they are downloads. */
const HARMLESS_TYPE =
  /^(image\/(png|apng|jpeg|gif|webp|avif|bmp|heic|heif)|(audio|video)\/(mp4|mpeg|webm|ogg|wav|aac|flac|x-m4a|quicktime))(?=\s*(;|$))/i;
const UNSATISFIABLE = -1;

const SECURITY_HEADERS = {
  "x-content-type-options": "nosniff",
  "content-security-policy": "sandbox",
  "cross-origin-resource-policy": "cross-origin",
  "referrer-policy": "no-referrer",
  "accept-ranges": "bytes",
  "access-control-expose-headers": "content-disposition, content-range, etag",
};

/** A browser may keep the bytes, but must ask each time whether it may still show them. */
const ALWAYS_ASK = "private, no-cache";

interface ServedFile extends Omit<Attachment, "attachmentId"> {
  id: string;
  cacheControl?: string;
}

/** A photo that has no thumbnail stands in for its own. */
export function fileOf(attachment: Attachment, wantsThumbnail = false): ServedFile {
  const { attachmentId, thumbnailSize } = attachment;
  if (!wantsThumbnail || !thumbnailSize) return { ...attachment, id: attachmentId };
  return { id: thumbnailIdOf(attachmentId), name: "thumbnail.webp", contentType: "image/webp", size: thumbnailSize };
}

/** The user for whom a URL was made, unless they have been banned since. */
export async function readerNamed({ apps, database }: Deps, { app: appName, userId }: Reader): Promise<Caller> {
  const app = apps.named(appName);
  if (!app) throw new Refusal("NOT_FOUND");
  const caller = Caller.user(app, userId);
  if ((await bannedAmong(database.reads, [caller.user])).size > 0) throw new Refusal("USER_BANNED");
  return caller;
}

/** Checks that the caller may see the attachment. It runs when a signed URL is made, and again each time it is used. */
export async function visibleAttachment(
  { reader, history, database, findReportedFile }: Deps,
  ref: ConversationRef,
  caller: Caller,
  seq: number,
): Promise<Attachment> {
  const reported = caller.isSystem && (await findReportedFile(database.reads, ref, seq));
  if (reported) return reported;
  const view = await reader.open(ref, caller);
  requireAccess(view.state, caller);
  const message = (await history.event(view, seq))?.message;
  if (!message || message.recalled) throw new Refusal("MESSAGE_NOT_FOUND");
  if (!message.attachment) throw new Refusal("ATTACHMENT_NOT_FOUND", "This message has no attachment.");
  return message.attachment;
}

async function openFile(store: FileStore, id: string, range: ByteRange | undefined, log: Deps["log"]) {
  const body = await store.read(id, range).catch((error: unknown) => {
    log.warn({ err: error }, "could not read an attachment");
    throw new Refusal("UNAVAILABLE", "The file could not be read. Try again.");
  });
  if (!body) throw new Refusal("ATTACHMENT_NOT_FOUND", "The store no longer has this file.");
  return body;
}

export async function serve(
  { log }: Deps,
  store: FileStore,
  { id, name, contentType, size, cacheControl = ALWAYS_ASK }: ServedFile,
  reply: FastifyReply,
): Promise<FastifyReply> {
  const { headers, method } = reply.request;
  const etag = `"${id}"`;
  reply.headers({ ...SECURITY_HEADERS, "cache-control": cacheControl, etag });
  if (headers["if-none-match"]?.includes(etag)) return reply.code(304).send();

  const wantsRange = headers.range?.startsWith("bytes=") && (headers["if-range"] ?? etag) === etag;
  const ranges = wantsRange ? parseRange(size, headers.range!, { combine: true }) : [];
  if (ranges === UNSATISFIABLE) return reply.code(416).header("content-range", `bytes */${size}`).send();
  // HTTP lets a server answer a malformed or many-part range with the whole file.
  const range = Array.isArray(ranges) && ranges.length === 1 ? ranges[0] : undefined;

  const body = method === "HEAD" ? undefined : await openFile(store, id, range, log);

  const shownType = HARMLESS_TYPE.exec(contentType)?.[0].toLowerCase();
  if (range) reply.code(206).header("content-range", `bytes ${range.start}-${range.end}/${size}`);
  return reply
    .type(shownType ?? "application/octet-stream")
    .header("content-length", range ? range.end - range.start + 1 : size)
    .header("content-disposition", dispositionOf(name || undefined, { type: shownType ? "inline" : "attachment" }))
    .send(body);
}
