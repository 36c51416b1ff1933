// Where a reply is shown, and how its root's summary follows the log.
import type { Event, Message as Content, ThreadSummary } from "../../../proto/gen/tidings/v1/event.js";

/** As many as the server keeps. */
const MAX_PARTICIPANTS = 5;

/** Such a reply is neither the conversation's last message nor among its unread ones. */
export const isOnlyInThread = ({ threadSeq, alsoToTimeline }: Content) => Boolean(threadSeq) && !alsoToTimeline;

/** A reply whose root the user cannot see has no thread to be in, so it shows as a plain message. */
export const isInTimeline = (message: Content, minSeq = 0) => !isOnlyInThread(message) || message.threadSeq! < minSeq;

/** The root whose summary an event changes, if it changes exactly one. */
export const rootOf = ({ message, recalled }: Event) => (message ?? recalled)?.threadSeq;

/** The summary of the message at `seq` after `event`. It is the same object if the event does not change it. */
export function summaryAfter(summary: ThreadSummary | undefined, seq: number, event: Event): ThreadSummary | undefined {
  const { seq: changedSeq, senderId, erased } = event;
  if (changedSeq <= (summary?.changedSeq ?? 0)) return summary;
  const without = (userId?: string) => summary?.participantIds.filter((each) => each !== userId) ?? [];
  if (event.message?.threadSeq === seq) {
    const participantIds = [...(senderId ? [senderId] : []), ...without(senderId)].slice(0, MAX_PARTICIPANTS);
    // A reply that is fetched late may be recalled already. It counts until the event that recalled it comes.
    const replyCount = (summary?.replyCount ?? 0) + 1;
    return { replyCount, lastReplySeq: changedSeq, lastReplyAt: event.sentAt, participantIds, changedSeq };
  }
  const removed = (erased?.threadSeqs ?? [rootOf(event)]).filter((rootSeq) => rootSeq === seq).length;
  if (!summary || removed === 0) return summary;
  const replyCount = Math.max(0, summary.replyCount - removed);
  return { ...summary, replyCount, participantIds: without(erased?.userId), changedSeq };
}
