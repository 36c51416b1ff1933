import type { Message, Tidings } from "@tidings/client";
import { useEffect, useReducer, useState } from "preact/hooks";
import { BOT_ID } from "../dev-ids.js";
import { AppContext, type Question } from "./app-context.js";
import { ConversationView } from "./conversation/view.js";
import { ConfirmDialog } from "./dialogs/confirm.js";
import { ForwardDialog } from "./dialogs/forward.js";
import { titleOf } from "./format.js";
import { takeNamesFrom } from "./names.js";
import { explain, ProblemContext } from "./problems.js";
import { useRoute } from "./route.js";
import { Sidebar } from "./sidebar.js";
import { Toast } from "./toast.js";

/** A busy lobby changes far more often than a screen is drawn. */
const REDRAW_MS = 30;

/** Draws the page again whenever the SDK says that something changed. All state but the user's typing lives there. */
function useRedraw(chat: Tidings): void {
  const [, redraw] = useReducer<number, unknown>((count) => count + 1, 0);
  useEffect(() => {
    let timer: number | undefined;
    const onChange = () => (timer ??= window.setTimeout(() => redraw((timer = undefined)), REDRAW_MS));
    onChange();
    document.addEventListener("visibilitychange", onChange);
    const stop = chat.on("change", onChange);
    return () => {
      stop();
      clearTimeout(timer);
      document.removeEventListener("visibilitychange", onChange);
    };
  }, [chat]);
}

function Banner({ chat }: { chat: Tidings }) {
  if (!chat.error) return null;
  return (
    <div class={`banner ${chat.state}`} role="status">
      {chat.state === "closed" ? explain(chat.error) : "Reconnecting… What you write will be sent when you are back."}
    </div>
  );
}

interface Props {
  chat: Tidings;
  onSignOut: () => Promise<void>;
}

function Messenger({ chat, onSignOut }: Props) {
  const { unread, userId } = chat;
  const { openId, target, open } = useRoute(userId, chat.with(BOT_ID).id);
  const [question, confirm] = useState<Question>();
  const [forwarded, forward] = useState<Message>();

  useEffect(() => void (document.title = `${unread ? `(${unread}) ` : ""}${userId} · Tidings`), [unread]);
  useEffect(() => confirm(undefined), [openId]);

  return (
    <AppContext.Provider value={{ chat, open, forward, confirm }}>
      <div class={`app ${openId ? "has-open" : ""}`}>
        <Sidebar openId={openId} onSignOut={onSignOut} />
        {openId ? (
          <ConversationView key={openId} conversation={chat.conversation(openId)} target={target} />
        ) : (
          <main class="conversation">
            <p class="empty">Choose a conversation, or start a new one.</p>
          </main>
        )}
      </div>
      {forwarded && <ForwardDialog message={forwarded} onClose={() => forward(undefined)} />}
      {question && <ConfirmDialog question={question} onClose={() => confirm(undefined)} />}
    </AppContext.Provider>
  );
}

export function App({ chat, onSignOut }: Props) {
  const [note, setNote] = useState({ text: "" });
  const showNote = (text: string) => setNote({ text });
  takeNamesFrom(chat.people);
  useRedraw(chat);
  useEffect(() => chat.on("broadcast", setNote), []);
  useEffect(
    () => chat.on("reverted", ({ change, error }) => change.method !== "markRead" && showNote(explain(error))),
    [],
  );

  // A group that the user is no longer in drops off the list, which would otherwise go unexplained.
  useEffect(
    () =>
      chat.on("event", ({ conversationId, senderId, membersRemoved, closed }) => {
        if (senderId === chat.userId) return;
        const title = () => titleOf(chat.conversation(conversationId), chat.userId);
        if (closed) showNote(`“${title()}” was closed.`);
        if (membersRemoved?.userIds.includes(chat.userId)) showNote(`You were removed from “${title()}”.`);
      }),
    [],
  );

  return (
    <ProblemContext.Provider value={showNote}>
      <Banner chat={chat} />
      {chat.userId && <Messenger chat={chat} onSignOut={onSignOut} />}
      <Toast note={note} onDone={() => showNote("")} />
    </ProblemContext.Provider>
  );
}
