// Reads a conversation a page at a time, and writes into it as the system.
import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Event } from "../../../../proto/gen/tidings/v1/event.js";
import type { Page } from "../../../../proto/gen/tidings/v1/messages.js";
import { newClientId } from "../../../page/client-id.js";
import { useAction } from "../../../page/controls/action.js";
import { useConsole, type Question } from "../../base/context.js";
import { quoted, usersOfChat } from "../../base/format.js";
import { useQuery } from "../../base/use-query.js";
import { Form } from "../../controls/forms.js";
import { Loaded, Pager } from "../../controls/loaded.js";
import { EventItem, MessageBody } from "../../controls/message.js";
import { AskButton } from "../../controls/parts.js";

const PAGE_EVENTS = 40;

/** With neither, the newest events. */
interface Position {
  afterSeq?: number;
  beforeSeq?: number;
}

function MessageActions({ event }: { event: Event }) {
  const { call, href } = useConsole();
  const { conversationId, seq, senderId } = event;
  const message = event.message!;
  const recall: Question = {
    title: `Recall message #${seq} from ${senderId ? quoted(senderId) : "the system"}?`,
    text: "Its content is erased for everyone. This cannot be undone.",
    content: (
      <blockquote>
        <MessageBody place={event} message={message} />
      </blockquote>
    ),
    action: "Recall",
    work: () => call("recall", { conversationId, seq }),
    done: `Message #${seq} was recalled.`,
  };
  const recipient = usersOfChat(conversationId).find((userId) => userId !== senderId);
  return (
    <>
      <a href={href("deliveries", { message: message.messageId, user: recipient })}>Explain</a>
      {!message.recalled && (
        <AskButton method="recall" question={recall}>
          Recall
        </AskButton>
      )}
    </>
  );
}

function Events({ page, markedSeq, startsAtTop }: { page: Page; markedSeq: number; startsAtTop: boolean }) {
  const list = useRef<HTMLUListElement>(null);
  useLayoutEffect(() => {
    const box = list.current!;
    const marked = box.querySelector<HTMLElement>("[aria-current]");
    if (marked) box.scrollTop = marked.offsetTop - box.clientHeight / 3;
    else box.scrollTop = startsAtTop ? 0 : box.scrollHeight;
  }, [page.items.findLast(({ message }) => message)?.seq]);
  return (
    <ul ref={list} class="events scrolls" tabIndex={0} aria-label="Events">
      {page.items.map((event) => (
        <EventItem key={event.seq} event={event} isMarked={event.seq === markedSeq}>
          {event.message && <MessageActions event={event} />}
        </EventItem>
      ))}
    </ul>
  );
}

interface HistoryProps {
  conversationId: string;
  /** It opens around this event, or else at the end. */
  markedSeq: number;
  children: (showNewest: () => void) => ComponentChildren;
}

export function History({ conversationId, markedSeq, children }: HistoryProps) {
  const [position, setPosition] = useState<Position>(
    markedSeq ? { afterSeq: Math.max(0, markedSeq - PAGE_EVENTS / 2) } : {},
  );
  const query = useQuery("pull", { conversationId, ...position, limit: PAGE_EVENTS });
  const isForward = position.afterSeq !== undefined;

  function pagerFor({ minSeq, maxSeq, isCompleted, items }: Page) {
    const hasOlder = isForward ? minSeq > 1 : !isCompleted;
    const hasNewer = isForward ? !isCompleted : position.beforeSeq !== undefined;
    return (
      <Pager
        back={["Older", hasOlder && (() => setPosition({ beforeSeq: minSeq }))]}
        on={["Newer", hasNewer && (() => setPosition({ afterSeq: maxSeq }))]}
        place={items.length > 0 ? `#${items[0]!.seq} to #${items.at(-1)!.seq}` : ""}
      />
    );
  }

  return (
    <>
      <Loaded query={query}>
        {(page) => (
          <>
            {page.items.length === 0 && <p class="empty">There are no events here.</p>}
            {page.items.length > 0 && <Events page={page} markedSeq={markedSeq} startsAtTop={isForward} />}
            {pagerFor(page)}
          </>
        )}
      </Loaded>
      {children(() => setPosition({}))}
    </>
  );
}

export function SystemComposer({ conversationId, onSent }: { conversationId: string; onSent: () => void }) {
  const { call, changed } = useConsole();
  const { run, busyProps } = useAction();
  // The same text keeps its `clientId` until it is stored, so that sending again after a failure cannot post it twice.
  const unsent = useRef({ text: "", clientId: "" });

  async function send(text: string, form: HTMLFormElement): Promise<void> {
    if (text !== unsent.current.text) unsent.current = { text, clientId: newClientId() };
    await call("send", { conversationId, type: "notice", ...unsent.current });
    unsent.current.text = "";
    form.reset();
    onSent();
    changed("Sent as the system.");
  }

  return (
    <Form class="inline composer" onSubmit={({ text = "" }, form) => void run(() => send(text, form))}>
      <input
        name="text"
        aria-label="A notice from the system"
        placeholder="A notice from the system"
        required
        autocomplete="off"
        dir="auto"
      />
      <button class="primary" {...busyProps}>
        Send
      </button>
    </Form>
  );
}
