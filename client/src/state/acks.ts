import type { Context } from "../context.js";
import type { Replicas } from "./replicas.js";

/** Soon enough for a sender to see "delivered", and late enough for one call to cover a burst. */
const ACK_DELAY_MS = 300;
/** Fits in a frame even when every id is of the longest kind. */
const ITEMS_PER_ACK = 250;

/** Returns a function that has the server told, soon, how far a conversation's events have arrived. */
export function acknowledger({ connection, lifetime, report }: Context, replicas: Replicas): (id: string) => void {
  const due = new Set<string>();
  let isSending = false;

  async function send(): Promise<void> {
    if (isSending) return;
    isSending = true;
    while (due.size > 0 && !lifetime.ended) {
      const ids = [...due].slice(0, ITEMS_PER_ACK);
      for (const id of ids) due.delete(id);
      const items = ids
        .map((conversationId) => ({ conversationId, seq: replicas.find(conversationId)?.log.cursor }))
        .filter(({ seq }) => seq);
      await connection.persist((signal) => connection.call("ack", { items }, { signal })).catch(report);
      if (due.size < ITEMS_PER_ACK) break;
    }
    isSending = false;
    if (due.size > 0) sendSoon();
  }

  const sendSoon = lifetime.batched(ACK_DELAY_MS, () => void send());
  return (conversationId) => {
    due.add(conversationId);
    sendSoon();
  };
}
