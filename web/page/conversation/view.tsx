import type { Conversation } from "@tidings/client";
import { useEffect } from "preact/hooks";
import { LOBBY_ID, ROOM_ID } from "../../dev-ids.js";
import { useApp } from "../app-context.js";
import { Composer } from "../composer/composer.js";
import { useWriting } from "../composer/writing.js";
import { ActionButton } from "../controls/action.js";
import { useLoad } from "../controls/loading.js";
import { sentenceOf } from "../format.js";
import type { Target } from "../route.js";
import { useOpenThread } from "./open-thread.js";
import { ThreadPanel } from "./thread-panel.js";
import { OpenThread } from "./thread-link.js";
import { Header } from "./header.js";
import { History } from "./history.js";
import { useReading } from "./reading.js";

/** Takes the composer's place for someone who is not a member, and says why they are not. */
function Outside({ conversation }: { conversation: Conversation }) {
  const { chat } = useApp();
  // A former member gets no event after the one that ended their membership.
  const ending = conversation.membershipChanges.at(-1);
  return (
    <div class="outside">
      <p>{ending ? `${sentenceOf(ending, chat.userId)}. You can no longer write here.` : "You are not a member."}</p>
      {conversation.id === ROOM_ID && (
        <ActionButton class="primary" work={() => conversation.join()}>
          Join the room
        </ActionButton>
      )}
    </div>
  );
}

export function ConversationView({ conversation, target }: { conversation: Conversation; target?: Target }) {
  const reading = useReading(conversation, target);
  const writing = useWriting(conversation);
  const { thread, replyTarget, openThread } = useOpenThread(conversation, target);
  const { id, info } = conversation;
  const isLobby = id === LOBBY_ID;

  useEffect(() => conversation.open(), []);
  useLoad(isLobby && ((signal) => conversation.join({ signal })), []);
  useEffect(() => () => void (isLobby && conversation.leave().catch(() => undefined)), []);

  const isOutside = info?.state === "none" && (info.kind === "group" || info.kind === "room");
  return (
    <>
      <main class="conversation" tabIndex={-1}>
        <Header conversation={conversation} />
        <OpenThread.Provider value={isLobby ? undefined : openThread}>
          <History conversation={conversation} reading={reading} writing={writing} />
        </OpenThread.Provider>
        {isOutside ? (
          <Outside conversation={conversation} />
        ) : (
          <Composer conversation={conversation} writing={writing} onSent={reading.onSent} />
        )}
      </main>
      {thread && <ThreadPanel key={thread.seq} thread={thread} target={replyTarget} onClose={() => openThread(0)} />}
    </>
  );
}
