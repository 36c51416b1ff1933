import { summaryAfter } from "../../client/src/model/thread.js";
import type { ThreadSummary } from "../../proto/gen/tidings/v1/event.js";
import type { SocketClient, TestServer } from "./index.js";
import { changesTo, itemsOf, unlessShutOut } from "./users.js";

export const LISTS = ["friends", "friendRequests", "blocks", "groups", "invitations", "conversations"];

/** What a screen shows of a message. */
export interface Shown {
  seq: number;
  senderId: string;
  text: string;
  recalled: boolean;
  threadSeq?: number;
  alsoToTimeline?: boolean;
  thread?: ThreadSummary;
}

export const isOnlyInThread = ({ threadSeq, alsoToTimeline }: Shown) => Boolean(threadSeq) && !alsoToTimeline;

export const shownOf = (events: any[]): Shown[] =>
  events.flatMap(({ seq, senderId, message }) => {
    if (!message) return [];
    const { text, recalled, threadSeq, alsoToTimeline, thread } = message;
    return [{ seq, senderId, text, recalled, threadSeq, alsoToTimeline, thread }];
  });

/** A conversation as a device has followed it. */
class Copy {
  messages: Shown[] = [];
  isMember = true;
  name = "";
  removedAt = 0;
  peerReadSeq = 0;

  constructor(
    public seq: number,
    public joinedSeq: number,
  ) {}

  apply(event: any, userId: string): void {
    const { edited, recalled, created, updated, closed, membersRemoved, erased } = event;
    this.seq = event.seq;
    for (const each of this.messages) each.thread = summaryAfter(each.thread, each.seq, event);
    this.messages.push(...shownOf([event]));
    const target = this.messages.find(({ seq }) => seq === (edited ?? recalled)?.seq);
    if (target && !target.recalled) Object.assign(target, { text: edited?.text ?? "", recalled: !edited });
    for (const each of this.messages)
      if (each.senderId === erased?.userId) Object.assign(each, { text: "", recalled: true });
    this.name = (created ?? updated)?.settings.name ?? this.name;
    if (closed ?? membersRemoved?.userIds.includes(userId)) this.isMember = false;
  }
}

/** A client that never fetches what it should already know: it keeps its state by live events and `sync` alone. */
export class Device {
  readonly copies = new Map<string, Copy>();
  /** Each list's entries and tombstones, by id. */
  readonly lists = Object.fromEntries(LISTS.map((list) => [list, new Map<string, any>()]));
  socket?: SocketClient;
  private token = "";
  private readonly pulledSeqs: Record<string, number> = {};
  private heard = 0;

  constructor(
    private readonly server: TestServer,
    readonly userId: string,
  ) {}

  /** Gives the answer of `sync`. */
  async connect(): Promise<any> {
    const socket = (this.socket ??= await this.server.connect(this.userId, { app: "aging" }));
    const answer = await socket.call("sync", { token: this.token });
    const relisted = answer.relist ? await itemsOf(socket, "listConversations", { includeHidden: true }) : [];
    for (const id of answer.relist ? this.copies.keys() : [])
      if (!relisted.some(({ conversationId }) => conversationId === id)) await this.refresh(id);
    for (const conversation of relisted) await this.adopt(conversation, []);
    for (const { conversation, items } of answer.conversations) await this.adopt(conversation, items);
    for (const watermarks of answer.watermarks) await this.noteWatermarks(watermarks);
    for (const list of answer.lists) {
      for (const item of await changesTo(socket, list, this.pulledSeqs[list])) {
        this.note(item);
        this.pulledSeqs[list] = item.seq;
      }
    }
    this.token = answer.token;
    return answer;
  }

  /** What has arrived and not been listened to is lost. */
  disconnect(): void {
    this.socket?.socket.terminate();
    [this.socket, this.heard] = [undefined, 0];
  }

  /** Takes in what has arrived. It fills no gap, so an event that never comes leaves the copy behind. */
  async listen(): Promise<void> {
    while (this.socket && this.heard < this.socket.notifications.length) {
      const { method, params } = this.socket.notifications[this.heard++]!;
      if (method === "listChanged") this.note(params);
      if (method === "receipt") this.noteRead(params.conversationId, params.readSeq);
      if (method === "resync") await this.connect();
      if (method === "event") await this.hear(params);
    }
  }

  private async hear(event: any): Promise<void> {
    const { conversationId, seq, membersAdded, created } = event;
    const copy = this.copies.get(conversationId);
    if (copy && seq <= copy.seq) return;
    if (!copy || created || membersAdded?.userIds.includes(this.userId)) {
      await this.refresh(conversationId);
    } else if (seq === copy.seq + 1) {
      copy.apply(event, this.userId);
    }
  }

  private async refresh(conversationId: string): Promise<void> {
    const conversation = await unlessShutOut(this.socket!.call("getConversation", { conversationId }));
    if (conversation) await this.adopt(conversation, []);
    else this.copies.delete(conversationId);
  }

  private noteRead(conversationId: string, seq: number): void {
    const copy = this.copies.get(conversationId);
    if (copy) copy.peerReadSeq = Math.max(copy.peerReadSeq, seq);
  }

  private async noteWatermarks({ conversationId, minSeq, removedAt, peerReadSeq }: any): Promise<void> {
    const copy = this.copies.get(conversationId);
    if (!copy) return;
    this.noteRead(conversationId, peerReadSeq);
    copy.messages = copy.messages.filter(({ seq }) => seq >= minSeq);
    if (removedAt !== copy.removedAt && copy.messages.length > 0)
      copy.messages = shownOf(await this.socket!.history(conversationId)).filter(({ seq }) => seq <= copy.seq);
    copy.removedAt = removedAt;
  }

  private async adopt(conversation: any, missed: any[]) {
    const { conversationId, joinedSeq, minSeq, maxSeq, state, settings } = conversation;
    const known = this.copies.get(conversationId);
    const copy = known && known.joinedSeq === joinedSeq ? known : new Copy(minSeq - 1, joinedSeq);
    this.copies.set(conversationId, copy);
    await this.noteWatermarks(conversation);
    copy.seq = Math.max(copy.seq, minSeq - 1);
    if (maxSeq >= copy.seq) Object.assign(copy, { isMember: state === "member", name: settings?.name ?? "" });
    for (const event of missed) if (event.seq === copy.seq + 1) copy.apply(event, this.userId);
    if (copy.seq >= maxSeq) return;
    for (const event of await this.socket!.history(conversationId, copy.seq)) copy.apply(event, this.userId);
  }

  private note(item: any): void {
    const entries = this.lists[item.list]!;
    if (item.seq > (entries.get(item.id)?.seq ?? 0)) entries.set(item.id, item);
  }
}
