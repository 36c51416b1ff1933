import { isPrivate } from "../core/model/permissions.js";
import { refuse } from "./line-file.js";
import type { OnOmission } from "./omissions.js";
import { befriend, block, create, join, leave } from "./replay-members.js";
import { markRead, send } from "./replay-messages.js";
import type { Replay } from "./replay.js";
import type { Step } from "./timelines.js";

/** Applies one step of a conversation's timeline, and returns whether it added a message. */
export function applyStep(replay: Replay, { kind, line }: Step, omit: OnOmission): boolean {
  const { ref, head, meta } = replay.state;
  const isUnknown = head === 0 && !isPrivate(ref);
  if (line.type === "message") {
    if (isUnknown) refuse(`${ref.id} has no line of type conversation. Add one, or leave its messages out.`);
    send(replay, line, omit);
    return replay.state.head > head;
  }
  if (meta.closed) omit("Lines passed over, as their conversation is closed in this database");
  else if (line.type === "conversation") create(replay, line);
  else if (isUnknown) omit("Members and read marks passed over, as their conversation has no line");
  else if (line.type === "member" && kind === "leaving") leave(replay, line);
  else if (line.type === "member") join(replay, line);
  else if (line.type === "read") markRead(replay, line, omit);
  else if (line.type === "friendship") befriend(replay, line);
  else if (line.type === "block") block(replay, line);
  return false;
}
