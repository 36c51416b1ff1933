// Shows messages and other events. All that users wrote is set as text, and no link is made of it.
import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import type { Attachment, Event, Message } from "../../../proto/gen/tidings/v1/event.js";
import type { SearchMatch, TextRange } from "../../../proto/gen/tidings/v1/search.js";
import { ActionButton } from "../../page/controls/action.js";
import { useConsole } from "../base/context.js";
import { countOf, quoted, sizeOf } from "../base/format.js";
import { Tag, Time, UserLink } from "./parts.js";

/** A sentence names this many users, and counts more. */
const MAX_NAMED = 3;

type Place = Pick<Event, "conversationId" | "seq">;

function marked(text: string, ranges: TextRange[] = []): ComponentChildren {
  const before = ranges.map(({ start, end }, i) => [
    text.slice(ranges[i - 1]?.end ?? 0, start),
    <mark key={start}>{text.slice(start, end)}</mark>,
  ]);
  return [before, text.slice(ranges.at(-1)?.end ?? 0)];
}

/** The file is fetched from the public port, and only if the operator asks for it. */
export function FileLink({ getUrl }: { getUrl: () => Promise<string> }) {
  const [url, setUrl] = useState("");
  if (!url) return <ActionButton work={() => getUrl().then(setUrl)}>Get a link</ActionButton>;
  return (
    <a href={url} target="_blank" rel="noreferrer">
      Open the file
    </a>
  );
}

function File({
  place: { conversationId, seq },
  file,
  ranges,
}: {
  place: Place;
  file: Attachment;
  ranges?: TextRange[];
}) {
  const { call } = useConsole();
  return (
    <p class="file">
      <bdi>{marked(file.name, ranges)}</bdi>
      <span class="faint">
        {file.contentType}, {sizeOf(file.size)}
      </span>
      <FileLink getUrl={async () => (await call("getDownloadUrl", { conversationId, seq })).url} />
    </p>
  );
}

export function MessageBody({ place, message, match }: { place: Place; message: Message; match?: SearchMatch }) {
  if (message.recalled) return <p class="faint">This message was recalled.</p>;
  const { dataJson } = message as { dataJson?: object };
  return (
    <>
      {message.text && (
        <p class="text" dir="auto">
          {marked(message.text, match?.text)}
        </p>
      )}
      {message.attachment && <File place={place} file={message.attachment} ranges={match?.fileName} />}
      {message.data && (
        <details>
          <summary>Data</summary>
          <p class="text code">{dataJson ? JSON.stringify(dataJson, null, 2) : String(message.data)}</p>
        </details>
      )}
    </>
  );
}

const named = (userIds: string[]) =>
  userIds.length > MAX_NAMED ? countOf(userIds.length, "user") : userIds.map(quoted).join(", ");

/** What follows the name of whoever caused the event. */
function sentenceOf(event: Event): string {
  const { edited, recalled, reacted, pinned, membersAdded, membersRemoved, memberChanged, blocked, befriended } = event;
  if (edited) return `edited #${edited.seq}`;
  if (recalled) return `recalled #${recalled.seq}`;
  if (reacted)
    return reacted.removed
      ? `took back a reaction to #${reacted.seq}`
      : `reacted to #${reacted.seq} with ${quoted(reacted.emoji)}`;
  if (pinned) return `${pinned.removed ? "unpinned" : "pinned"} #${pinned.seq}`;
  if (membersAdded) return `added ${named(membersAdded.userIds)}`;
  if (membersRemoved) return `${membersRemoved.banned ? "banned" : "removed"} ${named(membersRemoved.userIds)}`;
  if (memberChanged) {
    const { userId, role, silencedUntil, state } = memberChanged;
    if (silencedUntil !== undefined) return `${silencedUntil ? "silenced" : "lifted the silence of"} ${quoted(userId)}`;
    return `changed ${quoted(userId)} to ${role ?? state ?? ""}`;
  }
  if (blocked) return blocked.removed ? "lifted a block" : "blocked the other user";
  if (befriended) return befriended.removed ? "ended the friendship" : "became a friend";
  if (event.created) return "created the conversation";
  if (event.updated) return "changed the settings";
  if (event.closed) return "closed the conversation";
  if (event.deleted) return "deleted the conversation";
  if (event.erased) return `erased ${quoted(event.erased.userId)}`;
  return "caused an event that has no content";
}

interface EventProps {
  event: Event;
  isMarked?: boolean;
  match?: SearchMatch;
  /** Buttons and links for a message. */
  children?: ComponentChildren;
}

export function EventItem({ event, isMarked, match, children }: EventProps) {
  const { message } = event;
  const place = (
    <span class="faint">
      #{event.seq} · <Time at={event.sentAt} />
    </span>
  );
  return (
    <li class={message ? "message" : "event"} aria-current={isMarked ? "true" : undefined}>
      <div class="byline">
        <span>
          <UserLink userId={event.senderId} /> {!message && sentenceOf(event)}
        </span>
        {place}
        {message && !["", "text"].includes(message.type) && <Tag>{message.type}</Tag>}
        {Boolean(message?.replyToSeq) && <Tag>answers #{message!.replyToSeq}</Tag>}
        {Boolean(message?.threadSeq) && <Tag>in the thread of #{message!.threadSeq}</Tag>}
        {message?.forwarded && <Tag>forwarded</Tag>}
        {Boolean(message?.editedAt) && <Tag>edited</Tag>}
        {message && <span class="buttons">{children}</span>}
      </div>
      {message && <MessageBody place={event} message={message} match={match} />}
    </li>
  );
}
