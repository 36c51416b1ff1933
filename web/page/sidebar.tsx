import type { Conversation } from "@tidings/client";
import { useState } from "preact/hooks";
import { LOBBY_ID, ROOM_ID } from "../dev-ids.js";
import { Avatar, ConversationAvatar } from "./avatar.js";
import { countDrafts } from "./composer/drafts.js";
import { LoadMore, usePages } from "./controls/loading.js";
import { FriendsDialog } from "./dialogs/friends.js";
import { NewChatDialog } from "./dialogs/new-chat.js";
import { FollowedThreads } from "./dialogs/threads.js";
import { ProfileDialog } from "./dialogs/profile.js";
import { IconButton } from "./icons.js";
import { useApp } from "./app-context.js";
import { countOf, momentOf, nameOf, summaryOf, titleOf, typingOf } from "./format.js";
import { useAttempt } from "./problems.js";
import { SearchDialog } from "./search/search-dialog.js";

const PLACES = [
  { id: LOBBY_ID, about: "Everyone who is here now" },
  { id: ROOM_ID, about: "A game room that anyone may join" },
];

function previewOf({ id, info, typists, messages }: Conversation): string | undefined {
  const newest = messages.at(-1);
  if (typists.length > 0) return typingOf(typists);
  if (newest && newest.status !== "sent")
    return `${newest.status === "failed" ? "Not sent" : "You"}: ${summaryOf(newest)}`;
  if (info?.state === "none" && id.startsWith("group:")) return "You are not a member";
  const last = info?.lastMessage;
  if (!last || info.state !== "member") return undefined;
  const author = last.mine ? "You: " : info.kind === "private" ? "" : `${nameOf(last.senderId)}: `;
  return author + summaryOf(last);
}

function Row({ conversation, isOpen, about }: { conversation: Conversation; isOpen: boolean; about?: string }) {
  const { chat, open } = useApp();
  const { id, info } = conversation;
  const unread = info?.state === "member" ? info.unread : 0;
  return (
    <li>
      <button class={`row ${unread ? "unread" : ""}`} aria-current={isOpen} onClick={() => open(id)}>
        <ConversationAvatar conversation={conversation} />
        <bdi class="title">{titleOf(conversation, chat.userId)}</bdi>
        <time>{info?.lastMessage && momentOf(info.lastMessage.sentAt)}</time>
        <bdi class="preview">{previewOf(conversation) ?? about ?? "No messages yet"}</bdi>
        {unread > 0 && (
          <span
            class="badge"
            role="img"
            aria-label={`${unread} unread${info?.mentioned ? ", and you are mentioned" : ""}`}
          >
            {info?.mentioned && "@ "}
            {unread}
          </span>
        )}
      </button>
    </li>
  );
}

export function Sidebar({ openId, onSignOut }: { openId: string; onSignOut: () => Promise<void> }) {
  const { chat, confirm } = useApp();
  const attempt = useAttempt();
  const [dialog, setDialog] = useState<"search" | "new" | "friends" | "profile">();
  const closeDialog = () => setDialog(undefined);
  const requests = chat.people.friendRequests.filter(({ incoming }) => incoming).length;

  // The SDK lists neither a chat that has no stored message yet nor a group that the user has left.
  const listedIds = chat.conversations.map(({ id }) => id);
  const unlistedIds = [openId, ...chat.unsent.map(({ conversationId }) => conversationId)].filter(
    (id) => id && !listedIds.includes(id),
  );
  const chatIds = [...new Set([...unlistedIds, ...listedIds])].filter((id) => id !== ROOM_ID && id !== LOBBY_ID);
  const [shownIds, more] = usePages(chatIds);
  const loadMore = (signal: AbortSignal) => chat.loadMoreConversations(undefined, { signal });

  function signOut(): void {
    const counts = { "unsent message": chat.unsent.length + countDrafts(), "unsaved change": chat.pendingChanges };
    const losses = Object.entries(counts).flatMap(([noun, count]) => (count > 0 ? countOf(count, noun) : []));
    if (losses.length === 0) return attempt(onSignOut());
    const text = `You have ${losses.join(" and ")}, which will be lost.`;
    confirm({ title: "Sign out?", text, action: "Sign out", work: onSignOut });
  }

  return (
    <nav class="sidebar" aria-label="Conversations" tabIndex={-1}>
      <header>
        <img src="icon.svg" alt="" width={28} height={28} />
        <h1>Tidings</h1>
        <IconButton name="search" label="Search all conversations" onClick={() => setDialog("search")} />
        <FollowedThreads />
        <IconButton name="friends" label="Friends" badge={requests} onClick={() => setDialog("friends")} />
        <IconButton name="plus" label="New chat" onClick={() => setDialog("new")} />
      </header>
      <div class="lists">
        <h2>Places</h2>
        <ul>
          {PLACES.map(({ id, about }) => (
            <Row key={id} conversation={chat.conversation(id)} isOpen={id === openId} about={about} />
          ))}
        </ul>
        <h2>Chats</h2>
        <ul>
          {shownIds.map((id) => (
            <Row key={id} conversation={chat.conversation(id)} isOpen={id === openId} />
          ))}
        </ul>
        {more || (chat.hasMoreConversations && <LoadMore load={loadMore} position={chatIds.length} />)}
      </div>
      <footer>
        <Avatar userId={chat.userId} showsPresence={false} />
        <div class="two-lines">
          <bdi class="title">{nameOf(chat.userId)}</bdi>
          <span class="preview">
            {{ online: "Connected", connecting: "Connecting…", closed: "Disconnected" }[chat.state]}
          </span>
        </div>
        <IconButton name="edit" label="Your profile" onClick={() => setDialog("profile")} />
        <IconButton name="leave" label="Sign out" onClick={signOut} />
      </footer>
      {dialog === "search" && <SearchDialog onClose={closeDialog} />}
      {dialog === "new" && <NewChatDialog onClose={closeDialog} />}
      {dialog === "profile" && <ProfileDialog onClose={closeDialog} />}
      {dialog === "friends" && <FriendsDialog onClose={closeDialog} />}
    </nav>
  );
}
