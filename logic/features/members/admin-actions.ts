// How moderators keep order: removing, banning and silencing. No block stops these, or a block would be a shield.
import { checkId } from "../../../common/ids.js";
import { SHARED } from "../../api/costs.js";
import { command, type Handler } from "../../api/handler.js";
import type { Caller } from "../../auth/caller.js";
import { endOf, MAX_REASON_LENGTH } from "../../auth/sanctions.js";
import { checkLength } from "../../core/model/limits.js";
import { requireCanManage, requireHigherRank, requireUnmanaged } from "../../core/model/permissions.js";
import type { ConversationState } from "../../core/model/state.js";
import { combine } from "../../core/writer/command.js";
import type { Deps } from "./deps.js";
import { removeMembersCommand, type BanTerms } from "./remove-members.js";
import { sanctionWrites } from "./sanctions.js";
import { changeMembers, usersCost, type NamedUsers } from "./steps.js";
import { requireMemberOrVisitor, stateEvents, withState } from "./transitions.js";

export function adminActionHandlers(deps: Deps): Handler[] {
  const { writer } = deps;
  const remove = (request: NamedUsers, caller: Caller, ban?: BanTerms) =>
    changeMembers(deps, request, caller, (userIds, submit) => {
      const check = (state: ConversationState) => {
        requireCanManage(state, caller, "admin");
        requireUnmanaged(state, caller);
        for (const userId of userIds) requireHigherRank(state, caller, userId);
      };
      return submit(removeMembersCommand(caller, userIds, { ban, check }));
    });

  return [
    command(["chat/removeMembers", "admin/removeMembers"], usersCost, (request, caller) => remove(request, caller)),

    command(["chat/ban", "admin/ban"], usersCost, (request, caller) => {
      const { durationMs, reason } = request;
      checkLength("reason", reason, MAX_REASON_LENGTH);
      return remove(request, caller, { durationMs, reason });
    }),

    command(["chat/unban", "admin/unban"], usersCost, (request, caller) =>
      changeMembers(deps, request, caller, (userIds, submit) =>
        submit({
          caller,
          userIds,
          decide({ state }) {
            requireCanManage(state, caller, "admin");
            requireUnmanaged(state, caller);
            const banned = withState(state, userIds, "banned");
            return combine(state, {
              events: stateEvents(banned, "none"),
              writes: sanctionWrites(state, caller, "ban", banned, { until: 0, reason: "" }),
            });
          },
        }),
      ),
    ),

    command(["chat/silence", "admin/silence"], SHARED, (request, caller) => {
      const userId = checkId("userId", request.userId);
      const { reason } = request;
      checkLength("reason", reason, MAX_REASON_LENGTH);
      return writer.submit(caller.conversationIn(request), {
        caller,
        userIds: [userId],
        decide({ state, now }) {
          requireCanManage(state, caller, "admin");
          requireHigherRank(state, caller, userId);
          requireMemberOrVisitor(state, userId);
          const until = request.remove ? 0 : endOf(now, request.durationMs);
          const isSame = until === state.member(userId).silenced_until;
          return combine(state, {
            events: isSame ? [] : [{ memberChanged: { userId, silencedUntil: until } }],
            writes: sanctionWrites(state, caller, "silence", [userId], { until, reason }),
          });
        },
      });
    }),
  ];
}
