import { createContext } from "preact";
import { useContext } from "preact/hooks";
import { Avatar } from "../avatar.js";
import type { MessageProps } from "./message-actions.js";
import { momentOf } from "../format.js";

/** Opens the thread under a message. There is none inside a thread, or in a lobby. */
export const OpenThread = createContext<((rootSeq: number) => void) | undefined>(undefined);

export const repliesOf = (count: number) => (count === 1 ? "1 reply" : `${count} replies`);

/** Leads from a root to its replies, and from a reply in the timeline to its thread. */
export function ThreadLink({ conversation, message: { seq, thread, threadSeq } }: MessageProps) {
  const openThread = useContext(OpenThread);
  if (!openThread) return null;
  if (threadSeq && threadSeq >= (conversation.info?.minSeq ?? 0)) {
    return (
      <button class="thread-link" onClick={() => openThread(threadSeq)}>
        In a thread
      </button>
    );
  }
  if (!thread?.replyCount) return null;
  return (
    <button class="thread-link" onClick={() => openThread(seq)}>
      {thread.participantIds.map((userId) => (
        <Avatar key={userId} userId={userId} showsPresence={false} />
      ))}
      {repliesOf(thread.replyCount)}
      <time>{momentOf(thread.lastReplyAt)}</time>
    </button>
  );
}
