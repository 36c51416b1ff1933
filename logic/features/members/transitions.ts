// Changes of membership, each as its events and the matching changes to the users' own lists.
import { variableOf } from "../../../common/config/settings.js";
import { Refusal } from "../../../common/errors.js";
import { refusalUntil } from "../../auth/sanctions.js";
import type { EventBody } from "../../core/model/event-types.js";
import { POLICIES } from "../../core/model/kinds.js";
import { isLobby } from "../../core/model/permissions.js";
import type { ConversationState } from "../../core/model/state.js";
import type { LogicSettings } from "../../core/settings.js";
import { setListItem } from "../../core/user-lists/user-lists.js";
import type { ExtraWrite, PartialDecision } from "../../core/writer/command.js";
import type { MemberState, Role } from "../../database/tables.js";
import { JOINED, setUses } from "../quotas/uses.js";

export const withState = (state: ConversationState, userIds: readonly string[], ...states: MemberState[]) =>
  userIds.filter((userId) => states.includes(state.member(userId).state));

export function groupListWrites(
  { ref }: ConversationState,
  userIds: readonly string[],
  removed: boolean,
): ExtraWrite[] {
  if (!POLICIES[ref.kind].isListed) return [];
  return userIds.map((userId) => setListItem(ref.app, userId, "groups", ref.id, removed ? undefined : {}));
}

const removeInvitations = (state: ConversationState, userIds: readonly string[]) =>
  withState(state, userIds, "invited").map((userId) => setListItem(state.ref.app, userId, "invitations", state.ref.id));

export function requireSpace(
  { ref }: ConversationState,
  members: number,
  capacity: number,
  settings: LogicSettings,
): void {
  const setting = POLICIES[ref.kind].memberLimit;
  if (setting && members > settings[setting]) {
    throw new Refusal("FULL", `A ${ref.kind} holds at most ${settings[setting]} members (${variableOf(setting)}).`);
  }
  if (capacity && members > capacity)
    throw new Refusal("FULL", `This ${ref.kind} is full: its capacity is ${capacity}.`);
}

/** A lobby's visitors are not members, but can still be silenced or given a role. */
export function requireMemberOrVisitor(state: ConversationState, userId: string): void {
  if (state.member(userId).state !== "member" && !isLobby(state.ref)) throw new Refusal("MEMBER_NOT_FOUND");
}

export function requireUnbanned(state: ConversationState, userIds: readonly string[]): void {
  const [banned] = withState(state, userIds, "banned");
  if (banned)
    throw refusalUntil(
      "BANNED",
      state.member(banned).banned_until,
      `${JSON.stringify(banned)} is banned from this conversation. A moderator can unban them.`,
    );
}

export function addMembers(
  state: ConversationState,
  candidates: readonly string[],
  settings: LogicSettings,
  withHistory = false,
): Partial<PartialDecision> {
  requireUnbanned(state, candidates);
  const userIds = withState(state, candidates, "none", "invited", "requested");
  if (userIds.length === 0) return {};
  requireSpace(state, state.memberCount + userIds.length, state.settings.capacity, settings);
  return {
    events: [{ membersAdded: { userIds, withHistory: withHistory || undefined } }],
    writes: [
      ...groupListWrites(state, userIds, false),
      ...removeInvitations(state, userIds),
      // Only a membership that the user asked for counts, so that nobody can use up another's quota.
      ...withState(state, userIds, "invited").map((userId) => setUses(state.ref, userId)),
      ...withState(state, userIds, "requested").map((userId) => setUses(state.ref, userId, [JOINED, userId])),
    ],
  };
}

export const stateEvents = (userIds: readonly string[], state: MemberState): EventBody[] =>
  userIds.map((userId) => ({ memberChanged: { userId, state } }));

/** Making someone the owner lifts their silence, because nobody outranks an owner to lift it later. */
export function setRole(state: ConversationState, userId: string, role: Role): Partial<PartialDecision> {
  const endsSilence = role === "owner" && state.member(userId).silenced_until > 0;
  return { events: [{ memberChanged: { userId, role, ...(endsSilence && { silencedUntil: 0 }) } }] };
}

/** Ends memberships, invitations and requests. */
export function removeMembers(
  state: ConversationState,
  candidates: readonly string[],
  banned: boolean,
  bannedUntil?: number,
): PartialDecision {
  const members = withState(state, candidates, "member");
  const waiting = withState(state, candidates, "invited", "requested");
  const removal = (userIds: string[], nonMembers: boolean): EventBody[] =>
    userIds.length > 0 ? [{ membersRemoved: { userIds, banned, bannedUntil, nonMembers } }] : [];
  const endsOtherwise = (userId: string) => state.member(userId).banned_until !== (bannedUntil ?? 0);
  const bannedAgain = withState(state, candidates, "banned").filter(endsOtherwise);
  // Non-members get events of their own, since not every member may see those.
  const ofNonMembers = banned
    ? removal([...withState(state, candidates, "none", "invited", "requested"), ...bannedAgain], true)
    : stateEvents(waiting, "none");
  return {
    events: [...ofNonMembers, ...removal(members, false)],
    writes: [
      ...groupListWrites(state, members, true),
      ...removeInvitations(state, candidates),
      ...[...members, ...waiting].map((userId) => setUses(state.ref, userId)),
    ],
  };
}
