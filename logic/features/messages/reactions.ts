import { Refusal } from "../../../common/errors.js";
import { checkId } from "../../../common/ids.js";
import { changeCost } from "../../api/costs.js";
import { command, type Handler } from "../../api/handler.js";
import { checkBytes } from "../../core/model/limits.js";
import { countReactions, emojisOf } from "../../core/model/message.js";
import { requireCanPost, requireCanUndo, requireUsersMay } from "../../core/model/permissions.js";
import { combine } from "../../core/writer/command.js";
import { requireUnrecalled } from "../../core/writer/find-message.js";
import type { Deps } from "./deps.js";
import { requireSlowModeWait } from "./slow-mode.js";

const MAX_EMOJI_BYTES = 64;
/** Reactions live in their message's row, which each one rewrites. */
const MAX_REACTIONS = 1000;
const MAX_REACTIONS_PER_USER = 20;

export const reactionHandlers = ({ writer }: Deps): Handler[] => [
  command(["chat/react"], changeCost, (request, caller) => {
    const { seq, remove: removed } = request;
    if (!removed) requireUsersMay(caller, "react");
    checkBytes("emoji", request.emoji, MAX_EMOJI_BYTES);
    const emoji = checkId("emoji", request.emoji);
    return writer.submit(caller.conversationIn(request), {
      caller,
      seqs: [seq],
      decide(context) {
        const { state, now } = context;
        if (removed) requireCanUndo(state, caller);
        else requireCanPost(state, caller, now);
        const { message } = requireUnrecalled(context, caller, seq);
        const own = emojisOf(message, caller.userId);
        const isAlreadySo = removed ? !own.includes(emoji) : own.includes(emoji);
        if (isAlreadySo) return combine(state);
        if (!removed) requireSlowModeWait(state, caller, now);
        if (!removed && (countReactions(message) >= MAX_REACTIONS || own.length >= MAX_REACTIONS_PER_USER)) {
          throw new Refusal(
            "FULL",
            `A message holds ${MAX_REACTIONS} reactions, and ${MAX_REACTIONS_PER_USER} from one user.`,
          );
        }
        const remaining = removed ? own.filter((other) => other !== emoji) : [];
        return combine(state, { events: [{ reacted: { seq, emoji, removed, remaining } }] });
      },
    });
  }),
];
