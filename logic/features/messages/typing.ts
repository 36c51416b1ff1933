import { Refusal } from "../../../common/errors.js";
import { SHARED } from "../../api/costs.js";
import { query, type Handler } from "../../api/handler.js";
import { isLobby, requireCanPost } from "../../core/model/permissions.js";
import { signalTo } from "../../core/outbox/deliveries.js";
import type { Deps } from "./deps.js";

/** In a larger group, everyone's typing sent to everyone would outweigh the messages. */
const MAX_TYPING_AUDIENCE = 500;

export const typingHandlers = ({ reader, outbox }: Deps): Handler[] => [
  query(["chat/typing"], SHARED, async (request, caller) => {
    const { userId } = caller;
    const state = await reader.loadForPosting(caller.conversationIn(request), caller);
    requireCanPost(state, caller, Date.now());
    if (isLobby(state.ref)) throw new Refusal("WRONG_KIND", "A lobby has no typing signals.");
    // The id would show the other user an `about` that moderation has not judged yet.
    if (state.ref.about && state.lastMessageSeq === 0) return {};
    const typing = { conversationId: state.ref.id, userId, stopped: request.stopped };
    if (state.memberCount <= MAX_TYPING_AUDIENCE) outbox.signal(signalTo(state, { typing }, { exceptUserId: userId }));
    return {};
  }),
];
