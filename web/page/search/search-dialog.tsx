import type { SearchHit } from "@tidings/client";
import { useState } from "preact/hooks";
import { useApp } from "../app-context.js";
import { ConversationAvatar } from "../avatar.js";
import { LoadMore, useLoad } from "../controls/loading.js";
import { Dialog, type DialogProps } from "../dialogs/dialog.js";
import { countOf, momentOf, nameOf, titleOf } from "../format.js";
import { Excerpt } from "./excerpt.js";
import { useHits } from "./hits.js";

const MAX_QUERY_LENGTH = 256;

function Hit({ hit, onClose }: DialogProps & { hit: SearchHit }) {
  const { chat, open } = useApp();
  const { conversationId, seq, text, attachment, match } = hit;
  const conversation = chat.conversation(conversationId);
  // The SDK holds only the recent conversations, and a group's name comes with its description.
  useLoad(!conversation.info && ((signal) => conversation.refresh({ signal })), []);
  function show(): void {
    onClose();
    open(conversationId, seq);
  }
  return (
    <li>
      <button class="row" onClick={show}>
        <ConversationAvatar conversation={conversation} />
        <bdi class="title">{titleOf(conversation, chat.userId)}</bdi>
        <time>{momentOf(hit.sentAt)}</time>
        <span class="preview">
          <bdi>{hit.mine ? "You" : nameOf(hit.senderId)}</bdi>: <Excerpt text={text} ranges={match.text} />{" "}
          {attachment && <Excerpt text={attachment.name} ranges={match.fileName} />}
        </span>
      </button>
    </li>
  );
}

/** Apart from the dialog, so that a failure shows in it. */
function Hits({ text, conversationId, onClose }: DialogProps & { text: string; conversationId: string }) {
  const { query, results, loadMore } = useHits(text, conversationId);
  function status(): string {
    if (!query) return "All words must match. Quotes make a phrase.";
    if (!results) return "Searching…";
    if (results.items.length === 0) return "No message matches.";
    return countOf(results.items.length, "message") + (results.nextCursor ? " so far" : "");
  }
  return (
    <div class="hits">
      <p class="preview" role="status">
        {status()}
      </p>
      <ul>
        {results?.items.map((hit) => (
          <Hit key={hit.messageId} hit={hit} onClose={onClose} />
        ))}
      </ul>
      {results?.nextCursor && <LoadMore load={loadMore} position={results.nextCursor} />}
    </div>
  );
}

/** Searches one conversation, or without `conversationId` all of the user's. */
export function SearchDialog({ conversationId = "", onClose }: DialogProps & { conversationId?: string }) {
  const [text, setText] = useState("");
  return (
    <Dialog title={conversationId ? "Search this conversation" : "Search"} onClose={onClose}>
      <label>
        Words to find
        <input
          type="search"
          maxLength={MAX_QUERY_LENGTH}
          autocomplete="off"
          onInput={(event) => setText(event.currentTarget.value)}
        />
      </label>
      <Hits text={text} conversationId={conversationId} onClose={onClose} />
    </Dialog>
  );
}
