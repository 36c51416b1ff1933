import type { Conversation, MembershipChange, Message } from "@tidings/client";
import { Fragment } from "preact";
import { useState } from "preact/hooks";
import { useApp } from "../app-context.js";
import type { Writing } from "../composer/writing.js";
import { LoadMore } from "../controls/loading.js";
import { countOf, dayOf, isSameDay, sentenceOf } from "../format.js";
import { Icon } from "../icons.js";
import { MessageItem } from "./message-item.js";
import type { Reading } from "./reading.js";

/** Messages of one sender that are closer together than this share one name and picture. */
const RUN_GAP_MS = 5 * 60_000;

type Entry = Message | MembershipChange;

const isChange = (entry: Entry) => "action" in entry;
/** An unsent message has no `seq` yet, and comes last. */
const orderOf = ({ seq }: Entry) => seq || Number.MAX_SAFE_INTEGER;
const keyOf = (entry: Entry) => (isChange(entry) ? entry.seq : `${entry.senderId}\n${entry.clientId}`);

const startsRun = (message: Message, before: Entry) =>
  isChange(before) || before.senderId !== message.senderId || message.sentAt - before.sentAt > RUN_GAP_MS;

/** The arrow keys move from message to message, so that Tab need not stop at each. */
function moveFocus(event: KeyboardEvent & { currentTarget: HTMLElement }): void {
  const step = { ArrowUp: -1, ArrowDown: 1 }[event.key];
  const items = [...event.currentTarget.querySelectorAll("article")];
  const next = step && items[items.findIndex((item) => item.contains(document.activeElement)) + step];
  if (!next) return;
  event.preventDefault();
  next.focus();
}

function emptyTextOf({ id, info }: Conversation): string {
  const isOutside = info?.state === "none" && !id.startsWith("private:");
  return isOutside ? "Only members can see the messages here." : "No messages yet.";
}

export function History({
  conversation,
  reading,
  writing,
}: {
  conversation: Conversation;
  reading: Reading;
  writing: Writing;
}) {
  const { chat } = useApp();
  const [actionsSeq, setActionsSeq] = useState(0);
  const { info, hasOlder, hasNewer, isLoading, membershipChanges } = conversation;
  const { drawn, unseen } = reading;
  const changes = membershipChanges.filter(({ seq }) => seq < reading.undrawnSeq);
  const entries = [...drawn, ...changes].sort((a, b) => orderOf(a) - orderOf(b));

  function draw(entry: Entry, index: number) {
    const before = entries[index - 1];
    const isNewDay = !before || !isSameDay(before.sentAt, entry.sentAt);
    const isFirstUnread = entry.seq > 0 && entry.seq === reading.firstUnreadSeq;
    return (
      <Fragment key={keyOf(entry)}>
        {isNewDay && <p class="divider">{dayOf(entry.sentAt)}</p>}
        {isFirstUnread && <p class="divider unread-line">New messages</p>}
        {isChange(entry) ? (
          <p class="change">{sentenceOf(entry, chat.userId)}</p>
        ) : (
          <MessageItem
            conversation={conversation}
            message={entry}
            writing={writing}
            startsRun={isNewDay || isFirstUnread || startsRun(entry, before)}
            isLast={entry === drawn.at(-1)}
            showsActions={entry.seq === actionsSeq}
            onActions={setActionsSeq}
          />
        )}
      </Fragment>
    );
  }

  function onKeyDown(event: KeyboardEvent & { currentTarget: HTMLElement }): void {
    if (event.key === "Escape") setActionsSeq(0);
    else moveFocus(event);
  }

  const loadOlder = (signal: AbortSignal) => conversation.loadOlder(undefined, { signal });
  const loadNewer = (signal: AbortSignal) => conversation.loadNewer(undefined, { signal });
  return (
    <div class="history-frame">
      <div class="history" ref={reading.scroller} onScroll={reading.update}>
        <div role="log" aria-label="Messages" onKeyDown={onKeyDown}>
          {isLoading && <p class="divider">Loading…</p>}
          {!isLoading && hasOlder && info && <LoadMore load={loadOlder} position={entries[0]?.seq} />}
          {!isLoading && !hasOlder && entries.length === 0 && <p class="empty">{emptyTextOf(conversation)}</p>}
          {entries.map(draw)}
          {hasNewer && <LoadMore load={loadNewer} position={entries.at(-1)?.seq} />}
        </div>
      </div>
      {reading.isAway && (
        <button class={`newest ${unseen ? "has-unseen" : ""}`} onClick={reading.showNewest}>
          <Icon name="down" />
          {unseen ? countOf(unseen, "new message") : "Newest"}
        </button>
      )}
    </div>
  );
}
