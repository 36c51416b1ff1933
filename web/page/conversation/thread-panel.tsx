import type { Message, Thread } from "@tidings/client";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { Composer } from "../composer/composer.js";
import { useWriting } from "../composer/writing.js";
import { ActionButton } from "../controls/action.js";
import { LoadMore, useLoad } from "../controls/loading.js";
import { MessageItem } from "./message-item.js";
import { Viewport } from "./viewport.js";
import { IconButton } from "../icons.js";
import type { Target } from "../route.js";
import { repliesOf } from "./thread-link.js";

/** Stays with the newest replies unless the reader scrolls up or is led to one, and marks as read those they have seen. */
function useThreadReading(thread: Thread, target: Target | undefined) {
  const scroller = useRef<HTMLDivElement>(null);
  const viewport = useRef<Viewport>(null);
  const position = useRef({ isFollowing: true, revealed: undefined as Target | undefined }).current;
  const { messages, hasOlder, isLoading } = thread;
  const isJumping = target !== undefined && hasOlder && (messages[0]?.seq ?? Infinity) > target.seq;
  useLoad(isJumping && !isLoading && ((signal) => thread.loadOlder(undefined, { signal })), [messages[0]?.seq]);

  function update(): void {
    const view = (viewport.current ??= new Viewport(scroller.current!));
    if (target && !isJumping && position.revealed !== target) {
      position.revealed = target;
      position.isFollowing = false;
      view.reveal(target.seq);
    }
    if (view.hasMovedUp) position.isFollowing = false;
    if (position.isFollowing) view.scrollToEnd();
    else view.holdStill();
    view.remember();
    position.isFollowing = view.isAtEnd;
    const hasReadMore = thread.unread > 0 && view.lastSeenSeq > thread.readSeq;
    // A mark that is refused only leaves replies unread.
    if (hasReadMore && !isJumping && !document.hidden) thread.markRead(view.lastSeenSeq).catch(() => undefined);
  }

  useLayoutEffect(update);
  function onSent(): void {
    viewport.current?.remember();
    position.isFollowing = true;
  }
  return { scroller, update, onSent };
}

export function ThreadPanel({ thread, target, onClose }: { thread: Thread; target?: Target; onClose: () => void }) {
  const { conversation, root, messages, hasOlder, isLoading, isFollowing } = thread;
  const [alsoToTimeline, setAlsoToTimeline] = useState(false);
  const [actionsSeq, setActionsSeq] = useState(0);
  const writing = useWriting(conversation, { thread, alsoToTimeline });
  const reading = useThreadReading(thread, target);
  const isMember = conversation.info?.state === "member";
  useEffect(() => thread.open(), []);

  const draw = (message: Message, before?: Message) => (
    <MessageItem
      key={`${message.senderId}\n${message.clientId}`}
      conversation={conversation}
      message={message}
      writing={writing}
      startsRun={before?.senderId !== message.senderId}
      isLast={message === (messages.at(-1) ?? root)}
      showsActions={message.seq === actionsSeq}
      onActions={setActionsSeq}
    />
  );

  function onSent(): void {
    reading.onSent();
    setAlsoToTimeline(false);
  }

  const loadOlder = (signal: AbortSignal) => thread.loadOlder(undefined, { signal });
  return (
    <aside class="conversation thread" aria-label="Thread">
      <header>
        <div class="two-lines">
          <h2 class="title">Thread</h2>
          <span class="preview">{repliesOf(root?.thread?.replyCount ?? 0)}</span>
        </div>
        {isMember && (
          <ActionButton work={() => (isFollowing ? thread.unfollow() : thread.follow())}>
            {isFollowing ? "Stop following" : "Follow"}
          </ActionButton>
        )}
        <IconButton name="close" label="Close the thread" onClick={onClose} />
      </header>
      <div class="history-frame">
        <div class="history" ref={reading.scroller} onScroll={reading.update}>
          <div role="log" aria-label="Replies">
            {/* Above the marker, the root would be what the view holds still, and every page would load at once. */}
            {root && !hasOlder && <div class="root">{draw(root)}</div>}
            {isLoading && <p class="divider">Loading…</p>}
            {!isLoading && hasOlder && <LoadMore load={loadOlder} position={messages[0]?.seq} />}
            {messages.map((message, index) => draw(message, messages[index - 1]))}
          </div>
        </div>
      </div>
      {isMember && (
        <>
          <Composer conversation={conversation} writing={writing} label="Reply in the thread" onSent={onSent} />
          <label class="also">
            <input type="checkbox" checked={alsoToTimeline} onChange={() => setAlsoToTimeline(!alsoToTimeline)} />
            Also send to the conversation
          </label>
        </>
      )}
    </aside>
  );
}
