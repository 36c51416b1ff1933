import type { FollowedThread } from "@tidings/client";
import { useEffect, useState } from "preact/hooks";
import { useApp } from "../app-context.js";
import { ConversationAvatar } from "../avatar.js";
import { LoadMore, PAGE_ROWS, useLoad } from "../controls/loading.js";
import { momentOf, nameOf, summaryOf } from "../format.js";
import { IconButton } from "../icons.js";
import { Dialog } from "./dialog.js";

/** The list is fetched this often at most, however fast replies come. */
const REFETCH_MS = 1000;
const MAX_ROWS = 1000;

/** The newest followed threads, fetched again after whatever may have changed them. */
function useFollowedThreads(limit: number) {
  const { chat } = useApp();
  const [page, setPage] = useState({ items: [] as FollowedThread[], nextCursor: "" });
  const [changes, setChanges] = useState(0);
  useEffect(() => {
    let timer: number | undefined;
    const refetch = () => {
      timer = undefined;
      setChanges((count) => count + 1);
    };
    const refetchSoon = () => (timer ??= window.setTimeout(refetch, REFETCH_MS));
    const stops = [
      chat.on("threadFollow", refetchSoon),
      chat.on("event", ({ message, recalled, erased }) => (message?.threadSeq ?? recalled ?? erased) && refetchSoon()),
    ];
    return () => {
      clearTimeout(timer);
      for (const stop of stops) stop();
    };
  }, []);
  const load = (signal: AbortSignal) => chat.listThreads({ limit }, { signal }).then(setPage);
  useLoad(chat.state === "online" && load, [limit, changes]);
  return page;
}

function Row({ thread, onClose }: { thread: FollowedThread; onClose: () => void }) {
  const { chat, open } = useApp();
  const { conversationId, root, lastReply, unread } = thread;
  const show = () => {
    onClose();
    open(conversationId, (lastReply ?? root).seq);
  };
  return (
    <li>
      <button class={`row ${unread ? "unread" : ""}`} onClick={show}>
        <ConversationAvatar conversation={chat.conversation(conversationId)} />
        <bdi class="title">{summaryOf(root)}</bdi>
        <time>{lastReply && momentOf(lastReply.sentAt)}</time>
        <bdi class="preview">
          {lastReply ? `${nameOf(lastReply.senderId)}: ${summaryOf(lastReply)}` : "No replies yet"}
        </bdi>
        {unread > 0 && (
          <span class="badge" role="img" aria-label={`${unread} unread`}>
            {unread}
          </span>
        )}
      </button>
    </li>
  );
}

/** A button with the number of followed threads that have unread replies, and the list that it opens. */
export function FollowedThreads() {
  const [isOpen, setOpen] = useState(false);
  const [limit, setLimit] = useState(PAGE_ROWS);
  const { items, nextCursor } = useFollowedThreads(limit);
  const close = () => setOpen(false);
  const loadMore = () => Promise.resolve(setLimit(Math.min(items.length + PAGE_ROWS, MAX_ROWS)));
  const badge = items.filter(({ unread }) => unread > 0).length;
  return (
    <>
      <IconButton name="thread" label="Threads" badge={badge} onClick={() => setOpen(true)} />
      {isOpen && (
        <Dialog title="Threads" onClose={close}>
          {items.length === 0 && <p class="empty">You follow no threads.</p>}
          <ul>
            {items.map((thread) => (
              <Row key={`${thread.threadSeq} ${thread.conversationId}`} thread={thread} onClose={close} />
            ))}
          </ul>
          {nextCursor && items.length === limit && limit < MAX_ROWS && <LoadMore load={loadMore} position={limit} />}
        </Dialog>
      )}
    </>
  );
}
