// What moderators do to other users.
import { Refusal } from "../../common/errors.js";
import { checkId } from "../../common/ids.js";
import type { MethodKey } from "../../common/methods.js";
import type { MembersRequest } from "../../proto/gen/tidings/v1/groups.js";
import type { Caller } from "../calls/caller.js";
import { checkChoice } from "../calls/limits.js";
import { writeRow, type Row } from "../calls/rows.js";
import type { Context } from "../context.js";
import type { Situation } from "../log/change.js";
import type { ConversationState } from "../log/state.js";
import { setListItem } from "../sync/lists.js";
import { departure } from "./departure.js";
import { admit, appoint, decided, requireUnbanned, stateEvents, withState, type Move } from "./moves.js";
import { endOf, isLobby, requireAbove, requireRank, requireUnmanaged } from "./standing.js";

type MembersMethod = Extract<MethodKey, `${string}/${"addMembers" | "removeMembers" | "invite" | "ban" | "unban"}`>;

const requireInviter = (state: ConversationState, caller: Caller) =>
  requireRank(state, caller, state.settings.membersCanInvite ? "member" : "admin");

/** A lobby's visitors are no members, and are moderated all the same. */
function requireKnown(state: ConversationState, userId: string): void {
  if (state.member(userId).state !== "member" && !isLobby(state.address)) throw new Refusal("MEMBER_NOT_FOUND");
}

function requireAdmitter({ address }: ConversationState, caller: Caller): void {
  if (isLobby(address) && !caller.isBackend)
    throw new Refusal("FORBIDDEN", "Only the backend admits users to a lobby.");
}

export function managingRows({ writer, limits, settings }: Context): Row[] {
  const membersRow = (
    methods: MembersMethod[],
    move: (situation: Situation, userIds: string[], caller: Caller) => Partial<Move>,
  ) =>
    writeRow(methods, (request: MembersRequest, caller) => {
      const userIds = limits.ids("userIds", request.userIds);
      return writer.submit(caller.addressIn(request), {
        caller,
        userIds,
        decide(situation) {
          const made = move(situation, userIds, caller);
          requireUnmanaged(situation.state, caller);
          return decided(situation.state, made);
        },
      });
    });

  const removalRow = (methods: MembersMethod[], banned: boolean) =>
    writeRow(methods, (request: MembersRequest, caller) => {
      const userIds = limits.ids("userIds", request.userIds);
      const check = (state: ConversationState) => {
        requireRank(state, caller, "admin");
        requireUnmanaged(state, caller);
        for (const userId of userIds) requireAbove(state, caller, userId);
      };
      return writer.submit(caller.addressIn(request), departure(caller, userIds, { banned, check }));
    });

  return [
    membersRow(["chat/addMembers", "admin/addMembers"], ({ state }, userIds, caller) => {
      requireInviter(state, caller);
      requireAdmitter(state, caller);
      return admit(state, userIds, settings);
    }),

    membersRow(["chat/invite"], ({ state, now }, userIds, caller) => {
      requireInviter(state, caller);
      if (isLobby(state.address)) throw new Refusal("WRONG_KIND", "A lobby has no invitations.");
      requireUnbanned(state, userIds);
      const invited = withState(state, userIds, "none", "requested");
      const invitation = { inviterId: caller.userId, name: state.settings.name, sentAt: now };
      return {
        events: stateEvents(invited, "invited"),
        writes: invited.map((userId) =>
          setListItem(caller.app.name, userId, "invitations", state.address.id, { invitation }),
        ),
      };
    }),

    removalRow(["chat/removeMembers", "admin/removeMembers"], false),
    removalRow(["chat/ban", "admin/ban"], true),

    membersRow(["chat/unban", "admin/unban"], ({ state }, userIds, caller) => {
      requireRank(state, caller, "admin");
      return { events: stateEvents(withState(state, userIds, "banned"), "none") };
    }),

    writeRow(["chat/setRole", "admin/setRole"], (request, caller) => {
      const userId = checkId("userId", request.userId);
      const role = checkChoice("role", request.role, ["owner", "admin", "member"]);
      return writer.submit(caller.addressIn(request), {
        caller,
        userIds: [userId],
        load: (_db, state) => Promise.resolve([state.details.ownerId]),
        decide({ state }) {
          requireRank(state, caller, "owner");
          const member = state.member(userId);
          if (member.state === "member" && member.role === role) return decided(state);
          if (member.role === "owner") throw new Refusal("FORBIDDEN", "Make someone else the owner first.");
          requireKnown(state, userId);
          if (member.state !== "member" && state.settings.joinPolicy !== "open") requireAdmitter(state, caller);
          return decided(state, admit(state, [userId], settings), appoint(state, userId, role));
        },
      });
    }),

    writeRow(["chat/silence", "admin/silence"], (request, caller) => {
      const userId = checkId("userId", request.userId);
      return writer.submit(caller.addressIn(request), {
        caller,
        userIds: [userId],
        decide({ state, now }) {
          requireRank(state, caller, "admin");
          requireAbove(state, caller, userId);
          requireKnown(state, userId);
          const member = state.member(userId);
          const silencedUntil = request.remove ? 0 : endOf(now, request.durationMs);
          return decided(state, {
            events: silencedUntil === member.silenced_until ? [] : [{ memberChanged: { userId, silencedUntil } }],
          });
        },
      });
    }),
  ];
}
