// Who is notified of what, and when. docs/guide/notifications.md states the same rules in words.
import { NOTIFICATION_LIFE_MS } from "../../../common/bus/notify-queues.js";
import { isFromTheFuture } from "../../../common/clock.js";
import type { App } from "../../auth/apps.js";
import type { MessageEvent } from "../../core/model/message.js";

/** A stream is notified when it ends, when it has about a line of text, or with whatever it has after a while. */
const STREAM_LINE_CHARS = 80;
const STREAM_WAIT_MS = 10_000;
const STREAM_POLL_MS = 500;

/** The present state of a user who missed a message. */
export interface OfflineRecipient {
  userId: string;
  isMember: boolean;
  /** They are banned from the app. */
  isBanned: boolean;
  readSeq: number;
  /** The first event that they may see, and have neither read nor hidden. */
  firstUnreadSeq: number;
  /** When they were last signed out everywhere, or 0. */
  signedOutAt: number;
  isMuted: boolean;
  blockedIds: readonly string[];
  /** Their own choice, if they made one. */
  previews: boolean | undefined;
  /** Only if what they missed may have replies in threads. */
  threads?: {
    /** The first event that they may see, and the first since they joined. */
    minSeq: number;
    joinedSeq: number;
    /** Their read mark in each of those threads that they follow, by its root. */
    readSeqs: ReadonlyMap<number, number>;
  };
}

export interface AppRules extends Pick<App["notifications"], "delayMs" | "previews"> {
  /** An older message is not notified. It is a day unless given. */
  lifeMs?: number;
}

/** Why a user is not notified of a message. These names are stored, and `Admin.explain` shows them. */
export type Rule =
  | "NOT_MEMBER"
  | "USER_BANNED"
  | "ALREADY_READ"
  | "HIDDEN"
  | "OWN_MESSAGE"
  | "RECALLED"
  | "SIGNED_OUT"
  | "EXPIRED"
  | "SENDER_BLOCKED"
  | "NOT_FOLLOWING"
  | "MUTED";

export interface Verdict {
  event: MessageEvent;
  /** Set if it is too early: decide again then. */
  notBefore?: number;
  mentioned: boolean;
  previews: boolean;
}

/** When a streamed message that has too little text should be checked again, or 0. */
function textDueAt({ message, sentAt }: MessageEvent, now: number): number {
  const age = now - sentAt;
  const wantedLength = message.urgent || age >= STREAM_WAIT_MS ? 1 : STREAM_LINE_CHARS;
  if (!message.streaming || message.text.trim().length >= wantedLength) return 0;
  // The pause grows by an eighth of the age, so that a stream that stays empty is checked ever less often.
  return now + STREAM_POLL_MS + (age >> 3);
}

/** The earliest time at which the message may be notified, or 0. */
export function dueAt(event: MessageEvent, delayMs: number, now: number): number {
  if (isFromTheFuture(event.sentAt, now)) return 0;
  const isDelayed = !event.message.urgent && delayMs > 0;
  return Math.max(textDueAt(event, now), isDelayed ? event.sentAt + delayMs : 0);
}

/** The rule that holds back the event at `seq` and all before it, whatever they are. */
export function ruleAgainstAll(user: OfflineRecipient, seq: number): Rule | undefined {
  if (!user.isMember) return "NOT_MEMBER";
  if (user.isBanned) return "USER_BANNED";
  const mayBeInThread = user.threads && seq >= Math.max(user.threads.minSeq, user.threads.joinedSeq);
  return mayBeInThread ? undefined : ruleOfTimeline(user, seq);
}

function ruleOfTimeline(user: OfflineRecipient, seq: number): Rule | undefined {
  if (seq >= user.firstUnreadSeq) return undefined;
  return seq <= user.readSeq ? "ALREADY_READ" : "HIDDEN";
}

/** A reply that is only in its thread goes by that thread's read mark. To one who cannot see its root, it is a plain message. */
function ruleOfPlace(user: OfflineRecipient, event: MessageEvent): Rule | undefined {
  const { message, seq } = event;
  const { threadSeq } = message;
  if (!threadSeq || !user.threads || threadSeq < user.threads.minSeq) return ruleOfTimeline(user, seq);
  const readSeq = user.threads.readSeqs.get(threadSeq);
  if (readSeq !== undefined && seq <= readSeq) return "ALREADY_READ";
  if (message.alsoToTimeline) return ruleOfTimeline(user, seq);
  if (readSeq !== undefined) return undefined;
  return isMentioned(user, event) ? ruleOfTimeline(user, seq) : "NOT_FOLLOWING";
}

const isMentioned = ({ userId }: OfflineRecipient, { message }: MessageEvent) =>
  message.mentionAll || message.mentions.includes(userId);

/** The first rule that holds a message back, if any does. */
export function ruleAgainst(user: OfflineRecipient, event: MessageEvent, app: AppRules, now: number): Rule | undefined {
  const { message, senderId, seq, sentAt } = event;
  if (senderId === user.userId) return "OWN_MESSAGE";
  const general = ruleAgainstAll(user, seq) ?? ruleOfPlace(user, event);
  if (general) return general;
  if (message.recalled) return "RECALLED";
  if (sentAt < user.signedOutAt) return "SIGNED_OUT";
  if (now - sentAt > (app.lifeMs ?? NOTIFICATION_LIFE_MS)) return "EXPIRED";
  if (user.blockedIds.includes(senderId)) return "SENDER_BLOCKED";
  if (user.isMuted && !isMentioned(user, event)) return "MUTED";
  return undefined;
}

/**
 * Of the messages that a user missed, newest first, picks the one that they are notified of, if any. `onHeld` hears of
 * each that was passed over.
 */
export function decide(
  user: OfflineRecipient,
  missed: readonly MessageEvent[],
  app: AppRules,
  now: number,
  onHeld?: (rule: Rule, seq: number) => void,
): Verdict | undefined {
  for (const event of missed) {
    const rule = ruleAgainst(user, event, app, now);
    if (rule) {
      onHeld?.(rule, event.seq);
      continue;
    }
    const at = dueAt(event, app.delayMs, now);
    const mentioned = isMentioned(user, event);
    return { event, notBefore: at > now ? at : undefined, mentioned, previews: user.previews ?? app.previews };
  }
  return undefined;
}
