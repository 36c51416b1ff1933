import type { Conversation, LobbyStatus } from "@tidings/client";
import { useEffect, useState } from "preact/hooks";
import { LOBBY_ID } from "../../dev-ids.js";
import { ConversationAvatar, usePresence } from "../avatar.js";
import { MembersDialog } from "../dialogs/members.js";
import { IconButton } from "../icons.js";
import { useApp } from "../app-context.js";
import { countOf, peerOf, presenceOf, titleOf, typingOf } from "../format.js";
import { SearchDialog } from "../search/search-dialog.js";

const STATUS_EVERY_MS = 1000;

/** The SDK delivers the same messages in both gears. The page asks which one it is only to show it. */
function LobbyGear({ conversation }: { conversation: Conversation }) {
  const [status, setStatus] = useState<LobbyStatus>();
  useEffect(() => {
    const ask = () =>
      void conversation.getLobbyStatus({ timeoutMs: 5 * STATUS_EVERY_MS }).then(setStatus, () => setStatus(undefined));
    const timer = setInterval(ask, STATUS_EVERY_MS);
    ask();
    return () => clearInterval(timer);
  }, []);
  if (!status) return null;
  return (
    <>
      {status.online} here · {status.rate}/s{" "}
      <span class={`gear ${status.gear}`}>{status.gear === "pull" ? "Signal and pull" : "Direct push"}</span>
    </>
  );
}

export function Header({ conversation }: { conversation: Conversation }) {
  const { chat, open } = useApp();
  const [showsMembers, setShowsMembers] = useState(false);
  const [showsSearch, setShowsSearch] = useState(false);
  const { id, info, typists } = conversation;
  const title = titleOf(conversation, chat.userId);
  const hasMembers = info?.state === "member" && (info.kind === "group" || info.kind === "room");
  const presence = usePresence(peerOf(id, chat.userId));
  const about = hasMembers ? countOf(info.memberCount, "member") : presenceOf(presence);

  return (
    <header>
      <IconButton name="back" label="Back to conversations" onClick={() => open("")} />
      <ConversationAvatar conversation={conversation} />
      <div class="two-lines">
        <h2 class="title" dir="auto">
          {title}
        </h2>
        <span class={`preview ${typists.length ? "typing" : ""}`}>
          {id === LOBBY_ID && chat.state === "online" ? (
            <LobbyGear conversation={conversation} />
          ) : (
            typingOf(typists) || about
          )}
        </span>
      </div>
      <IconButton name="search" label="Search this conversation" onClick={() => setShowsSearch(true)} />
      {showsSearch && <SearchDialog conversationId={id} onClose={() => setShowsSearch(false)} />}
      {hasMembers && <IconButton name="friends" label="Members" onClick={() => setShowsMembers(true)} />}
      {hasMembers && showsMembers && (
        <MembersDialog conversation={conversation} onClose={() => setShowsMembers(false)} />
      )}
    </header>
  );
}
