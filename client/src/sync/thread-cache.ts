import type { ThreadFollow } from "../../../proto/gen/tidings/v1/threads.js";
import type { Context } from "../connection/context.js";
import { MAX_UNREAD } from "../model/info.js";
import { type Message, revise, toMessage } from "../model/message.js";
import type { ReorderBuffer } from "../model/reorder-buffer.js";
import type { Timeline } from "../model/timeline.js";
import { isAccessDenied, PAGE_EVENTS } from "./gap-fetcher.js";
import type { Follow } from "./saved-conversation.js";

/** How many replies an open thread starts with. */
export const SCREENFUL_REPLIES = 50;

/** What a thread needs of its conversation's cache. */
export interface Parent {
  readonly id: string;
  readonly buffer: ReorderBuffer;
  changed(): void;
}

/** This client's copy of one thread: its newest replies, and whether the user follows it. */
export class ThreadCache {
  follow: Follow | undefined;
  /** How many parts of the application have it open. */
  openCount = 0;
  isLoading = false;
  /** It has been filled since the client last caught up. */
  #isCurrent = false;
  /** Counts the changes to `follow`, each of which outdates an answer that is on its way. */
  #followChanges = 0;

  constructor(
    readonly rootSeq: number,
    public timeline: Timeline,
    private readonly context: Context,
    private readonly parent: Parent,
  ) {}

  get hasOlder(): boolean {
    return this.timeline.fromSeq > this.rootSeq + 1;
  }

  /** The unread replies, if the read mark were at `readSeq`. */
  unreadAfter(readSeq: number): number {
    if (!this.follow) return 0;
    const { messages } = this.timeline;
    const countAfter = (afterSeq: number) =>
      messages.filter(({ seq, mine, recalled }) => seq > afterSeq && !mine && !recalled).length;
    const { unread, countedSeq } = this.follow;
    return Math.min(MAX_UNREAD, this.#holdsAllAfter(readSeq) ? countAfter(readSeq) : unread + countAfter(countedSeq));
  }

  applyFollow({ following, readSeq }: Pick<ThreadFollow, "following" | "readSeq">): void {
    if (following && readSeq <= (this.follow?.readSeq ?? -1)) return;
    this.#followChanges++;
    this.follow = following ? { readSeq, unread: 0, countedSeq: readSeq } : undefined;
    this.recount();
    this.parent.changed();
  }

  /** For the end of a membership, which no `threadFollow` reports. The user may be back already, so the server is asked too. */
  endFollow(): void {
    this.follow = undefined;
    this.outdate();
  }

  append(reply: Message): void {
    const { follow, timeline } = this;
    // The count is brought up to date first, since the oldest replies may be let go.
    if (follow && follow.countedSeq < reply.seq)
      this.follow = { ...follow, unread: this.unreadAfter(follow.readSeq), countedSeq: reply.seq - 1 };
    timeline.append(reply);
    if (this.openCount === 0) timeline.keepNewest(SCREENFUL_REPLIES);
  }

  /** Only the server can count the unread replies that are not held. */
  recount(): void {
    if (this.follow && !this.#holdsAllAfter(this.follow.readSeq)) this.outdate();
  }

  /** Only a follower has a mark. */
  applyReadMark(readSeq: number): void {
    if (this.follow) this.applyFollow({ following: true, readSeq });
  }

  /** For when something may have been missed. An open thread fetches it now, and another when it is next used. */
  outdate(): void {
    this.#isCurrent = false;
    this.#followChanges++;
    if (this.openCount > 0) this.fill();
  }

  /** Fetches the newest replies unless they are there, for as long as that takes. */
  fill(): void {
    if (this.#isCurrent || this.isLoading) return;
    this.isLoading = true;
    this.parent.changed();
    const load = async (signal: AbortSignal) => {
      do await this.loadOlder(SCREENFUL_REPLIES - this.timeline.messages.length, signal);
      while (!this.#isCurrent);
    };
    void this.context
      .inBackground(load)
      .catch((error: unknown) => isAccessDenied(error) || this.context.report(error))
      .then(() => {
        this.isLoading = false;
        this.parent.changed();
      });
  }

  /** Puts at least `count` older replies before the others, if there are so many. */
  async loadOlder(count: number, signal: AbortSignal): Promise<void> {
    const { id: conversationId, buffer } = this.parent;
    const { connection, userId } = this.context;
    if (!this.#isCurrent) await this.fetchFollow(signal);
    let loaded = 0;
    while (loaded < count && this.hasOlder) {
      const cursor = buffer.cursor!;
      const { timeline } = this;
      const beforeSeq = timeline.fromSeq;
      timeline.makeRoom();
      const params = { conversationId, threadSeq: this.rootSeq, beforeSeq, limit: Math.min(count, PAGE_EVENTS) };
      const page = await connection.call("pull", params, { signal });
      const later = buffer.since(cursor);
      // The page is fetched again if it no longer joins the replies, or cannot be brought up to date.
      if (!later || timeline !== this.timeline || beforeSeq !== timeline.fromSeq) continue;
      const replies = page.items.filter(({ message }) => message).map((event) => toMessage(event, userId));
      timeline.prepend(
        replies.map((reply) => later.reduce(revise, reply)),
        page.isCompleted ? 0 : page.minSeq,
      );
      loaded += replies.length;
      this.parent.changed();
    }
  }

  #holdsAllAfter(seq: number): boolean {
    return !this.hasOlder || this.timeline.fromSeq <= seq + 1;
  }

  async fetchFollow(signal: AbortSignal): Promise<void> {
    const changes = this.#followChanges;
    const params = { conversationId: this.parent.id, threadSeq: this.rootSeq };
    const { items } = await this.context.connection.call("listThreads", params, { signal }).catch((error: unknown) => {
      if (!isAccessDenied(error)) throw error;
      return { items: [] };
    });
    if (changes !== this.#followChanges) return this.fetchFollow(signal);
    this.#isCurrent = true;
    const [found] = items;
    const countedSeq = found?.lastReply?.seq ?? 0;
    this.follow = found && { readSeq: found.readSeq, unread: found.unread, countedSeq };
    this.parent.changed();
  }
}
