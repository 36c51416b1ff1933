// How one user draws others in: adding them, inviting them and giving them roles.
import { Refusal } from "../../../common/errors.js";
import { checkId } from "../../../common/ids.js";
import type { Changed } from "../../../proto/gen/tidings/v1/basics.js";
import type { SetRoleRequest } from "../../../proto/gen/tidings/v1/groups.js";
import { OWN_QUERIES } from "../../api/costs.js";
import { command, type Handler } from "../../api/handler.js";
import type { Caller } from "../../auth/caller.js";
import { checkChoice } from "../../core/model/limits.js";
import { hasLeft, isLobby, requireCanManage, requireUnmanaged, requireUsersMay } from "../../core/model/permissions.js";
import type { ConversationState } from "../../core/model/state.js";
import { setListItem } from "../../core/user-lists/user-lists.js";
import { combine } from "../../core/writer/command.js";
import { RECEIVED_REQUESTS, SENT_REQUESTS, usesBy } from "../quotas/uses.js";
import { Reach } from "../users/reach.js";
import type { Deps } from "./deps.js";
import { changeMembers, usersCost, type Submit } from "./steps.js";
import { addMembers, requireMemberOrVisitor, requireUnbanned, setRole, stateEvents, withState } from "./transitions.js";

function requireCanInvite(state: ConversationState, caller: Caller): void {
  requireCanManage(state, caller, state.settings.membersCanInvite ? "member" : "admin");
  requireUsersMay(caller, "addMembers");
}

function requireCanAdmit({ ref }: ConversationState, caller: Caller): void {
  if (isLobby(ref) && !caller.isSystem) throw new Refusal("FORBIDDEN", "Only the backend admits users to a lobby.");
}

/** The answer does not say who was left out, or why, since that would tell the caller who has blocked them. */
function add(
  { settings, database }: Deps,
  caller: Caller,
  userIds: string[],
  withHistory: boolean,
  submit: Submit,
): Promise<Changed> {
  const reach = new Reach(database.reads, caller, userIds);
  return submit({
    caller,
    userIds,
    preload: reach.load,
    decide({ state }) {
      requireCanInvite(state, caller);
      requireCanAdmit(state, caller);
      if (withHistory && !caller.viaApiKey)
        throw new Refusal("FORBIDDEN", "Only the backend may add members with the history.");
      requireUnbanned(state, userIds);
      requireUnmanaged(state, caller);
      const mayBeAdded = (userId: string) => caller.viaApiKey || (!hasLeft(state, userId) && reach.allows(userId));
      const unasked = withState(state, userIds, "none", "invited").filter(mayBeAdded);
      // Whoever asked to join has chosen to.
      const admitted = new Set([...unasked, ...withState(state, userIds, "requested")]);
      const adding = addMembers(
        state,
        userIds.filter((userId) => admitted.has(userId)),
        settings,
        withHistory,
      );
      return combine(state, { writes: reach.confirm(unasked) }, adding);
    },
  });
}

function invite({ quotas, database }: Deps, caller: Caller, userIds: string[], submit: Submit): Promise<Changed> {
  const reach = new Reach(database.reads, caller, userIds);
  const check = quotas.check(caller, [[SENT_REQUESTS], [RECEIVED_REQUESTS, userIds]]);
  const inviting = submit({
    caller,
    userIds,
    async preload() {
      await Promise.all([check.preload?.(), reach.load()]);
    },
    decide({ state, now }) {
      const { ref } = state;
      requireCanInvite(state, caller);
      if (isLobby(ref)) throw new Refusal("WRONG_KIND", "A lobby has no invitations.");
      requireUnbanned(state, userIds);
      requireUnmanaged(state, caller);
      const invited = withState(state, userIds, "none", "requested").filter((userId) => reach.allows(userId));
      check.take(SENT_REQUESTS, invited.length);
      for (const userId of invited) check.take(RECEIVED_REQUESTS, 1, userId);
      const invitation = { inviterId: caller.userId, name: state.settings.name, sentAt: now };
      const writes = invited.flatMap((userId) => [
        setListItem(ref.app, userId, "invitations", ref.id, { invitation }),
        ...usesBy(caller, ref, userId, [SENT_REQUESTS, caller.userId], [RECEIVED_REQUESTS, userId]),
      ]);
      return combine(state, { writes: reach.confirm(invited) }, { events: stateEvents(invited, "invited"), writes });
    },
  });
  return inviting.finally(check.end);
}

function giveRole({ writer, settings, database }: Deps, request: SetRoleRequest, caller: Caller): Promise<Changed> {
  const userId = checkId("userId", request.userId);
  const role = checkChoice("role", request.role, ["owner", "admin", "member"]);
  const reach = new Reach(database.reads, caller, [userId]);
  return writer.submit(caller.conversationIn(request), {
    caller,
    userIds: [userId],
    preload: reach.load,
    load: (_db, state) => Promise.resolve([state.meta.ownerId]),
    decide({ state }) {
      requireCanManage(state, caller, "owner");
      const member = state.member(userId);
      if (member.state === "member" && member.role === role) return combine(state);
      if (member.role === "owner") throw new Refusal("FORBIDDEN", "Make someone else the owner first.");
      requireMemberOrVisitor(state, userId);
      if (member.state !== "member") {
        if (state.settings.joinPolicy !== "open") requireCanAdmit(state, caller);
        requireUsersMay(caller, "addMembers");
        reach.requireAllowed(userId);
      }
      // A block does not stop a demotion, or an admin could keep their role by blocking the owner.
      if (role !== "member") reach.requireUnblocked(userId);
      const adding = addMembers(state, [userId], settings);
      return combine(state, { writes: reach.confirm([userId]) }, adding, setRole(state, userId, role));
    },
  });
}

export const admissionHandlers = (deps: Deps): Handler[] => [
  command(["chat/addMembers", "admin/addMembers"], usersCost, (request, caller) =>
    changeMembers(deps, request, caller, (userIds, submit) => add(deps, caller, userIds, request.withHistory, submit)),
  ),
  command(["chat/invite"], usersCost, (request, caller) =>
    changeMembers(deps, request, caller, (userIds, submit) => invite(deps, caller, userIds, submit)),
  ),
  command(["chat/setRole", "admin/setRole"], OWN_QUERIES, (request, caller) => giveRole(deps, request, caller)),
];
