import { keepEqualFields, keepIfEqual } from "./base/equality.js";
import type { Core } from "./core.js";
import { infoWithChanges, messageWithChanges } from "./model/change.js";
import type { ConversationInfo } from "./model/info.js";
import type { Message } from "./model/message.js";
import { isInTimeline } from "./model/thread.js";

/** What one conversation shows: the server's state with the outbox laid over it. Each part keeps its identity until it changes. */
export class ConversationView {
  #messages: readonly Message[] = [];
  /** The messages that show a pending change, by `seq`. */
  #changed = new Map<number, Message>();
  /** What `messageAt` last gave for each stored message that has a pending change. */
  readonly #changedQuotes = new WeakMap<Message, Message>();
  #info: ConversationInfo | undefined;
  /** The description that `#info` was last compared with. */
  #comparedInfo: ConversationInfo | undefined;

  constructor(private readonly core: Core) {}

  info(id: string): ConversationInfo | undefined {
    const { sync, outbox, userId } = this.core;
    const cache = sync.conversations.find(id);
    const changes = outbox.changes(id);
    const info =
      cache?.info && changes.length > 0 ? infoWithChanges(cache.info, cache.timeline, changes, userId) : cache?.info;
    if (info !== this.#comparedInfo) this.#info = info && keepEqualFields(this.#info, info);
    this.#comparedInfo = info;
    return this.#info;
  }

  messages(id: string): readonly Message[] {
    const cache = this.core.sync.conversations.find(id);
    // Unsent messages come after the newest, so an earlier part of the conversation does not show them.
    const unsent = cache?.jumps.timeline ? [] : this.core.outbox.messages(id);
    const isShown = (message: Message) => isInTimeline(message, cache?.info?.minSeq);
    return this.#show(id, cache?.shown.messages ?? [], unsent.filter(isShown));
  }

  /** Like `messages`, for a view that shows one thread instead. */
  replies(id: string, rootSeq: number): readonly Message[] {
    const thread = this.core.sync.conversations.find(id)?.threads.find(rootSeq);
    const unsent = this.core.outbox.messages(id).filter(({ threadSeq }) => threadSeq === rootSeq);
    return this.#show(id, thread?.timeline.messages ?? [], unsent);
  }

  #show(id: string, held: Message[], unsent: Message[]): readonly Message[] {
    const stored = this.#withChanges(id, held);
    if (unsent.length > 0) {
      const storedIds = new Set(stored.filter(({ mine }) => mine).map(({ clientId }) => clientId));
      unsent = unsent.filter(({ clientId }) => !storedIds.has(clientId));
    }
    this.#messages = keepIfEqual(this.#messages, [...stored, ...unsent]);
    return this.#messages;
  }

  messageAt(id: string, seq: number): Message | null | undefined {
    const cache = this.core.sync.conversations.find(id);
    const timelines = cache ? [cache.shown, cache.timeline, ...cache.threads.all().map((each) => each.timeline)] : [];
    const stored = timelines.find((timeline) => timeline.find(seq))?.find(seq) ?? cache?.quotes.get(seq);
    const changed = stored && messageWithChanges(stored, this.core.outbox.changes(id), this.core.userId);
    if (!changed || changed === stored) return stored;
    const kept = keepIfEqual(this.#changedQuotes.get(stored), changed);
    this.#changedQuotes.set(stored, kept);
    return kept;
  }

  #withChanges(id: string, messages: Message[]): Message[] {
    const changes = this.core.outbox.changes(id);
    const before = this.#changed;
    this.#changed = new Map();
    if (changes.length === 0) return messages;
    return messages.map((message) => {
      const changed = messageWithChanges(message, changes, this.core.userId);
      if (changed === message) return message;
      const kept = keepIfEqual(before.get(message.seq), changed);
      this.#changed.set(message.seq, kept);
      return kept;
    });
  }
}
