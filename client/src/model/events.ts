import type { Event } from "../../../proto/gen/tidings/v1/event.js";
import type { Presence } from "../../../proto/gen/tidings/v1/presence.js";
import type { Broadcast, Receipt, Typing } from "../../../proto/gen/tidings/v1/socket.js";
import type { ListItem } from "../../../proto/gen/tidings/v1/sync.js";
import type { ThreadFollow } from "../../../proto/gen/tidings/v1/threads.js";
import type { Change } from "./change.js";
import type { Message } from "./message.js";
import { failure, type TidingsError } from "../base/error.js";

export type State = "connecting" | "online" | "closed";

/** The events that a conversation emits. The client emits them too, for all its conversations. */
export interface ConversationEvents {
  /** A new message or reply, the user's own too: once each and in order, across reconnects. */
  message: Message;
  /** A message or a reply that the client holds was edited, recalled or reacted to, or its stream or its thread grew. */
  update: Message;
  /** Every entry of the log (messages, edits, members coming and going): once each and in order. */
  event: Event;
  /** These events will not come: the user may not see them, they are no longer kept, or a lobby ran far ahead. */
  skipped: { conversationId: string; fromSeq: number; toSeq: number };
  /** An edit, a recall, a reaction, a pin or a read mark failed, and no longer shows. It may be another tab's, or an earlier run's. */
  reverted: { conversationId: string; change: Change; error: TidingsError };
  typing: Typing;
  receipt: Receipt;
  /** The user began or stopped following a thread, or read it further, on any device. */
  threadFollow: ThreadFollow;
  /** Something that a screen shows has changed: draw again. The id is empty when it is not in a conversation. */
  change: { conversationId: string };
}

export interface Events extends ConversationEvents {
  /** The connection's state changed, or another attempt to connect failed. */
  state: { state: State; error: TidingsError | undefined };
  presence: Presence;
  /** An entry of one of the user's lists (friends, requests, blocks, invitations…) changed. */
  list: ListItem;
  broadcast: Broadcast;
  /** The server's database was restored. The SDK dropped what it held, and starts afresh. */
  reset: undefined;
  /** Something failed that no call was waiting for. Without a listener it goes to `console.error`. */
  error: TidingsError;
}

export type Listener<Payload> = (payload: Payload) => unknown;

/** Calls listeners. A listener that throws is reported, and disturbs neither the SDK nor the other listeners. */
export class Emitter {
  readonly #listeners = new Map<keyof Events, Set<Listener<never>>>();
  readonly #changed = new Set<string>();

  on<Name extends keyof Events>(name: Name, listener: Listener<Events[Name]>): () => void {
    const listeners = this.#listeners.get(name) ?? new Set();
    this.#listeners.set(name, listeners.add(listener));
    return () => void listeners.delete(listener);
  }

  emit<Name extends keyof Events>(name: Name, payload: Events[Name]): void {
    const listeners = [...(this.#listeners.get(name) ?? [])] as Listener<Events[Name]>[];
    if (name === "error" && listeners.length === 0) console.error(payload);
    const report = (cause: unknown) => {
      const error = failure("LISTENER_FAILED", `A "${name}" listener failed: ${String(cause)}`, cause);
      if (name === "error") console.error(error);
      else this.emit("error", error);
    };
    for (const listener of listeners) {
      try {
        const result = listener(payload);
        if (result instanceof Promise) result.catch(report);
      } catch (cause) {
        report(cause);
      }
    }
  }

  /** Emits one `change` for everything that happens to a conversation before the next microtask. */
  changed(conversationId = ""): void {
    if (this.#changed.has(conversationId)) return;
    this.#changed.add(conversationId);
    queueMicrotask(() => {
      this.#changed.delete(conversationId);
      this.emit("change", { conversationId });
    });
  }
}
