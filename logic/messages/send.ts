import { Refusal } from "../../common/errors.js";
import { checkId } from "../../common/ids.js";
import type { Message } from "../../proto/gen/tidings/v1/event.js";
import type { SendRequest, SendResponse } from "../../proto/gen/tidings/v1/messages.js";
import type { Caller } from "../calls/caller.js";
import type { Limits } from "../calls/limits.js";
import { writeRow, type Row } from "../calls/rows.js";
import type { Context } from "../context.js";
import type { Decision, Situation } from "../log/change.js";
import { POLICIES } from "../log/kinds.js";
import { isModerator, requireWriter } from "../membership/standing.js";
import { mentionsAdded } from "./mentions.js";
import { firstVisibleSeq } from "./targets.js";

/** Checks what can be checked without the conversation, and makes the message but for its id. */
function messageIn(request: SendRequest, caller: Caller, limits: Limits): Message {
  const { text, data, replyToSeq, mentionAll, clientSentAt, streaming, urgent } = request;
  const type = request.type ? checkId("type", request.type) : "text";
  limits.content(text, data);
  if (!text && !data?.length && !request.attachmentId && !streaming && (type === "text" || type === "notice")) {
    throw new Refusal("INVALID_FIELD", "text is empty, and the message has nothing else.");
  }
  if (type === "notice" && !caller.byBackend) throw new Refusal("FORBIDDEN", "Only the backend sends a notice.");
  if (urgent && !caller.byBackend && !caller.app.usersMaySendUrgent) {
    throw new Refusal("FORBIDDEN", "In this app only the backend sends urgent messages.");
  }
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
    urgent,
    reactions: [],
    revisedSeq: 0,
    editedSeq: 0,
  };
}

function requireSendable({ state, now }: Situation, caller: Caller, { replyToSeq, mentionAll }: Message): void {
  requireWriter(state, caller, now);
  const { slowModeMs } = state.settings;
  if (slowModeMs && !isModerator(state, caller)) {
    const waitMs = state.member(caller.userId).last_sent_at + slowModeMs - now;
    if (waitMs > 0) throw new Refusal("SLOW_MODE", undefined, waitMs);
  }
  if (mentionAll && !isModerator(state, caller))
    throw new Refusal("FORBIDDEN", "Only a moderator may mention everyone.");
  if (replyToSeq && (replyToSeq > state.head || replyToSeq < firstVisibleSeq(state, caller))) {
    throw new Refusal("MESSAGE_NOT_FOUND", "replyToSeq names no event that you can see.");
  }
}

function decideSend(
  situation: Situation,
  caller: Caller,
  request: SendRequest,
  message: Message,
): Decision<SendResponse> {
  const { state, now } = situation;
  const conversationId = state.address.id;
  const before = situation.sentBefore(caller.userId, message.clientId);
  if (before) {
    const { messageId, text, revisedSeq } = before.message!;
    return {
      result: {
        conversationId,
        seq: before.seq,
        messageId,
        sentAt: before.sentAt,
        altered: !revisedSeq && text !== request.text,
      },
    };
  }

  requireSendable(situation, caller, message);
  const seq = state.head + 1;
  const messageId = (message.messageId = situation.newMessageId());
  const altered = message.text !== request.text;
  const hasMentions = (message.mentionAll || message.mentions.length > 0) && POLICIES[state.address.kind].tracksAbsence;
  return {
    events: [{ message }],
    writes: hasMentions ? mentionsAdded(state.key, seq, caller.userId, message) : undefined,
    isEchoNeedless: !altered,
    result: { conversationId, seq, messageId, sentAt: now, altered },
  };
}

export const sendRows = ({ writer, limits }: Context): Row[] => [
  writeRow(["chat/send", "admin/send"], (request, caller) => {
    const address = caller.addressIn(request);
    const message = messageIn(request, caller, limits);
    return writer.submit(address, {
      caller,
      clientId: message.clientId,
      decide: (situation) => decideSend(situation, caller, request, message),
    });
  }),
];
