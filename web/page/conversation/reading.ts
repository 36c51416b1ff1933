// Follows a conversation's new messages while the reader is at its end, and marks as read only what they have seen.
import type { Conversation, Message } from "@tidings/client";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { useLoad } from "../controls/loading.js";
import type { Target } from "../route.js";
import { useJump } from "./jump.js";
import { Viewport } from "./viewport.js";

/** The read mark is sent this often at most, so that one call covers a burst of messages. */
const MARK_READ_MS = 150;
/** Only so many messages are drawn beyond those that were seen, so that a flood does not slow down the page. */
const DRAWN_AHEAD = 100;
/** How many read messages are loaded above the unread ones. */
const CONTEXT_MESSAGES = 20;

export type Reading = ReturnType<typeof useReading>;

const isUnreadAfter = (readSeq: number) => (message: Message) =>
  message.seq > readSeq && !message.mine && !message.recalled;

/** Loads the history back to the first unread message. Returns whether all the unread ones are there. */
function useUnreadHistory(conversation: Conversation, isWanted: boolean): boolean {
  const { info, messages, hasOlder } = conversation;
  const missing = isWanted && info && hasOlder ? info.unread - messages.filter(isUnreadAfter(info.readSeq)).length : 0;
  const isLoaded = missing <= 0 || (messages[0]?.seq ?? Infinity) <= info!.readSeq;
  useLoad(!isLoaded && ((signal) => conversation.loadOlder(missing + CONTEXT_MESSAGES, { signal })), [
    messages[0]?.seq,
  ]);
  return isLoaded;
}

/** The SDK's outbox delivers the mark, also after a lost connection. One that is refused only leaves messages unread. */
function useReadMark(conversation: Conversation, seenSeq: number): void {
  const latest = useRef(seenSeq);
  latest.current = seenSeq;
  const readSeq = conversation.info?.state === "member" ? conversation.info.readSeq : Infinity;
  const isDue = seenSeq > readSeq;
  useEffect(() => {
    if (!isDue) return;
    const mark = () => void conversation.markRead(latest.current).catch(() => undefined);
    const timer = setInterval(mark, MARK_READ_MS);
    return () => {
      clearInterval(timer);
      // The reader may be leaving.
      mark();
    };
  }, [isDue]);
}

export function useReading(conversation: Conversation, target?: Target) {
  const { id, info, messages, hasNewer } = conversation;
  // A lobby keeps no read marks and moves too fast to read it all, so at its end the reader stays with the newest.
  const isLobby = id.startsWith("lobby:");
  const scroller = useRef<HTMLDivElement>(null);
  const viewport = useRef<Viewport>(null);
  const [seenSeq, setSeenSeq] = useState(0);
  /** The message above which the line of unread messages is drawn. */
  const [firstUnreadSeq, setFirstUnreadSeq] = useState(0);
  const [isAway, setAway] = useState(false);
  const position = useRef({ isFollowing: true, isOpening: true, hadUnseen: false }).current;
  const revealed = useRef<Target>(undefined);

  const isJumping = useJump(conversation, target);
  const isLoaded = useUnreadHistory(conversation, !target && !hasNewer) && !isJumping;
  const skippedSeq = Math.max(seenSeq, target?.seq ?? 0, isLobby ? 0 : (info?.readSeq ?? 0));
  const unseen = hasNewer ? [] : messages.filter(isUnreadAfter(skippedSeq));
  const firstUndrawn = isAway ? unseen[DRAWN_AHEAD] : undefined;
  const drawn = firstUndrawn ? messages.slice(0, messages.indexOf(firstUndrawn)) : messages;
  // A look at an earlier part of the conversation leaves the read mark where it is.
  useReadMark(conversation, isLobby || hasNewer ? 0 : seenSeq);
  useLayoutEffect(() => (isAway ? conversation.retain() : undefined), [isAway]);

  /** Runs after each render, scroll and resize. */
  function update(): void {
    const view = (viewport.current ??= new Viewport(scroller.current!));
    // On a phone, an open thread hides the conversation.
    const canRead = isLoaded && !document.hidden && scroller.current!.clientHeight > 0;
    if (target && isLoaded && revealed.current !== target) {
      revealed.current = target;
      position.isFollowing = position.isOpening = false;
      view.reveal(target.seq);
    }
    if (view.hasMovedUp || hasNewer) position.isFollowing = false;
    if (position.isFollowing) view.scrollToEnd(isLobby ? undefined : unseen[0]?.seq);
    else view.holdStill();
    view.remember();
    if (!isLoaded) return;

    const nowSeenSeq = canRead ? Math.max(seenSeq, view.lastSeenSeq) : seenSeq;
    const hasUnseen = (unseen.at(-1)?.seq ?? 0) > nowSeenSeq;
    const startsUnread = position.isOpening ? !isLobby : hasUnseen && !position.hadUnseen;
    if (unseen[0] && startsUnread) setFirstUnreadSeq(unseen[0].seq);
    if (canRead) position.isFollowing = view.isAtEnd && !firstUndrawn && !hasNewer;
    position.hadUnseen = hasUnseen;
    position.isOpening &&= !info;
    setSeenSeq(nowSeenSeq);
    setAway(!position.isFollowing);
  }

  const latestUpdate = useRef(update);
  latestUpdate.current = update;
  useLayoutEffect(update);
  useLayoutEffect(() => {
    const observer = new ResizeObserver(() => latestUpdate.current());
    for (const element of [scroller.current!, scroller.current!.firstElementChild!]) observer.observe(element);
    return () => observer.disconnect();
  }, []);

  /** Skips whatever is unread, and follows the newest messages again. */
  function showNewest(): void {
    conversation.showNewest();
    viewport.current?.remember();
    position.isFollowing = true;
    setSeenSeq(Math.max(seenSeq, conversation.messages.findLast(({ seq }) => seq > 0)?.seq ?? 0));
    setAway(false);
  }

  function onSent(): void {
    showNewest();
    setFirstUnreadSeq(0);
  }

  const unseenCount = hasNewer ? (info?.unread ?? 0) : unseen.length;
  const undrawnSeq = firstUndrawn?.seq ?? Infinity;
  return { scroller, drawn, undrawnSeq, firstUnreadSeq, isAway, unseen: unseenCount, update, showNewest, onSent };
}
