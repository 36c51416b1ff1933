// Which conversations have threads, and what an event does to a thread's summary.
import { Refusal } from "../../../common/errors.js";
import type { ConversationRef } from "../../../common/ids.js";
import type { ThreadSummary } from "../../../proto/gen/tidings/v1/event.js";
import { isLobby } from "../../core/model/permissions.js";
import type { ContentChange } from "../../core/writer/content-change.js";

const MAX_PARTICIPANTS = 5;

export const NO_REPLIES: ThreadSummary = {
  replyCount: 0,
  lastReplySeq: 0,
  lastReplyAt: 0,
  participantIds: [],
  changedSeq: 0,
};

export function requireHasThreads(ref: ConversationRef): void {
  if (isLobby(ref)) throw new Refusal("WRONG_KIND", "A lobby has no threads. Quote a message with replyToSeq.");
}

/** The summary after a change to one of the thread's replies. It is the same object if that does not show in it. */
export function summaryAfter(summary: ThreadSummary, { kind, senderId, after, cause }: ContentChange): ThreadSummary {
  const others = summary.participantIds.filter((userId) => userId !== senderId);
  if (kind === "added") {
    return {
      // An imported reply may be recalled from the start.
      replyCount: summary.replyCount + (after.recalled ? 0 : 1),
      lastReplySeq: cause.seq,
      lastReplyAt: cause.sentAt,
      participantIds: senderId ? [senderId, ...others].slice(0, MAX_PARTICIPANTS) : others,
      changedSeq: cause.seq,
    };
  }
  if (kind === "changed") return summary;
  return {
    ...summary,
    replyCount: Math.max(0, summary.replyCount - 1),
    participantIds: cause.erased ? others : summary.participantIds,
    changedSeq: cause.seq,
  };
}
