import { Refusal } from "../../../common/errors.js";
import type { Changed } from "../../../proto/gen/tidings/v1/basics.js";
import type { PinRequest } from "../../../proto/gen/tidings/v1/messages.js";
import { changeCost } from "../../api/costs.js";
import { command, type Handler } from "../../api/handler.js";
import type { Caller } from "../../auth/caller.js";
import type { EventBody } from "../../core/model/event-types.js";
import { isPrivate, requireCanPost, requireCanUndo, requireRank } from "../../core/model/permissions.js";
import { combine, type Command, type DecisionContext } from "../../core/writer/command.js";
import { canSee, requireUnrecalled } from "../../core/writer/find-message.js";
import type { Deps } from "./deps.js";

const MAX_PINS = 100;

const pinned = (seq: number, removed: boolean): EventBody => ({ pinned: { seq, removed } });

/** At the limit, drops the oldest pin if the caller cannot see it, as after retention, since they could not unpin it. */
function makeRoom(context: DecisionContext, caller: Caller): EventBody[] {
  const { pinnedSeqs } = context.state.meta;
  if (pinnedSeqs.length < MAX_PINS) return [];
  const oldest = Math.min(...pinnedSeqs);
  if (!canSee(context, caller, oldest)) return [pinned(oldest, true)];
  throw new Refusal("FULL", `A conversation holds ${MAX_PINS} pins. Unpin one first.`);
}

function pinCommand({ seq, remove }: PinRequest, caller: Caller): Command<Changed> {
  return {
    caller,
    seqs: [seq],
    load(_db, { meta: { pinnedSeqs } }) {
      // At the limit, `makeRoom` needs the oldest pinned message too.
      this.seqs = pinnedSeqs.length < MAX_PINS ? [seq] : [seq, Math.min(...pinnedSeqs)];
      return Promise.resolve([]);
    },
    decide(context) {
      const { state, now } = context;
      if (remove && isPrivate(state.ref)) requireCanUndo(state, caller);
      else requireCanPost(state, caller, now);
      if (!isPrivate(state.ref)) requireRank(state, caller, "admin");
      const isPinned = state.meta.pinnedSeqs.includes(seq);
      if (remove)
        return combine(state, { events: isPinned && canSee(context, caller, seq) ? [pinned(seq, true)] : [] });
      requireUnrecalled(context, caller, seq);
      return combine(state, { events: isPinned ? [] : [...makeRoom(context, caller), pinned(seq, false)] });
    },
  };
}

export const pinHandlers = ({ writer }: Deps): Handler[] => [
  command(["chat/pin", "admin/pin"], changeCost, (request, caller) =>
    writer.submit(caller.conversationIn(request), pinCommand(request, caller)),
  ),
];
