import { useState } from "preact/hooks";
import { Avatar, hueOf } from "../avatar.js";
import type { Writing } from "../composer/writing.js";
import { ReadByDialog } from "../dialogs/read-by.js";
import { Icon, IconButton, type IconName } from "../icons.js";
import { holdOf, nameOf, summaryOf, timeOf } from "../format.js";
import { ThreadLink } from "./thread-link.js";
import { AttachmentView } from "./attachment.js";
import { Actions, Failure, type MessageProps, Reaction } from "./message-actions.js";
import { MessageText } from "./message-text.js";
import { Quote } from "./quote.js";

function Receipt({ conversation: { info }, message: { status, seq, pending } }: MessageProps) {
  const steps: [boolean, string, IconName][] = [
    [status === "sending" || pending === true, "Sending", "clock"],
    [seq <= (info?.peerReadSeq ?? 0), "Read", "checks"],
    [seq <= (info?.peerDeliveredSeq ?? 0), "Delivered", "checks"],
    [true, "Sent", "check"],
  ];
  const [, label, icon] = steps.find(([applies]) => applies)!;
  return (
    <span class={`receipt ${label.toLowerCase()}`} role="img" aria-label={label} title={label}>
      <Icon name={icon} />
    </span>
  );
}

interface BubbleProps extends MessageProps {
  showsSender: boolean;
  /** Stops an unsent message, and gives its text back. */
  onCancel: () => void;
}

function Bubble({ conversation, message, showsSender, onCancel }: BubbleProps) {
  const { mine, recalled, status, senderId } = message;
  return (
    <div class="bubble">
      {showsSender && !conversation.id.startsWith("private:") && (
        <bdi class="sender" style={{ "--hue": hueOf(senderId) }}>
          {nameOf(senderId)}
        </bdi>
      )}
      {message.forwarded && <span class="forwarded">Forwarded</span>}
      {message.replyToSeq > 0 && <Quote conversation={conversation} message={message} />}
      {message.attachment && <AttachmentView conversation={conversation} message={message} onCancel={onCancel} />}
      {(message.text || !message.attachment) && (
        <span class="text" dir="auto">
          {message.text ? <MessageText message={message} /> : summaryOf(message)}
        </span>
      )}
      <span class="meta">
        {message.interrupted && "interrupted "}
        {message.editedAt > 0 && "edited "}
        <time>{timeOf(message.sentAt)}</time>
        {mine && status !== "failed" && !recalled && <Receipt conversation={conversation} message={message} />}
      </span>
    </div>
  );
}

interface Props extends MessageProps {
  writing: Writing;
  startsRun: boolean;
  isLast: boolean;
  showsActions: boolean;
  /** Opens this message's actions, or with 0 closes them. */
  onActions: (seq: number) => void;
}

export function MessageItem({ conversation, message, writing, startsRun, isLast, showsActions, onActions }: Props) {
  const { seq, mine, recalled, status, streaming, senderId } = message;
  const showsSender = !mine && startsRun;
  const hasActions = status === "sent" && !recalled && conversation.info?.state !== "none";
  const [showsReaders, setShowsReaders] = useState(false);
  const cancel = () => writing.takeBack(message);
  const classes = Object.entries({ message: true, mine, recalled, streaming, first: startsRun });

  return (
    <article
      class={classes.flatMap(([name, isOn]) => (isOn ? [name] : [])).join(" ")}
      data-seq={seq}
      tabIndex={isLast ? 0 : -1}
    >
      {showsSender && <Avatar userId={senderId} showsPresence={false} />}
      <div class="line">
        <Bubble conversation={conversation} message={message} showsSender={showsSender} onCancel={cancel} />
        {hasActions && (
          <IconButton
            name="more"
            label="Actions"
            isExpanded={showsActions}
            onClick={() => onActions(showsActions ? 0 : seq)}
          />
        )}
      </div>
      {showsReaders && <ReadByDialog conversation={conversation} seq={seq} onClose={() => setShowsReaders(false)} />}
      {hasActions && showsActions && (
        <Actions
          conversation={conversation}
          message={message}
          writing={writing}
          onReaders={() => setShowsReaders(true)}
          onClose={() => onActions(0)}
        />
      )}
      {message.reactions.length > 0 && (
        <div class="reactions">
          {message.reactions.map(({ emoji }) => (
            <Reaction key={emoji} conversation={conversation} message={message} emoji={emoji} showsCount />
          ))}
        </div>
      )}
      <ThreadLink conversation={conversation} message={message} />
      {message.held && (
        <div class="delay">
          <p role="status">{holdOf(message.held)}</p>
          <button onClick={cancel}>Cancel</button>
        </div>
      )}
      {status === "failed" && <Failure conversation={conversation} message={message} writing={writing} />}
    </article>
  );
}
