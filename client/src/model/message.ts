import { type Event, Message as Content, type Reacted, type Reaction } from "../../../proto/gen/tidings/v1/event.js";
import type { TidingsError } from "../base/error.js";
import { rootOf, summaryAfter } from "./thread.js";

/** Why the server will not take an unsent message yet. The SDK tries again by itself. */
export interface Hold {
  /** `SLOW_MODE`, `RATE_LIMITED` or `OVERLOADED`. */
  readonly reason: string;
  /** The earliest time of the next attempt, by `Date.now()`. */
  readonly until: number;
}

/** A message as it stands now. It never changes: an edit or a reaction replaces it with a new object. */
export interface Message extends Readonly<Content> {
  readonly conversationId: string;
  /** Its place in the conversation. 0 until it is sent. */
  readonly seq: number;
  /** Empty for the system. */
  readonly senderId: string;
  readonly sentAt: number;
  /** This user sent it, from any device. */
  readonly mine: boolean;
  readonly status: "sending" | "sent" | "failed";
  /** Why it failed. */
  readonly error?: TidingsError;
  /** How much of its file is uploaded, from 0 to 1, while it is sending. */
  readonly progress?: number;
  /** Set while a limit delays it. */
  readonly held?: Hold;
  /** It shows an edit, a recall or a reaction of this user's that the server has not confirmed yet. */
  readonly pending?: boolean;
}

export function toMessage({ conversationId, seq, senderId, sentAt, message }: Event, userId: string): Message {
  // Decoded bytes are a view of the whole frame, which must be neither kept alive nor stored.
  const data = message!.data?.slice();
  const envelope = { data, conversationId, seq, senderId, sentAt, mine: senderId === userId, status: "sent" as const };
  // `Object.assign` is used because V8 is many times slower at a spread that adds fields.
  return Object.assign({}, message!, envelope);
}

/** The `seq` of the message that an event changes, if it changes exactly one. */
const targetOf = (event: Event) => (event.edited ?? event.recalled ?? event.reacted)?.seq;

/** The messages that an event other than an erasure changes: the one that it is about, and a reply's root. */
export const changedBy = (event: Event) => [targetOf(event), rootOf(event)].filter((seq) => seq !== undefined);

/** Takes the user off every reaction for which `isGone` holds. */
function unreact(reactions: Reaction[], userId: string, isGone: (emoji: string) => boolean): Reaction[] {
  return reactions
    .map((each) => (isGone(each.emoji) ? { ...each, userIds: each.userIds.filter((id) => id !== userId) } : each))
    .filter((each) => each.userIds.length > 0);
}

function react(reactions: Reaction[], userId: string, { emoji, removed, remaining }: Reacted): Reaction[] {
  // A stored removal does not name its emoji. It lists the reactions that the user still has instead.
  if (removed) return unreact(reactions, userId, (each) => (emoji ? each === emoji : !remaining.includes(each)));
  const all = reactions.some((each) => each.emoji === emoji) ? reactions : [...reactions, { emoji, userIds: [] }];
  return all.map((each) => (each.emoji === emoji ? { emoji, userIds: [...new Set(each.userIds).add(userId)] } : each));
}

/** Returns the message as it is after a recall: only its ids and its place in a thread remain. */
function redacted(message: Message, revisedSeq: number): Message {
  const { messageId, clientId, threadSeq, alsoToTimeline, thread } = message;
  const kept = { messageId, clientId, threadSeq, alsoToTimeline, thread };
  return { ...message, ...Content.create({ ...kept, revisedSeq, type: "text", recalled: true }) };
}

/** The message after `event`. It is the same object if the event is about another, or is already part of it. */
export function revise(message: Message, event: Event): Message {
  const thread = summaryAfter(message.thread, message.seq, event);
  return reviseContent(thread === message.thread ? message : { ...message, thread }, event);
}

function reviseContent(message: Message, event: Event): Message {
  const { seq: revisedSeq, edited, reacted, erased } = event;
  if (revisedSeq <= Math.max(message.seq, message.revisedSeq) || message.recalled) return message;
  if (erased) {
    if (erased.userId === message.senderId) return redacted(message, revisedSeq);
    const hasReacted = message.reactions.some(({ userIds }) => userIds.includes(erased.userId));
    return hasReacted ? { ...message, reactions: unreact(message.reactions, erased.userId, () => true) } : message;
  }
  if (targetOf(event) !== message.seq) return message;
  if (reacted) return { ...message, revisedSeq, reactions: react(message.reactions, event.senderId, reacted) };
  if (!edited) return redacted(message, revisedSeq);
  // Live pieces may have made a streamed message longer than the text that the server last saved.
  const text = edited.streaming && message.text.startsWith(edited.text) ? message.text : edited.text;
  return {
    ...message,
    ...edited,
    seq: message.seq,
    text,
    data: edited.data?.slice(),
    revisedSeq,
    editedSeq: revisedSeq,
  };
}
