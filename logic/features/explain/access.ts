// May the user see the message, and if not, why?
import { parseRanges } from "../../../common/earlier-ranges.js";
import { hasBeenMember, hasLeft, isLobby, isPrivate } from "../../core/model/permissions.js";
import { finding, type Facts, type Finding } from "./facts.js";

function outsiderFinding({ state, row, userId }: Facts): Finding {
  if (isLobby(state.ref) && state.meta.closed) return finding("no", "CLOSED", "The lobby has been closed.");
  if (row?.state === "banned") return finding("no", "BANNED", `${userId} is banned from this conversation.`);
  if (row?.state === "invited")
    return finding("no", "INVITED", `${userId} is not a member: they were invited, and have not accepted.`);
  if (row?.state === "requested")
    return finding("no", "REQUESTED", `${userId} is not a member: they asked to join, and have not been let in.`);
  return finding("no", "NOT_MEMBER", `${userId} is not a member of this conversation.`);
}

function formerMemberFinding({ state, row, userId }: Facts): Finding {
  if (hasLeft(state, userId))
    return finding("no", "LEFT", `${userId} was no longer a member: they had left before it was sent.`);
  const [code, how] = row!.state === "banned" ? ["BANNED", "banned"] : ["REMOVED", "removed"];
  return finding("no", code, `${userId} was no longer a member: they had been ${how} before it was sent.`);
}

/** Set if the message was never meant for the user. Nothing more needs saying then. */
export function exclusionOf(facts: Facts): Finding | undefined {
  const { state, row, userId, event, isVisible } = facts;
  if (isVisible) return undefined;
  if (isPrivate(state.ref)) return state.ref.users.includes(userId) ? undefined : outsiderFinding(facts);
  if (isLobby(state.ref) || !row || !hasBeenMember(state, userId)) return outsiderFinding(facts);
  const { seq } = event;
  if (row.to_seq && seq > row.to_seq) return formerMemberFinding(facts);
  const wasMemberThen = parseRanges(row.earlier_ranges).some(({ fromSeq, toSeq }) => fromSeq <= seq && seq <= toSeq);
  if (seq >= row.from_seq || wasMemberThen) return undefined;
  const text = `${userId} was not a member when it was sent: they joined later, and may not see earlier messages.`;
  return finding("no", "JOINED_LATER", text, row.joined_at);
}

/** For a message that `exclusionOf` has let pass. */
export function accessFinding({ row, userId, event, isVisible, recipient }: Facts): Finding {
  if (event.message.recalled)
    return finding("no", "RECALLED", "The message was recalled, or its sender was erased, so nobody can read it.");
  if (recipient.isBanned)
    return finding("no", "USER_BANNED", `${userId} is banned from the app, and cannot sign in to read it.`);
  if (isVisible) return finding("yes", "VISIBLE", `${userId} may see it.`);
  if (event.seq <= row!.cleared_seq)
    return finding("no", "CLEARED", `${userId} cannot see it, because they cleared the conversation, or were erased.`);
  if (event.seq < row!.from_seq)
    return finding(
      "no",
      "REJOINED",
      `${userId} left and joined again, and sees only what was sent since.`,
      row!.joined_at,
    );
  return finding("no", "EDITED_AFTER_LEAVING", `${userId} cannot see it, because it was edited after they left.`);
}
