import { Refusal } from "../../../common/errors.js";
import { isInScope } from "../../../common/visibility.js";
import type { Event, Message } from "../../../proto/gen/tidings/v1/event.js";
import type { Caller } from "../../auth/caller.js";
import { isOnlyText, type MessageEvent } from "../model/message.js";
import { isModerator } from "../model/permissions.js";
import { scopeOf } from "../model/scope.js";
import type { DecisionContext } from "./command.js";

type MessageSource = Pick<DecisionContext, "state" | "event" | "clearedBy">;

/** The caller must be a member, and their command must have named `seq` in its `seqs`. */
export function canSee(context: MessageSource, { userId }: Caller, seq: number): boolean {
  const { state } = context;
  const clearedSeq = context.clearedBy(seq).includes(userId) ? seq : 0;
  const scope = scopeOf(state, userId, state.members?.get(userId), clearedSeq);
  return context.event(seq) !== undefined && isInScope(scope, seq);
}

/** The message at `seq`, recalled or not, if the caller can see it. */
export function requireMessage(context: MessageSource, caller: Caller, seq: number): MessageEvent {
  const event = context.event(seq);
  if (!event?.message || !canSee(context, caller, seq)) throw new Refusal("MESSAGE_NOT_FOUND");
  return event as MessageEvent;
}

export function requireUnrecalled(context: MessageSource, caller: Caller, seq: number): MessageEvent {
  const event = requireMessage(context, caller, seq);
  if (event.message.recalled) throw new Refusal("MESSAGE_NOT_FOUND");
  return event;
}

export function requireNotReply({ threadSeq }: Message): void {
  if (threadSeq)
    throw new Refusal("INVALID_FIELD", `threadSeq names a reply, and threads do not nest. Its root is ${threadSeq}.`);
}

/** Refuses unless the message at `seq` can have a thread. A recalled root keeps its thread. */
export function requireRoot(context: MessageSource, caller: Caller, seq: number): void {
  requireNotReply(requireMessage(context, caller, seq).message);
}

export function requireOwnAndRecent(
  { state, now }: DecisionContext,
  caller: Caller,
  { senderId, sentAt }: Event,
  windowMs: number,
): void {
  if (senderId !== caller.userId) throw new Refusal("FORBIDDEN", "This message is not yours.");
  if (state.settings.forbidEdits)
    throw new Refusal("FORBIDDEN", "This conversation does not let messages be edited or recalled.");
  if (now - sentAt >= windowMs && !isModerator(state, caller)) throw new Refusal("TOO_LATE");
}

/** An edit may not leave a message empty. */
export function requireContent({ type, attachment }: Message, { text, data }: Pick<Message, "text" | "data">): void {
  if (!text && isOnlyText(type, data, attachment))
    throw new Refusal("INVALID_FIELD", "text is empty. Recall the message instead.");
}
