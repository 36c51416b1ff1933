import type { Context } from "../context.js";
import type { Replicas } from "./replicas.js";

/** Soon enough for a sender to see "delivered", and late enough for one call to cover a burst. */
const ACK_DELAY_MS = 300;
/** Fits in a frame even when every id is of the longest kind. */
const ITEMS_PER_ACK = 250;

/** Returns a function that has the server told, soon, how far a conversation's events have arrived. */
export function acknowledger({ connection, lifetime, report }: Context, replicas: Replicas): (id: string) => void {
  const due = new Set<string>();
  const sendSoon = lifetime.batched(ACK_DELAY_MS, async () => {
    const items = [...due]
      .map((conversationId) => ({ conversationId, seq: replicas.find(conversationId)?.log.cursor }))
      .filter(({ seq }) => seq);
    due.clear();
    while (items.length > 0) {
      const params = { items: items.splice(0, ITEMS_PER_ACK) };
      await connection.persist((signal) => connection.call("ack", params, { signal })).catch(report);
    }
  });
  return (conversationId) => {
    due.add(conversationId);
    sendSoon();
  };
}
