import type { Failure } from "../../../proto/gen/tidings/v1/basics.js";
import { Message as Content } from "../../../proto/gen/tidings/v1/event.js";
import type { SendRequest } from "../../../proto/gen/tidings/v1/messages.js";
import { failure } from "../base/error.js";
import { randomId } from "../base/ids.js";
import { encodeParams } from "../connection/methods.js";
import type { Change } from "../model/change.js";
import type { Hold, Message } from "../model/message.js";
import { checkFile, type UploadFile } from "./upload.js";

/** An unsent message survives a night without a network. If it were sent any later, it would surprise its author. */
export const SEND_TIMEOUT_MS = 24 * 60 * 60 * 1000;

/** A message to send. */
export interface Draft extends Partial<Omit<SendRequest, "conversationId" | "to" | "clientSentAt">> {
  /** A file to upload and attach. `type` then defaults to `image` or `file`. */
  file?: UploadFile;
  /** This message neither passes a slow upload, nor is passed while its own file uploads. */
  keepOrder?: boolean;
}

/** A message or a change that the server may not have yet, as the store keeps it. Release 0.1.0 stored this shape too. */
export interface Unsent {
  /** The message. For a change, it holds only the three fields that every record has. */
  params: Partial<SendRequest> & Pick<SendRequest, "conversationId" | "clientId" | "clientSentAt">;
  upload?: { file: UploadFile; name: string };
  keepOrder?: boolean;
  change?: Change;
  /** The database that a change's `seq` refers to. After a restore, the same `seq` may be another message's. */
  epoch?: string;
  /** Its position in the outbox. A retry gets a new one, so it also tells the attempts under one `clientId` apart. */
  turn: number;
  /** When to give up. */
  deadline: number;
  held?: Hold;
  failure?: Failure;
}

/** A record before it has its place in the outbox. */
export type Prepared = Omit<Unsent, "turn" | "deadline">;

export const keyOf = ({ conversationId, clientId }: { conversationId: string; clientId: string }) =>
  `${clientId} ${conversationId}`;

/** The caller may reuse its arrays before the record is sent. */
function copyArrays<T extends { data?: Uint8Array; mentions?: string[] }>(params: T): T {
  const { data, mentions } = params;
  return { ...params, ...(data && { data: Uint8Array.from(data) }), ...(mentions && { mentions: [...mentions] }) };
}

function defaultTypeOf({ file, forwardOf }: Draft): string {
  if (file) return file.type.startsWith("image/") ? "image" : "file";
  return forwardOf ? "" : "text";
}

/** Checks a draft and fixes its `clientId`, under which every attempt is made. */
export function prepareMessage(conversationId: string, draft: Draft): Prepared {
  if (typeof draft !== "object" || !(draft as unknown))
    throw failure("INVALID_FIELD", "A message must be a string, or an object such as { text }.");
  const { file, keepOrder, ...fields } = draft;
  if (file) checkFile(file);
  if (keepOrder !== undefined && typeof keepOrder !== "boolean")
    throw failure("INVALID_FIELD", "keepOrder must be of type boolean.");
  const { forwardOf } = fields;
  if (file && forwardOf) throw failure("INVALID_FIELD", "A forward has its original's file, and takes no other.");
  // A whole message may be given. Its content must not be stored, since a recall could not remove it from there.
  if (forwardOf) fields.forwardOf = { conversationId: forwardOf.conversationId, seq: forwardOf.seq };
  const type = fields.type ?? defaultTypeOf(draft);
  const params = { ...fields, type, conversationId, clientId: fields.clientId ?? randomId(), clientSentAt: Date.now() };
  encodeParams("send", params);
  return { params: copyArrays(params), keepOrder, upload: file && { file, name: file.name ?? "file" } };
}

export function prepareChange(change: Change, epoch: string): Prepared {
  encodeParams(change.method, change.params);
  return {
    params: { conversationId: change.params.conversationId, clientId: randomId(), clientSentAt: Date.now() },
    change: change.method === "edit" ? { method: "edit", params: copyArrays(change.params) } : change,
    epoch,
  };
}

/** Returns the message that `conversation.messages` shows for an unsent one. */
export function preview({ params, upload }: Unsent, senderId: string): Message {
  const attachment = upload && { name: upload.name, contentType: upload.file.type, size: upload.file.size };
  const content = Content.fromPartial(attachment ? { ...params, attachment } : params);
  if (params.forwardOf) content.forwarded = true;
  return Object.assign(content, {
    conversationId: params.conversationId,
    seq: 0,
    senderId,
    sentAt: params.clientSentAt,
    mine: true,
    status: "sending" as const,
  });
}
