// The buttons that act on a message.
import type { Conversation, Message } from "@tidings/client";
import { useContext, useLayoutEffect, useRef } from "preact/hooks";
import { useApp } from "../app-context.js";
import { needsRewording, type Writing } from "../composer/writing.js";
import { IconButton } from "../icons.js";
import { explain, useAttempt } from "../problems.js";
import { OpenThread } from "./thread-link.js";

const QUICK_REACTIONS = ["👍", "❤️", "😂", "🎉"];

export interface MessageProps {
  conversation: Conversation;
  message: Message;
}

export function Reaction({
  conversation,
  message,
  emoji,
  showsCount,
}: MessageProps & { emoji: string; showsCount?: boolean }) {
  const { chat } = useApp();
  const attempt = useAttempt();
  const userIds = message.reactions.find((each) => each.emoji === emoji)?.userIds ?? [];
  const isMine = userIds.includes(chat.userId);
  const toggle = () =>
    attempt(isMine ? conversation.unreact(message.seq, emoji) : conversation.react(message.seq, emoji));
  return (
    <button aria-pressed={isMine} title={userIds.join(", ")} onClick={toggle}>
      {showsCount ? `${emoji} ${userIds.length}` : emoji}
    </button>
  );
}

/** It takes a row of its own under the message, so that it covers no other. Any of its buttons closes it. */
export function Actions({
  conversation,
  message,
  writing,
  onReaders,
  onClose,
}: MessageProps & { writing: Writing; onReaders: () => void; onClose: () => void }) {
  const { confirm, forward } = useApp();
  const attempt = useAttempt();
  const openThread = useContext(OpenThread);
  const bar = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    bar.current?.scrollIntoView({ block: "nearest" });
  }, []);
  const isModerator = ["owner", "admin"].includes(conversation.info?.role ?? "");
  const hasReaders = message.mine && /^(group|room):/.test(conversation.id);
  const recall = () =>
    confirm({
      title: "Recall this message?",
      text: "It will be removed for everyone.",
      action: "Recall",
      // Without a connection a recall waits in the outbox, and the dialog should not wait with it.
      work: () => attempt(conversation.recall(message.seq)),
    });
  return (
    <div ref={bar} class="actions" role="group" aria-label="Message actions" onClick={onClose}>
      {QUICK_REACTIONS.map((emoji) => (
        <Reaction key={emoji} conversation={conversation} message={message} emoji={emoji} />
      ))}
      <IconButton name="reply" label="Reply" onClick={() => writing.startReply(message)} />
      {openThread && !message.threadSeq && (
        <IconButton name="thread" label="Open thread" onClick={() => openThread(message.seq)} />
      )}
      {!message.streaming && <IconButton name="forward" label="Forward" onClick={() => forward(message)} />}
      {message.mine && <IconButton name="edit" label="Edit" onClick={() => writing.startEdit(message)} />}
      {hasReaders && <IconButton name="checks" label="Who has seen it" onClick={onReaders} />}
      {(message.mine || isModerator) && <IconButton name="recall" label="Recall" onClick={recall} />}
    </div>
  );
}

export function Failure({ conversation, message, writing }: MessageProps & { writing: Writing }) {
  const { confirm } = useApp();
  const { error, attachment, text } = message;
  // A second failure shows on the message, as the first did.
  const retry = () => void conversation.retry(message).catch(() => undefined);
  const discard = () =>
    confirm({
      title: "Discard this message?",
      text: "It has not been sent, and will be lost.",
      action: "Discard",
      work: () => conversation.discard(message),
    });
  return (
    <div class="failure">
      <p class="problem" role="alert">
        Not sent. {explain(error, { hasFile: Boolean(attachment) })}
      </p>
      {!needsRewording(error) && <button onClick={retry}>Retry</button>}
      {text && <button onClick={() => writing.takeBack(message)}>Edit</button>}
      <button onClick={discard}>Discard</button>
    </div>
  );
}
