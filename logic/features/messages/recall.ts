import { changeCost } from "../../api/costs.js";
import { command, type Handler } from "../../api/handler.js";
import { isModerator, requireAccess } from "../../core/model/permissions.js";
import { combine } from "../../core/writer/command.js";
import { requireMessage, requireOwnAndRecent } from "../../core/writer/find-message.js";
import type { Deps } from "./deps.js";

export const recallHandlers = ({ writer }: Deps): Handler[] => [
  command(["chat/recall", "admin/recall"], changeCost, (request, caller) => {
    const { seq } = request;
    return writer.submit(caller.conversationIn(request), {
      caller,
      seqs: [seq],
      decide(context) {
        const { state } = context;
        requireAccess(state, caller);
        const target = requireMessage(context, caller, seq);
        if (target.message.recalled) return combine(state);
        if (!isModerator(state, caller)) requireOwnAndRecent(context, caller, target, caller.app.recallWindowMs);
        return combine(state, { events: [{ recalled: { seq, threadSeq: target.message.threadSeq } }] });
      },
    });
  }),
];
