import type { Failure } from "../../../proto/gen/tidings/v1/basics.js";
import { Message as Content } from "../../../proto/gen/tidings/v1/event.js";
import type { SendRequest } from "../../../proto/gen/tidings/v1/messages.js";
import type { Message } from "../conversation/message.js";
import { failure, TidingsError } from "../error.js";
import { randomId } from "../ids.js";
import { encodeParams } from "../link/methods.js";

/** A message to send. */
export interface Draft extends Partial<Omit<SendRequest, "conversationId" | "to" | "clientSentAt">> {
  /** A file to upload and attach. `type` then defaults to `image` or `file`. */
  file?: Blob & { name?: string };
}

/** A message that the server may not have yet, as the store keeps it. */
export interface Unsent {
  params: Partial<SendRequest> & Pick<SendRequest, "conversationId" | "clientId" | "clientSentAt">;
  upload?: { file: Blob; name: string };
  /** Orders the messages that were written in the same millisecond. */
  turn: number;
  /** When to give up. */
  deadline: number;
  failure?: Failure;
}

/** Checks a draft and fixes its `clientId`, under which every attempt is made. */
export function prepare(conversationId: string, draft: Draft, turn: number, timeoutMs: number): Unsent {
  if (typeof draft !== "object" || !(draft as unknown))
    throw failure("INVALID_FIELD", "A message must be a string, or an object such as { text }.");
  const { file, ...fields } = draft;
  if (file && typeof file.stream !== "function") throw failure("INVALID_FIELD", "file must be a File or a Blob.");
  const type = fields.type ?? (file ? (file.type.startsWith("image/") ? "image" : "file") : "text");
  const params = { ...fields, type, conversationId, clientId: fields.clientId ?? randomId(), clientSentAt: Date.now() };
  encodeParams("send", params);
  // The caller may reuse its buffer before this message has had its turn.
  if (params.data) params.data = Uint8Array.from(params.data);
  return { params, turn, deadline: Date.now() + timeoutMs, upload: file && { file, name: file.name ?? "file" } };
}

/** How an unsent message looks among the others. */
export function preview({ params, upload, failure }: Unsent, senderId: string): Message {
  const attachment = upload && { name: upload.name, contentType: upload.file.type, size: upload.file.size };
  const content = Content.fromPartial(attachment ? { ...params, attachment } : params);
  const state = failure
    ? { status: "failed" as const, error: new TidingsError(failure) }
    : { status: "sending" as const };
  return Object.assign(content, state, {
    conversationId: params.conversationId,
    seq: 0,
    senderId,
    sentAt: params.clientSentAt,
    mine: true,
  });
}
