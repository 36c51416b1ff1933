import type { Conversation } from "@tidings/client";
import { useState } from "preact/hooks";
import { LoadMore, PAGE_ROWS } from "../controls/loading.js";
import { Dialog, type DialogProps } from "./dialog.js";
import { Person } from "./people.js";

type Page = Awaited<ReturnType<Conversation["readBy"]>>;

/** Who has read a message of a group or a room, and who has only received it. */
export function ReadByDialog({
  conversation,
  seq,
  onClose,
}: DialogProps & { conversation: Conversation; seq: number }) {
  const [page, setPage] = useState<Page>();
  async function load(signal: AbortSignal): Promise<void> {
    const request = { includeDelivered: true, cursor: page?.nextCursor, limit: PAGE_ROWS };
    const next = await conversation.readBy(seq, request, { signal });
    setPage({ ...next, items: [...(page?.items ?? []), ...next.items] });
  }
  const footer = page && (
    <span class="preview">
      Read by {page.count}
      {page.deliveredCount !== undefined && `, delivered to ${page.deliveredCount}`}
    </span>
  );
  return (
    <Dialog title="Who has seen it" onClose={onClose} footer={footer}>
      <ul>
        {page?.items.map(({ userId, deliveredOnly }) => (
          <Person key={userId} userId={userId} note={deliveredOnly ? "Delivered" : "Read"} />
        ))}
      </ul>
      {page?.items.length === 0 && <p>Nobody yet.</p>}
      {page?.nextCursor !== "" && <LoadMore load={load} position={page?.nextCursor} />}
    </Dialog>
  );
}
