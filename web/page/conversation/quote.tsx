import { useApp } from "../app-context.js";
import { nameOf, summaryOf } from "../format.js";
import type { MessageProps } from "./message-actions.js";

/** The message that another one answers. Pressing it leads there. */
export function Quote({ conversation, message: { replyToSeq } }: MessageProps) {
  const { open } = useApp();
  const quoted = conversation.messageAt(replyToSeq);
  return (
    <blockquote>
      {quoted ? (
        <button title="Go to this message" onClick={() => open(conversation.id, replyToSeq)}>
          <bdi>{nameOf(quoted.senderId)}</bdi>
          <span dir="auto">{summaryOf(quoted)}</span>
        </button>
      ) : (
        <p>{quoted === null ? "A message that you cannot see" : "An earlier message"}</p>
      )}
    </blockquote>
  );
}
