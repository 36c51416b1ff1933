import { Conversation, type Preferences } from "../../../proto/gen/tidings/v1/conversations.js";
import type { Event } from "../../../proto/gen/tidings/v1/event.js";
import type { Receipt, StreamPiece } from "../../../proto/gen/tidings/v1/socket.js";
import type { Context } from "../context.js";
import { kindOf } from "../ids.js";
import { advance, type ConversationInfo, countUnread, needsRefresh, prefer, toInfo } from "./info.js";
import { Log } from "./log.js";
import { type Message, revise, toMessage } from "./message.js";
import { isShutOut, pagesOf } from "./pages.js";
import { Timeline } from "./timeline.js";

/** A screenful: what a reload shows before there is a connection. */
const SAVED_MESSAGES = 50;
/** Events that each need a fresh description tend to come together. */
const REFRESH_DELAY_MS = 50;

export interface SavedReplica {
  info: ConversationInfo;
  cursor: number;
  head: number;
  fromSeq: number;
  messages: Message[];
}

export interface ReplicaOwner {
  preferences(conversationId: string): Preferences | undefined;
  delivered(event: Event): void;
  changed(conversationId: string): void;
}

/** This client's copy of one conversation: its description, its newest messages, and its place in the log. */
export class Replica {
  info: ConversationInfo | undefined;
  readonly log: Log;
  timeline = new Timeline(0);
  /** Has the description fetched again soon. */
  readonly refreshSoon: () => void;

  constructor(
    readonly id: string,
    private readonly context: Context,
    private readonly owner: ReplicaOwner,
  ) {
    this.log = new Log({
      ...pagesOf(context, id),
      deliver: (event) => this.#deliver(event),
      skipped: (fromSeq, toSeq) => this.#skip(fromSeq, toSeq),
      failed: context.report,
    });
    this.refreshSoon = context.lifetime.batched(REFRESH_DELAY_MS, () =>
      context.inBackground((signal) => this.refresh(signal)).catch(context.report),
    );
  }

  get hasOlder(): boolean {
    if (this.log.cursor === undefined) return this.info?.state !== "none";
    return this.timeline.fromSeq > Math.max(1, this.info?.minSeq ?? 1);
  }

  /** From now on, the events after `afterSeq` are news, as is any that has arrived live. Does nothing the second time. */
  start(afterSeq: number): void {
    if (this.log.cursor !== undefined) return;
    const cursor = Math.min(afterSeq, this.log.firstWaiting - 1);
    this.timeline = new Timeline(cursor + 1);
    this.log.start(cursor);
    this.owner.changed(this.id);
  }

  /** Takes the server's description, which events may have overtaken on its way here. */
  describe(conversation: Conversation): void {
    const later = this.log.since(conversation.maxSeq);
    if (!later && this.info && conversation.state === "member") {
      this.refreshSoon();
      return;
    }
    const known = this.info;
    this.info = toInfo(conversation, this.context.userId);
    for (const event of later ?? []) this.#advance(event);
    if (known)
      this.noteReceipt({ readSeq: known.peerReadSeq, readAt: known.peerReadAt, deliveredSeq: known.peerDeliveredSeq });
    this.applyPreferences(known?.readSeq);
    if (kindOf(this.id) !== "lobby") this.log.expect(conversation.maxSeq);
  }

  /** Fetches the description. A conversation first heard of in this way is news from where the user joined it. */
  async refresh(signal: AbortSignal): Promise<void> {
    let conversation;
    try {
      conversation = await this.context.connection.call("getConversation", { conversationId: this.id }, { signal });
    } catch (error) {
      if (!isShutOut(error) || this.context.lifetime.ended) throw error;
      conversation = Conversation.create({ conversationId: this.id, kind: kindOf(this.id), state: "none" });
      if (this.info) this.info = { ...this.info, state: "none" };
      this.info ??= toInfo(conversation, this.context.userId);
      if (conversation.kind !== "lobby" && this.log.head) this.start(this.log.head);
      this.owner.changed(this.id);
      return;
    }
    this.describe(conversation);
    if (conversation.kind === "lobby") return;
    this.start(conversation.state === "none" ? conversation.maxSeq : beforeJoining(conversation));
  }

  applyPreferences(readSeq = 0): void {
    const preferences = this.owner.preferences(this.id);
    if (!this.info) return;
    if (preferences) this.info = prefer(this.info, preferences);
    this.timeline.dropBelow(Math.min(this.info.minSeq, (this.log.cursor ?? 0) + 1));
    this.noteRead(Math.max(readSeq, preferences?.readSeq ?? 0, preferences?.clearedSeq ?? 0));
    this.owner.changed(this.id);
  }

  noteRead(readSeq: number): void {
    if (!this.info || readSeq <= this.info.readSeq) return;
    this.info = { ...this.info, readSeq };
    this.#recount();
    this.owner.changed(this.id);
  }

  noteReceipt({ readSeq, readAt, deliveredSeq }: Omit<Receipt, "conversationId" | "userId">): void {
    if (!this.info) return;
    this.info = {
      ...this.info,
      peerReadSeq: Math.max(this.info.peerReadSeq, readSeq),
      peerReadAt: Math.max(this.info.peerReadAt, readAt),
      peerDeliveredSeq: Math.max(this.info.peerDeliveredSeq, deliveredSeq),
    };
    this.owner.changed(this.id);
  }

  addPiece(piece: StreamPiece): void {
    this.#announce(this.timeline.grow(piece.seq, piece));
  }

  /** Puts at least `count` older messages before the others, if there are so many. */
  async loadOlder(count: number, signal: AbortSignal): Promise<void> {
    for (let loaded = 0; loaded < count && this.hasOlder;) {
      const [cursor, beforeSeq] = [this.log.cursor!, this.timeline.fromSeq];
      this.timeline.makeRoom();
      const params = { conversationId: this.id, beforeSeq, limit: count };
      const page = await this.context.connection.call("pull", params, { signal });
      const later = this.log.since(cursor);
      if (!later || beforeSeq !== this.timeline.fromSeq) continue;
      loaded += this.addHistory(page.items, page.isCompleted ? 0 : page.minSeq, later);
    }
  }

  /** Adds the events from `fromSeq` up to the timeline, revised by those that were delivered since they were read. */
  addHistory(events: Event[], fromSeq: number, later: Event[] = []): number {
    const messages = events
      .filter(({ message, seq }) => message && seq < this.timeline.fromSeq && seq >= (this.info?.minSeq ?? 0))
      .map((event) => later.reduce(revise, toMessage(event, this.context.userId)));
    this.timeline.prepend(messages, Math.min(fromSeq, this.timeline.fromSeq));
    this.owner.changed(this.id);
    return messages.length;
  }

  save(): SavedReplica | undefined {
    if (!this.info || this.log.cursor === undefined || kindOf(this.id) === "lobby") return undefined;
    const messages = this.timeline.messages.slice(-SAVED_MESSAGES);
    const fromSeq = messages.length < this.timeline.messages.length ? messages[0]!.seq : this.timeline.fromSeq;
    return { info: this.info, cursor: this.log.cursor, head: this.log.head, fromSeq, messages };
  }

  restore({ info, cursor, head, fromSeq, messages }: SavedReplica): void {
    this.info = info;
    this.start(cursor);
    this.timeline = new Timeline(fromSeq, [...messages]);
    this.log.expect(head);
  }

  #deliver(event: Event): void {
    const { emitter, userId } = this.context;
    const message = event.message && toMessage(event, userId);
    if (message) this.timeline.append(message);
    const revised = this.timeline.revise(event);
    const grown = this.timeline.grow(event.edited?.seq ?? event.seq);
    this.#advance(event);
    this.owner.delivered(event);
    this.owner.changed(this.id);
    emitter.emit("event", event);
    if (message) emitter.emit("message", message);
    this.#announce([...revised, ...grown]);
  }

  #advance(event: Event): void {
    if (!this.info || event.seq <= this.info.maxSeq) return;
    this.info = advance(this.info, event, this.context.userId);
    if (needsRefresh(this.info, event, this.context.userId) && this.info.kind !== "lobby") this.refreshSoon();
    else if (event.recalled && event.recalled.seq > this.info.readSeq) this.#recount();
  }

  #skip(fromSeq: number, toSeq: number): void {
    // The skipped events may have recalled any of the messages before them.
    this.timeline = new Timeline(toSeq + 1);
    if (this.info && this.info.maxSeq < toSeq) this.refreshSoon();
    this.owner.changed(this.id);
    this.context.emitter.emit("skipped", { conversationId: this.id, fromSeq, toSeq });
  }

  /** Counts the unread messages if they are all at hand. If not, the server must. */
  #recount(): void {
    const info = this.info!;
    const isAllRead = info.kind === "lobby" || info.readSeq >= (info.lastMessage?.seq ?? 0);
    const isAtHand = this.log.cursor === info.maxSeq && this.timeline.fromSeq <= info.readSeq + 1;
    if (!isAllRead && !isAtHand) {
      this.refreshSoon();
      return;
    }
    const messages = isAllRead ? [] : this.timeline.messages;
    this.info = countUnread({ ...info, unread: 0, mentioned: false }, messages, this.context.userId);
  }

  #announce(messages: Message[]): void {
    for (const message of messages) this.context.emitter.emit("update", message);
    if (messages.length > 0) this.owner.changed(this.id);
  }
}

/** The last event that is history to a new member, even where they may read it. */
export const beforeJoining = ({ minSeq, joinedSeq }: Conversation) => Math.max(minSeq, joinedSeq, 1) - 1;
