import { Refusal } from "../../../common/errors.js";
import { checkId } from "../../../common/ids.js";
import type { Message } from "../../../proto/gen/tidings/v1/event.js";
import type { SendRequest } from "../../../proto/gen/tidings/v1/messages.js";
import type { Caller } from "../../auth/caller.js";
import type { Limits } from "../../core/model/limits.js";
import { isOnlyText } from "../../core/model/message.js";

/** Validates what needs no conversation, and builds the message. The writer gives it its id. */
export function messageIn(request: SendRequest, caller: Caller, limits: Limits): Message {
  const { text, data, attachmentId, replyToSeq, mentionAll, clientSentAt, streaming, urgent } = request;
  const type = request.type ? checkId("type", request.type) : "text";
  limits.content(text, data);
  if (!text && !streaming && isOnlyText(type, data, attachmentId))
    throw new Refusal("INVALID_FIELD", "text is empty, and the message has nothing else.");
  if (attachmentId) checkId("attachmentId", attachmentId);
  else if (type === "image" || type === "file")
    throw new Refusal("INVALID_FIELD", `A message of type ${type} needs an attachmentId. Call createUpload first.`);
  if (streaming && caller.isSystem)
    throw new Refusal("FORBIDDEN", "The system cannot stream. Send as a user, with the header tidings-user.");
  if (type === "notice" && !caller.viaApiKey) throw new Refusal("FORBIDDEN", "Only the backend sends a notice.");
  if (urgent && !caller.viaApiKey && !caller.app.usersMaySendUrgent) {
    throw new Refusal("FORBIDDEN", "In this app only the backend sends urgent messages.");
  }
  if (request.alsoToTimeline && !request.threadSeq)
    throw new Refusal("INVALID_FIELD", "alsoToTimeline is for a reply in a thread. Give threadSeq too.");
  return {
    messageId: "",
    clientId: checkId("clientId", request.clientId),
    text,
    type,
    data,
    attachment: undefined,
    replyToSeq,
    mentions: request.mentions.length > 0 ? limits.ids("mentions", request.mentions) : request.mentions,
    mentionAll,
    clientSentAt,
    editedAt: 0,
    recalled: false,
    streaming,
    interrupted: false,
    urgent,
    reactions: [],
    revisedSeq: 0,
    editedSeq: 0,
    forwarded: request.forwardOf && true,
    threadSeq: request.threadSeq || undefined,
    alsoToTimeline: request.alsoToTimeline || undefined,
  };
}
