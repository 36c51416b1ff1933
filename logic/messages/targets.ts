import { Refusal } from "../../common/errors.js";
import type { Caller } from "../calls/caller.js";
import type { Situation } from "../log/change.js";
import { POLICIES } from "../log/kinds.js";
import type { MessageEvent } from "../log/revisions.js";
import type { ConversationState } from "../log/state.js";

type Sight = Pick<Situation, "state" | "event">;

export function firstVisibleSeq(state: ConversationState, caller: Caller): number {
  const hasRange = !caller.isBackend && POLICIES[state.address.kind].audience === "members";
  return hasRange ? state.member(caller.userId).from_seq : state.floorSeq + 1;
}

/** The message at `seq`, recalled or not, for a caller who is a member. Its change must have named it in `seqs`. */
export function requireMessage(situation: Sight, caller: Caller, seq: number): MessageEvent {
  const event = situation.event(seq);
  if (!event?.message || seq < firstVisibleSeq(situation.state, caller)) throw new Refusal("MESSAGE_NOT_FOUND");
  return event as MessageEvent;
}

export function requireUnrecalled(situation: Sight, caller: Caller, seq: number): MessageEvent {
  const event = requireMessage(situation, caller, seq);
  if (event.message.recalled) throw new Refusal("MESSAGE_NOT_FOUND");
  return event;
}
