import type { Conversation, Preferences } from "../../../proto/gen/tidings/v1/conversations.js";
import type { Edited, Event, MemberChanged, Settings } from "../../../proto/gen/tidings/v1/event.js";
import { type Message, revise, toMessage } from "./message.js";
import { isOnlyInThread } from "./thread.js";

/** A conversation as this user sees it: the server's description, kept up to date by events. */
export interface ConversationInfo extends Readonly<Omit<Conversation, "lastMessage">> {
  readonly lastMessage: Message | undefined;
}

/** The server caps unread counts at this number. */
export const MAX_UNREAD = 999;

/** Decoded bytes are a view of the whole frame, so they are copied to let the frame be freed. */
const copySettings = (settings?: Settings) => settings && { ...settings, data: settings.data?.slice() };

export function toInfo(conversation: Conversation, userId: string): ConversationInfo {
  const { lastMessage, settings } = conversation;
  return {
    ...conversation,
    settings: copySettings(settings),
    lastMessage: lastMessage && toMessage(lastMessage, userId),
  };
}

/** The server tells a former member no settings, so the conversation keeps the name and picture that they last saw. */
export function withLastName(info: ConversationInfo, known: ConversationInfo | undefined): ConversationInfo {
  if (info.state === "member" || !known?.settings) return info;
  const { name, avatar } = known.settings;
  return { ...info, settings: { ...info.settings, name, avatar } };
}

const mentionsUser = ({ mentions, mentionAll }: Message | Edited, userId: string) =>
  mentionAll || mentions.includes(userId);

/** Whether the event may change the unread count or the mention flag, other than by adding a message. */
export function needsRecount(
  { readSeq, mentioned }: ConversationInfo,
  { recalled, edited }: Event,
  userId: string,
): boolean {
  // An `edited` event without `editedAt` is only a streamed message's periodic save, which changes no mention.
  if (edited?.editedAt) return edited.seq > readSeq && mentionsUser(edited, userId) !== mentioned;
  return recalled !== undefined && recalled.seq > readSeq;
}

/** Whether this user has blocked another. */
type HasBlocked = (otherId: string) => boolean;

/** Adds to the unread count those of `messages` that count. A blocked user's mention does not set the flag. */
export function countUnread(
  info: ConversationInfo,
  messages: Message[],
  userId: string,
  hasBlocked?: HasBlocked,
): ConversationInfo {
  if (info.kind === "lobby") return info;
  const unread = messages.filter(
    (each) => each.seq > info.readSeq && !each.mine && !each.recalled && !isOnlyInThread(each),
  );
  const mentioned = info.mentioned || unread.some((each) => mentionsUser(each, userId) && !hasBlocked?.(each.senderId));
  return { ...info, mentioned, unread: Math.min(MAX_UNREAD, info.unread + unread.length) };
}

function changeMember(info: ConversationInfo, change: MemberChanged, userId: string): Partial<ConversationInfo> {
  const ownerId = change.role === "owner" ? change.userId : info.ownerId;
  if (change.userId !== userId)
    return { ownerId, role: info.role === "owner" && ownerId !== userId ? "admin" : info.role };
  return { ownerId, role: change.role ?? info.role, silencedUntil: change.silencedUntil ?? info.silencedUntil };
}

function changesOf(info: ConversationInfo, event: Event, userId: string): Partial<ConversationInfo> {
  const { updated, pinned, recalled, membersAdded, membersRemoved, memberChanged } = event;
  const otherPins = (seq: number) => info.pinnedSeqs.filter((each) => each !== seq);
  if (event.deleted)
    return { ...keepFrom(info, event.seq), unread: 0, mentioned: false, activeAt: 0, settings: undefined };
  if (updated) return { settings: copySettings(updated.settings) };
  if (pinned) {
    const isShown = !pinned.removed && pinned.seq >= info.minSeq;
    return { pinnedSeqs: [...otherPins(pinned.seq), ...(isShown ? [pinned.seq] : [])] };
  }
  if (recalled) return { pinnedSeqs: otherPins(recalled.seq) };
  if (memberChanged) return changeMember(info, memberChanged, userId);
  if (endsMembership(event, userId)) return { state: "none" };
  if (membersAdded) return { memberCount: info.memberCount + membersAdded.userIds.length };
  if (membersRemoved) return { memberCount: Math.max(0, info.memberCount - membersRemoved.userIds.length) };
  return {};
}

export function endsMembership({ closed, membersRemoved }: Event, userId: string): boolean {
  return Boolean(closed ?? membersRemoved?.userIds.includes(userId));
}

/** Whether the description must be fetched again, because the event alone does not say how it changed. */
export function needsRefresh({ state }: ConversationInfo, event: Event, userId: string): boolean {
  const { created, deleted, erased, membersAdded, membersRemoved } = event;
  if (state === "none") return true;
  // A ban may name users who were not members, so the count cannot be worked out from it.
  return Boolean(created ?? deleted ?? erased ?? membersAdded?.userIds.includes(userId) ?? membersRemoved?.banned);
}

/** Returns the description after the next event. */
export function advance(
  before: ConversationInfo,
  event: Event,
  userId: string,
  hasBlocked?: HasBlocked,
): ConversationInfo {
  const info = { ...before, maxSeq: event.seq };
  if (event.message?.threadSeq) info.lastReplyAt = event.sentAt;
  if (!event.message || isOnlyInThread(event.message)) {
    const lastMessage = info.lastMessage && revise(info.lastMessage, event);
    return { ...info, lastMessage, ...changesOf(info, event, userId) };
  }
  // The preference that clears a chat may arrive before the last messages that it clears.
  if (event.seq < info.minSeq) return { ...info, activeAt: event.sentAt };
  const lastMessage = toMessage(event, userId);
  return countUnread(
    { ...info, lastMessage, activeAt: event.sentAt, hidden: false },
    [lastMessage],
    userId,
    hasBlocked,
  );
}

/** Returns the description without anything below `minSeq`. The caller must count the unread messages again. */
export function keepFrom(info: ConversationInfo, minSeq: number): ConversationInfo {
  if (minSeq <= info.minSeq) return info;
  const lastMessage = (info.lastMessage?.seq ?? 0) >= minSeq ? info.lastMessage : undefined;
  return { ...info, minSeq, lastMessage, pinnedSeqs: info.pinnedSeqs.filter((seq) => seq >= minSeq) };
}

/** Returns the description with the user's preferences. The caller applies the read mark, since that needs a recount. */
export function withPreferences(info: ConversationInfo, preferences: Preferences): ConversationInfo {
  const { pinned, muted, hiddenBelowSeq, clearedSeq } = preferences;
  const lastSeq = info.lastMessage?.seq ?? 0;
  return {
    ...(clearedSeq ? keepFrom(info, clearedSeq + 1) : info),
    pinned,
    muted,
    hidden: lastSeq ? lastSeq < hiddenBelowSeq : info.hidden && hiddenBelowSeq > 0,
    readAt: Math.max(info.readAt, preferences.readAt),
  };
}
