import type { Event } from "../../../proto/gen/tidings/v1/event.js";
import type { Context } from "../connection/context.js";
import { toMembershipChange } from "../model/membership-change.js";
import { type Message, revise, toMessage } from "../model/message.js";
import type { ReorderBuffer } from "../model/reorder-buffer.js";
import { Timeline } from "../model/timeline.js";
import { PAGE_EVENTS } from "./gap-fetcher.js";

/** How many messages a jump loads on each side of its target. */
const SIDE_MESSAGES = 50;

/** Consecutive messages from earlier in a conversation. Every message from `timeline.fromSeq` to `toSeq` is there. */
interface Excerpt {
  timeline: Timeline;
  toSeq: number;
}

/** What a jump needs of its conversation's cache. */
interface Newest {
  readonly id: string;
  readonly buffer: ReorderBuffer;
  readonly timeline: Timeline;
  loadOlder(count: number, signal: AbortSignal): Promise<void>;
}

/**
 * Shows an earlier part of a conversation in place of its newest messages. Those are still held and kept current, and
 * the excerpt becomes a part of them once it reaches them.
 */
export class Jumps {
  #shown: Excerpt | undefined;
  /** The excerpt of a jump that is under way. It is shown once it has both its sides. */
  #next: Excerpt | undefined;
  #minSeq = 0;

  constructor(
    private readonly context: Context,
    private readonly newest: Newest,
  ) {}

  /** The excerpt that is shown, if one is. */
  get timeline(): Timeline | undefined {
    return this.#shown?.timeline;
  }

  /** Of two jumps at once, the later one wins. */
  async loadAround(seq: number, signal: AbortSignal): Promise<void> {
    const { timeline } = this.newest;
    if (seq >= timeline.fromSeq) {
      this.end();
      const earlier = timeline.messages.filter((message) => message.seq < seq);
      await Promise.all([this.newest.loadOlder(SIDE_MESSAGES - earlier.length, signal), this.newest.buffer.filled]);
      return;
    }
    const excerpt = { timeline: new Timeline(seq), toSeq: seq - 1 };
    this.#next = excerpt;
    await Promise.all([
      this.#extend(excerpt, "older", SIDE_MESSAGES, signal),
      this.#extend(excerpt, "newer", SIDE_MESSAGES + 1, signal),
    ]);
    if (this.#next !== excerpt) return;
    this.#next = undefined;
    this.#shown = excerpt;
    this.#changed();
  }

  async loadMore(side: "older" | "newer", count: number, signal: AbortSignal): Promise<void> {
    if (!this.#shown) return;
    await this.#extend(this.#shown, side, count, signal).finally(() => this.#changed());
  }

  /** Goes back to the newest messages. */
  end(): void {
    if (this.#shown) this.context.emitter.changed(this.newest.id);
    this.#shown = this.#next = undefined;
  }

  /** Applies `change` to each excerpt, and returns the shown messages that it changed. */
  apply(change: (timeline: Timeline) => Message[]): Message[] {
    if (this.#next) change(this.#next.timeline);
    const changed = this.#shown ? change(this.#shown.timeline) : [];
    // The newest messages report their own changes.
    return changed.filter(({ seq }) => seq < this.newest.timeline.fromSeq);
  }

  dropBelow(minSeq: number): void {
    this.#minSeq = minSeq;
    this.#next?.timeline.dropBelow(minSeq);
    this.#shown?.timeline.dropBelow(minSeq);
    if (this.#shown && this.#shown.toSeq < minSeq) this.#shown = undefined;
  }

  #hasMore({ timeline, toSeq }: Excerpt, side: "older" | "newer"): boolean {
    return side === "older" ? timeline.fromSeq > Math.max(1, this.#minSeq) : toSeq + 1 < this.newest.timeline.fromSeq;
  }

  async #extend(excerpt: Excerpt, side: "older" | "newer", count: number, signal: AbortSignal): Promise<void> {
    const { id: conversationId, buffer } = this.newest;
    const { timeline } = excerpt;
    const isWanted = () => excerpt === this.#shown || excerpt === this.#next;
    const edge = () => (side === "older" ? timeline.fromSeq : excerpt.toSeq);
    let loaded = 0;
    while (loaded < count && isWanted() && this.#hasMore(excerpt, side)) {
      const cursor = buffer.cursor!;
      const from = edge();
      const newestFrom = this.newest.timeline.fromSeq;
      const range = side === "older" ? { beforeSeq: from } : { afterSeq: from, beforeSeq: newestFrom };
      const params = { conversationId, ...range, timelineOnly: true, limit: Math.min(count, PAGE_EVENTS) };
      const page = await this.context.connection.call("pull", params, { signal });
      const later = buffer.since(cursor);
      // The page is fetched again if it no longer joins the excerpt, or cannot be brought up to date.
      if (!later || from !== edge()) continue;
      const events = page.items.filter(({ seq }) => seq >= this.#minSeq);
      const messages = this.#messagesIn(events, later);
      if (side === "older") {
        timeline.prepend(messages, page.isCompleted ? 0 : page.minSeq);
      } else {
        timeline.extend(messages);
        excerpt.toSeq = page.isCompleted ? newestFrom - 1 : page.maxSeq;
      }
      timeline.addMembershipChanges(events.flatMap((event) => toMembershipChange(event) ?? []));
      loaded += messages.length;
    }
  }

  #messagesIn(events: Event[], later: Event[]): Message[] {
    const { userId } = this.context;
    return events.filter(({ message }) => message).map((event) => later.reduce(revise, toMessage(event, userId)));
  }

  #changed(): void {
    this.context.emitter.changed(this.newest.id);
    if (!this.#shown || this.#hasMore(this.#shown, "newer")) return;
    const { messages, membershipChanges, fromSeq } = this.#shown.timeline;
    const { timeline } = this.newest;
    const newestFrom = timeline.fromSeq;
    const isOlder = ({ seq }: { seq: number }) => seq < newestFrom;
    timeline.prepend(messages.filter(isOlder), Math.min(fromSeq, newestFrom));
    timeline.addMembershipChanges(membershipChanges.filter(isOlder));
    this.#shown = undefined;
  }
}
