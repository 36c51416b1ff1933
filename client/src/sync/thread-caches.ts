import type { Event } from "../../../proto/gen/tidings/v1/event.js";
import type { Context } from "../connection/context.js";
import type { Message } from "../model/message.js";
import { Timeline } from "../model/timeline.js";
import { savedPartOf, type SavedThread } from "./saved-conversation.js";
import { type Parent, ThreadCache } from "./thread-cache.js";

/** How many of a conversation's threads are held besides the open ones, and how many are saved. */
const HELD_THREADS = 10;
const SAVED_THREADS = 3;

/** The threads of one conversation that were last used or replied to. */
export class ThreadCaches {
  /** The least recently used comes first. */
  readonly #byRoot = new Map<number, ThreadCache>();

  constructor(
    private readonly context: Context,
    private readonly parent: Parent,
  ) {}

  all(): ThreadCache[] {
    return [...this.#byRoot.values()];
  }

  find(rootSeq: number): ThreadCache | undefined {
    return this.#byRoot.get(rootSeq);
  }

  /** Finds or makes a thread. A new one holds the replies from `fromSeq` on, which by default are those yet to come. */
  use(rootSeq: number, fromSeq = this.parent.buffer.cursor! + 1): ThreadCache {
    const thread = this.find(rootSeq) ?? new ThreadCache(rootSeq, new Timeline(fromSeq), this.context, this.parent);
    this.#byRoot.delete(rootSeq);
    this.#byRoot.set(rootSeq, thread);
    const closed = this.all().filter(({ openCount }) => openCount === 0);
    for (const each of closed.slice(0, -HELD_THREADS)) this.#byRoot.delete(each.rootSeq);
    return thread;
  }

  append(reply: Message): void {
    this.use(reply.threadSeq!, reply.seq).append(reply);
  }

  /** A reply that is recalled or erased is no longer unread. */
  recountAfter({ recalled, erased }: Event): void {
    for (const rootSeq of new Set(erased?.threadSeqs ?? [recalled?.threadSeq ?? 0])) this.find(rootSeq)?.recount();
  }

  /** Ends the threads whose root is below `minSeq`, and returns their replies that the user can still see. */
  dropBelow(minSeq: number): Message[] {
    const ended = this.all().filter(({ rootSeq }) => rootSeq < minSeq);
    for (const { rootSeq } of ended) this.#byRoot.delete(rootSeq);
    return ended.flatMap(({ timeline }) => timeline.messages).filter(({ seq }) => seq >= minSeq);
  }

  /** Lets go of every reply, and goes on from `fromSeq`. */
  dropAll(fromSeq: number): void {
    for (const thread of this.all()) {
      thread.timeline = new Timeline(fromSeq);
      thread.outdate();
    }
  }

  save(): SavedThread[] {
    return this.all()
      .slice(-SAVED_THREADS)
      .map(({ rootSeq, timeline, follow }) => ({ rootSeq, follow, ...savedPartOf(timeline) }));
  }

  restore(saved: SavedThread[]): void {
    for (const { rootSeq, follow, fromSeq, messages } of saved)
      Object.assign(this.use(rootSeq), { follow, timeline: new Timeline(fromSeq, [...messages]) });
  }
}
