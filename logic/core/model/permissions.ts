// Who may do what in a conversation.
import { Refusal } from "../../../common/errors.js";
import type { ConversationRef } from "../../../common/ids.js";
import type { App } from "../../auth/apps.js";
import type { Caller } from "../../auth/caller.js";
import { refusalUntil } from "../../auth/sanctions.js";
import { POLICIES } from "./kinds.js";
import type { ConversationState, Member } from "./state.js";

const RANKS = { outsider: 0, member: 1, admin: 2, owner: 3, backend: 4 };

export const isPrivate = ({ kind }: ConversationRef) => POLICIES[kind].audience === "users";
export const isLobby = ({ kind }: ConversationRef) => POLICIES[kind].audience === "topic";

function rankOf(state: ConversationState, userId: string): number {
  if (!userId) return RANKS.backend;
  if (isPrivate(state.ref)) return RANKS.member;
  const member = state.member(userId);
  return member.state === "member" ? RANKS[member.role] : RANKS.outsider;
}

export const isModerator = (state: ConversationState, { userId }: Caller) => rankOf(state, userId) >= RANKS.admin;

/** The same, for a row that is not in a state. */
export const isModeratorRow = (member: Pick<Member, "state" | "role"> | undefined) =>
  member?.state === "member" && RANKS[member.role] >= RANKS.admin;

export const isActive = ({ head, meta }: ConversationState) => head > 0 && !meta.closed;

/** A private chat is never deleted in this sense: its users can begin it again. */
export const isDeleted = ({ meta, activeAt }: ConversationState) => meta.closed && activeAt === 0;

/** True for present and former members, but not for those of an earlier conversation with the same id. */
export const hasBeenMember = (state: ConversationState, userId: string) =>
  state.member(userId).from_seq > state.floorSeq;

/** Their last membership ended because they left. */
export function hasLeft(state: ConversationState, userId: string): boolean {
  const { left_seq, to_seq } = state.member(userId);
  return left_seq > state.floorSeq && left_seq === to_seq;
}

/** Refuses what the app keeps to its backend. */
export function requireUsersMay({ app, viaApiKey }: Caller, action: keyof App["usersMay"]): void {
  if (viaApiKey || app.usersMay[action]) return;
  throw new Refusal("FORBIDDEN", `In this app only the backend may do this (usersMay.${action}).`);
}

/** Refuses a change to a field of the caller's profile that the app keeps to its backend. */
export function requireUnlocked({ app, viaApiKey }: Caller, field: App["lockedProfileFields"][number]): void {
  if (viaApiKey || !app.lockedProfileFields.includes(field)) return;
  throw new Refusal("FORBIDDEN", `In this app only the backend may change ${field} (lockedProfileFields).`);
}

/** Refuses a caller who is silenced in the whole app. */
export function requireUnsilenced({ silencedUntil }: Caller): void {
  if (silencedUntil > 0 && silencedUntil > Date.now())
    throw refusalUntil("SILENCED", silencedUntil, "You are silenced in this app.");
}

/** To someone who was never in it, a conversation looks exactly like one that does not exist. */
export function requireMember(state: ConversationState, caller: Caller): void {
  const { ref } = state;
  if (isPrivate(ref)) {
    if (caller.isSystem || ref.users.includes(caller.userId)) return;
    throw new Refusal("NOT_FOUND");
  }
  const member = state.member(caller.userId);
  if (isActive(state)) {
    if (caller.isSystem || member.state === "member") return;
    if (isLobby(ref) && member.state === "banned") throw refusalUntil("BANNED", member.banned_until);
    if (isLobby(ref) && state.settings.joinPolicy === "open") return;
  }
  throw new Refusal(hasBeenMember(state, caller.userId) ? "NOT_MEMBER" : "NOT_FOUND");
}

/** Like `requireMember`, but the backend can still moderate a closed conversation. */
export function requireAccess(state: ConversationState, caller: Caller): void {
  if (!caller.isSystem || state.head === 0 || isDeleted(state)) requireMember(state, caller);
}

export function requireNotPrivate(state: ConversationState, caller: Caller): void {
  if (!isPrivate(state.ref)) return;
  requireMember(state, caller);
  throw new Refusal("WRONG_KIND", "A private chat has no members or settings to manage.");
}

const RANK_NAMES = { member: "a member", admin: "a moderator", owner: "the owner" };

/** Also refuses a private chat, which has no ranks. */
export function requireRank(state: ConversationState, caller: Caller, rank: keyof typeof RANK_NAMES): void {
  requireNotPrivate(state, caller);
  requireMember(state, caller);
  if (rankOf(state, caller.userId) < RANKS[rank])
    throw new Refusal("FORBIDDEN", `Only ${RANK_NAMES[rank]} may do this.`);
}

/** Guards changes to a conversation's members and settings. */
export function requireCanManage(state: ConversationState, caller: Caller, rank: keyof typeof RANK_NAMES): void {
  requireRank(state, caller, rank);
  requireUnsilenced(caller);
}

export function requireHigherRank(state: ConversationState, caller: Caller, userId: string): void {
  if (rankOf(state, userId) < rankOf(state, caller.userId)) return;
  throw new Refusal("FORBIDDEN", "You may do this only to someone of a lower rank.");
}

export function requireUnmanaged(state: ConversationState, caller: Caller): void {
  if (state.meta.managed && !caller.isSystem)
    throw new Refusal("FORBIDDEN", "Only the backend changes this conversation's members.");
}

/** Guards everything that others would see: messages, edits, reactions, pins and typing. */
export function requireCanPost(state: ConversationState, caller: Caller, now: number): void {
  requireMember(state, caller);
  if (caller.isSystem) return;
  requireUnsilenced(caller);
  const { ref } = state;
  if (isPrivate(ref)) {
    const { blockerIds, friends } = state.pairRules;
    if (blockerIds.length > 0) throw new Refusal("BLOCKED");
    if (caller.app.friendsOnly && ref.users.length > 1 && !friends) throw new Refusal("NOT_FRIENDS");
    if (state.lastMessageSeq === 0 && ref.users.length > 1) requireUsersMay(caller, "startPrivate");
    return;
  }
  const { silenced_until } = state.member(caller.userId);
  if (silenced_until > now)
    throw refusalUntil("SILENCED", silenced_until, "A moderator has silenced you in this conversation.");
  if (state.settings.readOnly && !isModerator(state, caller))
    throw new Refusal("SILENCED", "Only moderators may write in this conversation now.");
}

/** Guards taking back a reaction, or a pin in a private chat. That says nothing new, so only being blocked stops it. */
export function requireCanUndo(state: ConversationState, caller: Caller): void {
  requireMember(state, caller);
  const { blockerIds } = state.pairRules;
  if (!caller.isSystem && blockerIds.length > 0 && !blockerIds.includes(caller.userId)) throw new Refusal("BLOCKED");
}
