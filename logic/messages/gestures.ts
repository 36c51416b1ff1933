// Reactions, pins and typing.
import { Refusal } from "../../common/errors.js";
import { checkId } from "../../common/ids.js";
import { checkBytes } from "../calls/limits.js";
import { readRow, writeRow, type Row } from "../calls/rows.js";
import type { Context } from "../context.js";
import { signalTo } from "../deliveries/audiences.js";
import { POLICIES } from "../log/kinds.js";
import { decided } from "../membership/moves.js";
import { requireRank, requireWriter } from "../membership/standing.js";
import { requireUnrecalled } from "./targets.js";

const MAX_EMOJI_BYTES = 64;
/** Reactions live in their message's row, which each one rewrites. */
const MAX_REACTIONS = 1000;
const MAX_REACTIONS_PER_USER = 20;
const MAX_PINS = 100;
/** In a larger group, everyone's typing sent to everyone would outweigh the messages. */
const MAX_TYPING_AUDIENCE = 500;

export const gestureRows = ({ writer, views, outbox }: Context): Row[] => [
  writeRow(["chat/react"], (request, caller) => {
    const { seq, remove: removed } = request;
    checkBytes("emoji", request.emoji, MAX_EMOJI_BYTES);
    const emoji = checkId("emoji", request.emoji);
    return writer.submit(caller.addressIn(request), {
      caller,
      seqs: [seq],
      decide(situation) {
        const { state, now } = situation;
        requireWriter(state, caller, now);
        const { reactions } = requireUnrecalled(situation, caller, seq).message;
        const own = reactions.filter(({ userIds }) => userIds.includes(caller.userId));
        if (own.some((reaction) => reaction.emoji === emoji) !== removed) return decided(state);
        const total = reactions.reduce((sum, { userIds }) => sum + userIds.length, 0);
        if (!removed && (total >= MAX_REACTIONS || own.length >= MAX_REACTIONS_PER_USER)) {
          throw new Refusal(
            "FULL",
            `A message holds ${MAX_REACTIONS} reactions, and ${MAX_REACTIONS_PER_USER} from one user.`,
          );
        }
        return decided(state, { events: [{ reacted: { seq, emoji, removed } }] });
      },
    });
  }),

  writeRow(["chat/pin", "admin/pin"], (request, caller) => {
    const { seq, remove: removed } = request;
    return writer.submit(caller.addressIn(request), {
      caller,
      seqs: [seq],
      decide(situation) {
        const { state, now } = situation;
        requireWriter(state, caller, now);
        if (POLICIES[state.address.kind].audience !== "users") requireRank(state, caller, "admin");
        const { pinnedSeqs } = state.details;
        if (!removed) requireUnrecalled(situation, caller, seq);
        if (pinnedSeqs.includes(seq) !== removed) return decided(state);
        if (!removed && pinnedSeqs.length >= MAX_PINS)
          throw new Refusal("FULL", `A conversation holds ${MAX_PINS} pins. Unpin one first.`);
        return decided(state, { events: [{ pinned: { seq, removed } }] });
      },
    });
  }),

  readRow(["chat/typing"], async (request, caller) => {
    const { userId } = caller;
    const [state] = await views.load(caller.addressIn(request), userId);
    requireWriter(state, caller, Date.now());
    if (POLICIES[state.address.kind].audience === "topic")
      throw new Refusal("WRONG_KIND", "A lobby has no typing signals.");
    const typing = { conversationId: state.address.id, userId, stopped: request.stopped };
    if (state.memberCount <= MAX_TYPING_AUDIENCE) outbox.signal(signalTo(state, { typing }, { exceptUserId: userId }));
    return {};
  }),
];
