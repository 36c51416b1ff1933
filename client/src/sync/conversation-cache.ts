import { Conversation, type Preferences } from "../../../proto/gen/tidings/v1/conversations.js";
import type { Event } from "../../../proto/gen/tidings/v1/event.js";
import type { Receipt, StreamPiece } from "../../../proto/gen/tidings/v1/socket.js";
import type { Watermarks } from "../../../proto/gen/tidings/v1/sync.js";
import type { Context } from "../connection/context.js";
import { kindOf } from "../base/ids.js";
import {
  advance,
  type ConversationInfo,
  countUnread,
  endsMembership,
  keepFrom,
  needsRecount,
  needsRefresh,
  withLastName,
  withPreferences,
  toInfo,
} from "../model/info.js";
import { toMembershipChange } from "../model/membership-change.js";
import { ReorderBuffer } from "../model/reorder-buffer.js";
import { type Message, revise, toMessage } from "../model/message.js";
import { isAccessDenied, PAGE_EVENTS, gapFetcher } from "./gap-fetcher.js";
import { Jumps } from "./jumps.js";
import { Quotes } from "./quotes.js";
import { type SavedConversation, savedPartOf } from "./saved-conversation.js";
import { ThreadCaches } from "./thread-caches.js";
import { isInTimeline } from "../model/thread.js";
import { Timeline } from "../model/timeline.js";

/** A refresh waits this long, because the events that need one tend to come in bursts. */
const REFRESH_DELAY_MS = 50;

export interface CacheOwner {
  preferences(conversationId: string): Preferences | undefined;
  hasBlocked: (userId: string) => boolean;
  /** Returns the `seq` after which to emit the events of a conversation that has no cursor yet. */
  findStart(conversation: Conversation, signal: AbortSignal): Promise<number>;
  delivered(event: Event): void;
  changed(conversationId: string): void;
}

/** This client's copy of one conversation: its description, its newest messages, and its place in the log. */
export class ConversationCache {
  info: ConversationInfo | undefined;
  readonly buffer: ReorderBuffer;
  timeline = new Timeline(0);
  readonly jumps: Jumps;
  readonly quotes: Quotes;
  readonly threads: ThreadCaches;
  /** One entry for each reader who has asked that old messages be kept. */
  readonly retainers = new Set<symbol>();
  /** Settles when the messages that `#dropRemoved` dropped have been fetched again. */
  reloading: Promise<void> | undefined;
  /** The time of the last event that was delivered. A former member's last is the one that ended their membership. */
  lastEventAt = 0;
  /** The peer's read and delivery marks. They only rise, and may arrive before the description. */
  #peer = { peerReadSeq: 0, peerReadAt: 0, peerDeliveredSeq: 0 };
  /** Counts the requests for a refresh, and those that have been served. */
  #refreshes = { asked: 0, answered: 0 };
  /** Counts the syncs that changed this conversation. A sync is never repeated, so an older refresh must not undo it. */
  #syncs = 0;
  readonly #startRefresh: () => void;

  constructor(
    readonly id: string,
    private readonly context: Context,
    private readonly owner: CacheOwner,
  ) {
    this.buffer = new ReorderBuffer({
      ...gapFetcher(context, id),
      deliver: (event) => this.#deliver(event),
      skipped: (fromSeq, toSeq) => this.#skip(fromSeq, toSeq),
      failed: context.report,
    });
    this.jumps = new Jumps(context, this);
    this.quotes = new Quotes(id, context, this.buffer);
    this.threads = new ThreadCaches(context, { id, buffer: this.buffer, changed: () => owner.changed(id) });
    this.#startRefresh = context.tasks.batched(REFRESH_DELAY_MS, () =>
      context.inBackground((signal) => this.refresh(signal)).catch(context.report),
    );
  }

  /** The messages that the application sees: the newest, or after a jump some earlier ones. */
  get shown(): Timeline {
    return this.jumps.timeline ?? this.timeline;
  }

  get hasOlder(): boolean {
    return this.hasOlderThan(this.timeline);
  }

  hasOlderThan({ fromSeq }: Timeline): boolean {
    if (this.buffer.cursor === undefined) return this.info?.state !== "none";
    return fromSeq > Math.max(1, this.info?.minSeq ?? 1);
  }

  /** Whether it has both its description and its cursor. */
  get isComplete(): boolean {
    return this.info !== undefined && this.buffer.cursor !== undefined;
  }

  /** Whether it can be evicted without losing an event or a refresh. */
  get isIdle(): boolean {
    return (this.buffer.cursor ?? 0) >= this.buffer.head && this.#refreshes.asked === this.#refreshes.answered;
  }

  get hasContent(): boolean {
    return this.timeline.messages.length > 0 || this.threads.all().length > 0 || this.info?.lastMessage !== undefined;
  }

  /** Schedules a fetch of the description. The request is saved, so the next client makes it if this one closes first. */
  refreshSoon(): void {
    this.#refreshes.asked++;
    this.#startRefresh();
    this.owner.changed(this.id);
  }

  /** Starts delivering the events after `afterSeq`, and any earlier one that arrived live. A second call does nothing. */
  start(afterSeq: number): void {
    if (this.buffer.cursor !== undefined) return;
    const cursor = Math.min(afterSeq, this.buffer.firstWaiting - 1);
    this.timeline = new Timeline(cursor + 1);
    this.buffer.start(cursor);
    this.owner.changed(this.id);
  }

  /** Applies the description that a sync brought. */
  applySynced(conversation: Conversation): void {
    this.#syncs++;
    this.#applyDescription(conversation);
  }

  /** Applies what a sync reports that no event does: retention, removals after leaving, and receipts. */
  applyWatermarks({ minSeq, removedAt, peerReadSeq, peerReadAt, peerDeliveredSeq }: Watermarks): void {
    this.#syncs++;
    if (!this.info) return;
    const before = this.info;
    this.info = { ...keepFrom(before, minSeq), removedAt };
    this.#dropRemoved(before);
    if (before.unread > 0 && minSeq > Math.max(before.minSeq, before.readSeq + 1)) this.#recount();
    this.applyReceipt({ readSeq: peerReadSeq, readAt: peerReadAt, deliveredSeq: peerDeliveredSeq });
  }

  /** Fetches the description. If the conversation is new to this client, this also starts delivering its events. */
  async refresh(signal: AbortSignal): Promise<void> {
    const { connection, tasks } = this.context;
    const { asked } = this.#refreshes;
    const syncs = this.#syncs;
    const { cursor } = this.buffer;
    const conversation = await connection
      .call("getConversation", { conversationId: this.id }, { signal })
      .catch((error: unknown) => {
        if (!isAccessDenied(error) || tasks.ended) throw error;
      });
    const needsStart = conversation?.state === "member" && conversation.kind !== "lobby" && cursor === undefined;
    const startSeq = needsStart ? await this.owner.findStart(conversation, signal) : undefined;
    if (syncs !== this.#syncs) return this.refresh(signal);
    this.#refreshes.answered = Math.max(this.#refreshes.answered, asked);
    if (!conversation) return this.#handleAccessDenied(cursor ?? 0);
    this.#applyDescription(conversation);
    if (conversation.kind === "lobby") return;
    this.start(startSeq ?? conversation.maxSeq);
  }

  applyPreferences(readSeq = 0): void {
    const preferences = this.owner.preferences(this.id);
    if (!this.info) return;
    if (preferences) this.info = withPreferences(this.info, preferences);
    this.#dropBelowMinSeq();
    this.applyReadMark(Math.max(readSeq, preferences?.readSeq ?? 0, preferences?.clearedSeq ?? 0));
    this.owner.changed(this.id);
  }

  applyReadMark(readSeq: number): void {
    if (!this.info || readSeq <= this.info.readSeq) return;
    this.info = { ...this.info, readSeq };
    this.#recount();
    this.owner.changed(this.id);
  }

  applyReceipt({ readSeq, readAt, deliveredSeq }: Omit<Receipt, "conversationId" | "userId">): void {
    const known = this.info ?? this.#peer;
    this.#peer = {
      peerReadSeq: Math.max(known.peerReadSeq, readSeq),
      peerReadAt: readSeq > known.peerReadSeq ? readAt : known.peerReadAt,
      // A message that was read has also been delivered.
      peerDeliveredSeq: Math.max(known.peerDeliveredSeq, deliveredSeq, readSeq),
    };
    if (!this.info) return;
    this.info = { ...this.info, ...this.#peer };
    this.owner.changed(this.id);
  }

  addPiece(piece: StreamPiece): void {
    this.#emitUpdates(this.#applyToAll((timeline) => timeline.applyPieces(piece.seq, piece)));
  }

  /** Puts at least `count` older messages before the others, if there are so many. */
  async loadOlder(count: number, signal: AbortSignal): Promise<void> {
    let loaded = 0;
    while (loaded < count && this.hasOlder) {
      const cursor = this.buffer.cursor!;
      const { timeline } = this;
      const beforeSeq = timeline.fromSeq;
      timeline.makeRoom();
      const params = { conversationId: this.id, beforeSeq, timelineOnly: true, limit: Math.min(count, PAGE_EVENTS) };
      const page = await this.context.connection.call("pull", params, { signal });
      const later = this.buffer.since(cursor);
      // The page is fetched again if it no longer joins the timeline, or cannot be brought up to date.
      if (!later || timeline !== this.timeline || beforeSeq !== timeline.fromSeq) continue;
      loaded += this.addHistory(page.items, page.isCompleted ? 0 : page.minSeq, later);
    }
  }

  /** Adds the events from `fromSeq` up to the timeline, revised by those that were delivered since they were read. */
  addHistory(events: Event[], fromSeq: number, later: Event[] = []): number {
    const older = events.filter(({ seq }) => seq < this.timeline.fromSeq && seq >= (this.info?.minSeq ?? 0));
    const messages = older
      .filter(({ message }) => message)
      .map((event) => later.reduce(revise, toMessage(event, this.context.userId)));
    this.timeline.prepend(messages, Math.min(fromSeq, this.timeline.fromSeq));
    this.timeline.addMembershipChanges(older.flatMap((event) => toMembershipChange(event) ?? []));
    this.owner.changed(this.id);
    return messages.length;
  }

  save(): SavedConversation | undefined {
    if (!this.info || this.buffer.cursor === undefined || kindOf(this.id) === "lobby") return undefined;
    const { cursor, head } = this.buffer;
    const isStale = this.#refreshes.asked > this.#refreshes.answered;
    const { info, lastEventAt } = this;
    return { info, cursor, head, lastEventAt, ...savedPartOf(this.timeline), isStale, threads: this.threads.save() };
  }

  restore(saved: SavedConversation): void {
    const { info, cursor, head, fromSeq, messages, membershipChanges, isStale = true, threads = [] } = saved;
    this.info = info;
    this.lastEventAt = saved.lastEventAt ?? messages.at(-1)?.sentAt ?? 0;
    this.start(cursor);
    this.timeline = new Timeline(fromSeq, [...messages], membershipChanges);
    this.threads.restore(threads);
    this.buffer.expect(head);
    if (isStale) this.refreshSoon();
  }

  /** Applies a description, and then replays the events that were delivered since the server read it. */
  #applyDescription(conversation: Conversation): void {
    const later = this.buffer.since(conversation.maxSeq);
    if (!later && this.info && conversation.state === "member") {
      this.refreshSoon();
      return;
    }
    const known = this.info;
    const { peerReadSeq, peerReadAt, peerDeliveredSeq } = known ?? this.#peer;
    this.info = withLastName(toInfo(conversation, this.context.userId), known);
    for (const event of later ?? []) this.#advance(event);
    this.applyReceipt({ readSeq: peerReadSeq, readAt: peerReadAt, deliveredSeq: peerDeliveredSeq });
    if (known) this.#dropRemoved(known);
    this.applyPreferences(known?.readSeq);
    if (kindOf(this.id) !== "lobby") this.buffer.expect(conversation.maxSeq);
  }

  /** Empties a conversation that the user may not see, as when its id was reused. Events after `cursor` are newer, and stay. */
  #handleAccessDenied(cursor: number): void {
    const kind = kindOf(this.id);
    const minSeq = this.info ? cursor + 1 : 0;
    const maxSeq = this.info?.maxSeq;
    this.info = toInfo(
      Conversation.create({ conversationId: this.id, kind, state: "none", minSeq, maxSeq }),
      this.context.userId,
    );
    this.#dropBelowMinSeq();
    if (kind !== "lobby" && this.buffer.head) this.start(this.buffer.head);
    this.owner.changed(this.id);
  }

  #dropBelowMinSeq(): void {
    const minSeq = Math.min(this.info?.minSeq ?? 0, (this.buffer.cursor ?? 0) + 1);
    for (const held of [this.timeline, this.jumps, this.quotes]) held.dropBelow(minSeq);
    this.timeline.merge(this.threads.dropBelow(minSeq));
  }

  /** Lets go of every message, and goes on from `fromSeq`. */
  #dropAll(fromSeq: number): void {
    this.timeline = new Timeline(fromSeq);
    this.jumps.end();
    this.quotes.reload();
    this.threads.dropAll(fromSeq);
  }

  /** Returns the messages that it changed. */
  #applyToAll(change: (timeline: Timeline) => Message[]): Message[] {
    const changed = [...this.jumps.apply(change), ...change(this.timeline)];
    const replies = this.threads.all().flatMap(({ timeline }) => change(timeline));
    // A reply may be in the timeline too.
    return [...changed, ...replies.filter(({ seq }) => !changed.some((each) => each.seq === seq))];
  }

  /** A former member is not told which messages were recalled or erased. So all are dropped and fetched again. */
  #dropRemoved(before: ConversationInfo): void {
    this.#dropBelowMinSeq();
    const { state, removedAt, minSeq } = this.info!;
    // The conversation may have been deleted, and then its name must go too. Only a refusal says so.
    if (state !== "member" && minSeq > before.minSeq) this.refreshSoon();
    const isFormer = state !== "member" || removedAt > 0;
    if (!isFormer || removedAt === before.removedAt || this.buffer.cursor === undefined) return;
    const held = new Map(this.timeline.messages.map((message) => [message.seq, message]));
    this.#dropAll(this.buffer.cursor + 1);
    const hasChanged = ({ seq, revisedSeq }: Message) => revisedSeq > (held.get(seq)?.revisedSeq ?? Infinity);
    this.reloading = this.context
      .inBackground((signal) => this.loadOlder(held.size, signal))
      .then(() => this.#emitUpdates(this.timeline.messages.filter(hasChanged)))
      .catch((error: unknown) => (isAccessDenied(error) ? this.refreshSoon() : this.context.report(error)));
  }

  #deliver(event: Event): void {
    const { emitter, userId } = this.context;
    const message = event.message && toMessage(event, userId);
    const minSeq = this.info?.minSeq ?? 0;
    if (message && isInTimeline(message, minSeq)) this.timeline.append(message, this.retainers.size > 0);
    if (message?.threadSeq && message.threadSeq >= minSeq) this.threads.append(message);
    const membershipChange = toMembershipChange(event);
    if (membershipChange) this.timeline.addMembershipChanges([membershipChange]);
    this.#dropBelowMinSeq();
    const revised = this.#applyToAll((timeline) => [
      ...timeline.revise(event),
      ...timeline.applyPieces(event.edited?.seq ?? event.seq),
      ...(endsMembership(event, userId) ? timeline.interruptStreams() : []),
    ]);
    this.quotes.revise(event);
    if (!message) this.threads.recountAfter(event);
    if (endsMembership(event, userId)) for (const thread of this.threads.all()) thread.endFollow();
    this.#advance(event);
    this.lastEventAt = event.sentAt;
    this.owner.delivered(event);
    this.owner.changed(this.id);
    emitter.emit("event", event);
    if (message) emitter.emit("message", message);
    this.#emitUpdates(revised);
  }

  #advance(event: Event): void {
    if (!this.info || event.seq <= this.info.maxSeq) return;
    this.info = advance(this.info, event, this.context.userId, this.owner.hasBlocked);
    if (needsRefresh(this.info, event, this.context.userId) && this.info.kind !== "lobby") this.refreshSoon();
    else if (needsRecount(this.info, event, this.context.userId)) this.#recount();
  }

  #skip(fromSeq: number, toSeq: number): void {
    // The skipped events may have recalled any of the messages before them.
    this.#dropAll(toSeq + 1);
    if (this.info && this.info.maxSeq < toSeq) this.refreshSoon();
    this.owner.changed(this.id);
    this.context.emitter.emit("skipped", { conversationId: this.id, fromSeq, toSeq });
  }

  /** Counts the unread messages if the timeline holds them all, and else asks the server. */
  #recount(): void {
    const info = this.info!;
    const isAllRead = info.kind === "lobby" || info.readSeq >= (info.lastMessage?.seq ?? 0);
    const holdsAllUnread =
      this.buffer.cursor === info.maxSeq && this.timeline.fromSeq <= Math.max(info.readSeq + 1, info.minSeq);
    if (!isAllRead && !holdsAllUnread) {
      this.refreshSoon();
      return;
    }
    const messages = isAllRead ? [] : this.timeline.messages;
    this.info = countUnread(
      { ...info, unread: 0, mentioned: false },
      messages,
      this.context.userId,
      this.owner.hasBlocked,
    );
  }

  #emitUpdates(messages: Message[]): void {
    for (const message of messages) this.context.emitter.emit("update", message);
    if (messages.length > 0) this.owner.changed(this.id);
  }
}
