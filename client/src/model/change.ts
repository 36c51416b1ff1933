// A change that waits in the outbox is shown at once, laid over the server's state. If it fails, it is simply taken off.
import type { SeqRequest } from "../../../proto/gen/tidings/v1/basics.js";
import { Event } from "../../../proto/gen/tidings/v1/event.js";
import type { EditRequest, PinRequest, ReactRequest } from "../../../proto/gen/tidings/v1/messages.js";
import type { MarkReadRequest } from "../../../proto/gen/tidings/v1/threads.js";
import { type ConversationInfo, countUnread } from "./info.js";
import { type Message, revise } from "./message.js";
import type { Timeline } from "./timeline.js";

type ChangeOf<Method, Request> = { method: Method; params: Partial<Request> & SeqRequest };

/** A call that changes a stored message or the read mark. */
export type Change =
  | ChangeOf<"edit", EditRequest>
  | ChangeOf<"recall", SeqRequest>
  | ChangeOf<"react", ReactRequest>
  | ChangeOf<"pin", PinRequest>
  | ChangeOf<"markRead", MarkReadRequest>;

/** The root of the thread whose read mark a change moves, or 0. */
export const markedThreadOf = (change: Change) => (change.method === "markRead" && change.params.threadSeq) || 0;

export interface PendingChange {
  change: Change;
  madeAt: number;
}

function applyEdit(message: Message, edit: Partial<EditRequest>, editedAt: number): Message {
  const { text = "", mentionAll = message.mentionAll, data = message.data } = edit;
  const mentions = edit.clearMentions || edit.mentions?.length ? (edit.mentions ?? []) : message.mentions;
  return { ...message, text, mentions, mentionAll, data, editedAt };
}

function applyToMessage(message: Message, { change, madeAt }: PendingChange, userId: string): Message {
  const { seq } = change.params;
  if (seq !== message.seq || message.recalled) return message;
  const applyEvent = (body: Parameters<typeof Event.create>[0]) => {
    const revised = revise(message, Event.create({ ...body, seq: Infinity, senderId: userId }));
    return { ...revised, revisedSeq: message.revisedSeq, pending: true };
  };
  switch (change.method) {
    case "edit":
      return { ...applyEdit(message, change.params, madeAt), pending: true };
    case "recall":
      return applyEvent({ recalled: { seq } });
    case "react":
      return applyEvent({ reacted: { seq, emoji: change.params.emoji, removed: change.params.remove } });
    default:
      return message;
  }
}

export function messageWithChanges(message: Message, changes: PendingChange[], userId: string): Message {
  return changes.reduce((changed, change) => applyToMessage(changed, change, userId), message);
}

function applyReadMark(info: ConversationInfo, readSeq: number, timeline: Timeline, userId: string): ConversationInfo {
  if (readSeq <= info.readSeq) return info;
  const allRead = { ...info, readSeq, unread: 0, mentioned: false };
  if (readSeq >= (info.lastMessage?.seq ?? 0)) return allRead;
  const holdsAllUnread = timeline.fromSeq <= readSeq + 1 && timeline.messages.at(-1)?.seq === info.lastMessage?.seq;
  if (holdsAllUnread) return countUnread(allRead, timeline.messages, userId);
  // Only the server can count the rest, so the count stays until the server has the mark.
  return { ...info, readSeq };
}

export function infoWithChanges(
  stored: ConversationInfo,
  timeline: Timeline,
  changes: PendingChange[],
  userId: string,
): ConversationInfo {
  let info = { ...stored, lastMessage: stored.lastMessage && messageWithChanges(stored.lastMessage, changes, userId) };
  for (const { change } of changes) {
    if (markedThreadOf(change)) continue;
    const { seq } = change.params;
    const isPinned = info.pinnedSeqs.includes(seq);
    if (change.method === "markRead") info = applyReadMark(info, Math.min(seq, info.maxSeq), timeline, userId);
    else if (change.method === "pin" && !change.params.remove && !isPinned)
      info = { ...info, pinnedSeqs: [...info.pinnedSeqs, seq] };
    else if (change.method === "recall" || (change.method === "pin" && change.params.remove))
      info = { ...info, pinnedSeqs: info.pinnedSeqs.filter((each) => each !== seq) };
  }
  return info;
}
