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
import { POLICIES } from "../log/kinds.js";
import type { ConversationState } from "../log/state.js";
import { setListItem } from "../sync/lists.js";
import { admit, decided, expel, requireUnbanned, stateEvents, withState, type Move } from "./moves.js";
import { endOf, requireAbove, requireRank, requireUnmanaged } from "./standing.js";

type MembersMethod = Extract<MethodKey, `${string}/${"addMembers" | "removeMembers" | "invite" | "ban" | "unban"}`>;

const requireInviter = (state: ConversationState, caller: Caller) =>
  requireRank(state, caller, state.settings.membersCanInvite ? "member" : "admin");

const isLobby = (state: ConversationState) => POLICIES[state.address.kind].audience === "topic";

function removal(banned: boolean) {
  return ({ state }: Situation, userIds: string[], caller: Caller) => {
    requireRank(state, caller, "admin");
    for (const userId of userIds) requireAbove(state, caller, userId);
    return expel(state, userIds, banned);
  };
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

  return [
    membersRow(["chat/addMembers", "admin/addMembers"], ({ state }, userIds, caller) => {
      requireInviter(state, caller);
      if (isLobby(state) && !caller.isBackend)
        throw new Refusal("FORBIDDEN", "Only the backend admits users to a lobby.");
      return admit(state, userIds, settings);
    }),

    membersRow(["chat/invite"], ({ state, now }, userIds, caller) => {
      requireInviter(state, caller);
      if (isLobby(state)) throw new Refusal("WRONG_KIND", "A lobby has no invitations.");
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

    membersRow(["chat/removeMembers", "admin/removeMembers"], removal(false)),
    membersRow(["chat/ban", "admin/ban"], removal(true)),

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
          if (member.state !== "member" && !isLobby(state)) throw new Refusal("MEMBER_NOT_FOUND");
          return decided(state, admit(state, [userId], settings), { events: [{ memberChanged: { userId, role } }] });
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
          const member = state.member(userId);
          if (member.state !== "member" && !isLobby(state)) throw new Refusal("MEMBER_NOT_FOUND");
          const silencedUntil = request.remove ? 0 : endOf(now, request.durationMs);
          return decided(state, {
            events: silencedUntil === member.silenced_until ? [] : [{ memberChanged: { userId, silencedUntil } }],
          });
        },
      });
    }),
  ];
}
