import type { ConversationInfo } from "../model/info.js";
import type { MembershipChange } from "../model/membership-change.js";
import type { Message } from "../model/message.js";
import type { Timeline } from "../model/timeline.js";

/** How many messages are saved. They fill the screen after a reload, before there is a connection. */
const SAVED_MESSAGES = 50;

/** A conversation's record in the store. */
export interface SavedConversation {
  info: ConversationInfo;
  cursor: number;
  head: number;
  fromSeq: number;
  messages: Message[];
  /** Release 0.1.0 did not save these. */
  membershipChanges?: MembershipChange[];
  lastEventAt?: number;
  /** A refresh was pending. Release 0.1.0 did not save this and may have kept removed messages, so missing means true. */
  isStale?: boolean;
  threads?: SavedThread[];
}

/** The user's place in a thread that they follow. The server counted `unread` up to `countedSeq`. */
export interface Follow {
  readSeq: number;
  unread: number;
  countedSeq: number;
}

export interface SavedThread extends Pick<SavedConversation, "fromSeq" | "messages"> {
  rootSeq: number;
  follow: Follow | undefined;
}

export function savedPartOf(timeline: Timeline): Pick<SavedConversation, "fromSeq" | "messages" | "membershipChanges"> {
  const messages = timeline.messages.slice(-SAVED_MESSAGES);
  const fromSeq = messages.length < timeline.messages.length ? messages[0]!.seq : timeline.fromSeq;
  return { fromSeq, messages, membershipChanges: timeline.membershipChanges.filter(({ seq }) => seq >= fromSeq) };
}
