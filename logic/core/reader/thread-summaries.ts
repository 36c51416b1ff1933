import type { Event } from "../../../proto/gen/tidings/v1/event.js";
import type { Db } from "../../database/database.js";
import { Summaries } from "../store/threads.js";
import type { View } from "./conversation-reader.js";

const mayBeRoot = ({ state }: View, { seq, message }: Event) =>
  seq < state.lastReplySeq && message !== undefined && !message.threadSeq;

/**
 * Gives the roots among some events their `thread`, as it was at each view's last event. So a former member learns
 * nothing of later replies, and a reply never rewrites its root. Without threads, it makes no query.
 */
export async function withSummaries(db: Db, shown: readonly (readonly [View, Event])[]): Promise<Event[]> {
  const candidates = shown.filter(([view, event]) => mayBeRoot(view, event));
  if (candidates.length === 0) return shown.map(([, event]) => event);
  const summaries = await Summaries.loadAsOf(
    db,
    candidates.map(([{ state, maxSeq }, { seq }]) => [state.key, seq, maxSeq]),
  );
  return shown.map(([{ state }, event]) => {
    const thread = summaries.get(state.key, event.seq);
    return thread && event.message ? { ...event, message: { ...event.message, thread } } : event;
  });
}
