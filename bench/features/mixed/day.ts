import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { chunks } from "../../../common/collections.js";
import { privateId } from "../../../common/ids.js";
import type { Event } from "../../../proto/gen/tidings/v1/event.js";
import { Latencies } from "../../latencies.js";
import { signInAll } from "../../sign-in.js";
import { numberAt, TEXT_BYTES, ticks, timeAt, writeStamp } from "../../stamp.js";
import { ACK_DELAY_MS } from "../../target.js";
import type { Installation, User } from "../support/installation.js";
import { waitUntil } from "../support/paced-sends.js";
import { anyOf, zipfOf } from "../support/random.js";
import type { Notification } from "../support/webhook.js";

const ONLINE_CONTACTS = 4;
const OFFLINE_CONTACTS = 2;
const SENDS_PER_BATCH = 500;
const HISTORY_PAGE = 50;

/** One user writes in it, after an older message from the other. So message number 0 has `seq` 2. */
interface Chat {
  conversationId: string;
  sender: number;
  to: string;
  isOnline: boolean;
  sent: number;
  stored: number;
  /** How many have arrived, or for an offline user, how many the newest notification covers. */
  heard: number;
  isReadDue: boolean;
}

const seqAfter = (messages: number) => messages + 1;
const onlineId = (user: number) => `online-${user}`;

/** What users do, each thing with its check. The first problem fails the run. */
export class Day {
  /** By what was timed. */
  readonly latencies = new Map<string, Latencies>();
  private readonly chats = new Map<string, Chat>();
  private readonly chatsOf: Chat[][];
  private readonly users: User[] = [];
  private tidings!: Installation;
  private unfinished = 0;
  private problem?: string;

  constructor(userCount: number) {
    this.chatsOf = Array.from({ length: userCount }, (_, sender) =>
      Array.from({ length: ONLINE_CONTACTS + OFFLINE_CONTACTS }, (_, contact): Chat => {
        const isOnline = contact < ONLINE_CONTACTS;
        const to = isOnline
          ? onlineId((sender + contact + 1) % userCount)
          : `offline-${(sender + contact) % (userCount / 2)}`;
        const conversationId = privateId(onlineId(sender), to);
        return { conversationId, sender, to, isOnline, sent: 0, stored: 0, heard: 0, isReadDue: false };
      }),
    );
    for (const chat of this.chatsOf.flat()) this.chats.set(chat.conversationId, chat);
  }

  get sent(): number {
    return [...this.chats.values()].reduce((sum, { sent }) => sum + sent, 0);
  }

  readonly fail = (problem: string): void => {
    this.problem ??= problem;
  };

  /** Signs the users in, and gives every chat its older message. */
  async begin(tidings: Installation): Promise<void> {
    this.tidings = tidings;
    await signInAll(this.chatsOf.length, async (index) => {
      const user = await tidings.signIn(onlineId(index), { acks: true });
      user.onEvent = (event) => this.start(this.hear(user, onlineId(index), event));
      this.users[index] = user;
    });
    for (const chats of chunks([...this.chats.values()], SENDS_PER_BATCH)) {
      const messages = chats.map(({ sender, to }) => ({
        senderId: to,
        message: { to: onlineId(sender), clientId: "older", text: "Hello" },
      }));
      await tidings.admin("sendBatch", { messages });
    }
    await this.settle();
  }

  /** Lets `work` run beside everything else. */
  start(work: Promise<unknown>): void {
    this.unfinished++;
    void work.catch((error: unknown) => this.fail(String(error))).finally(() => this.unfinished--);
  }

  async send(dueAt: number): Promise<void> {
    const chat = this.anyChat();
    const number = chat.sent++;
    const text = Buffer.alloc(TEXT_BYTES, "~");
    writeStamp(text, 0, chat.sender, number, dueAt);
    const params = { clientId: `c${number}`, text: text.toString() };
    const { seq } = await this.call<{ seq: number }>("send", chat, params, dueAt);
    assert.equal(seq, seqAfter(number + 1), "A message was stored out of order.");
    chat.stored++;
  }

  async type(dueAt: number): Promise<void> {
    await this.call("typing", this.anyChat(), {}, dueAt);
  }

  async readHistory(dueAt: number): Promise<void> {
    const chat = this.anyChat();
    const newest = seqAfter(chat.stored);
    const params = { beforeSeq: newest + 1, limit: HISTORY_PAGE };
    const { items } = await this.call<{ items: Event[] }>("pull", chat, params, dueAt);
    const length = Math.min(newest, HISTORY_PAGE);
    const expected = Array.from({ length }, (_, index) => newest - length + 1 + index);
    assert.deepEqual(
      items.map(({ seq }) => seq),
      expected,
      "A page of history was wrong.",
    );
  }

  /** A user's second device signs in, catches up and leaves. */
  async visit(dueAt: number): Promise<void> {
    const device = await this.tidings.signIn(onlineId(anyOf(this.users.length)));
    const { token } = await device.call<{ token: string }>("sync", {});
    assert(token, "A sync gave no token.");
    this.record("login and first sync", dueAt);
    device.socket.close();
  }

  readonly notify = ({ userId, conversationId, seq, text }: Notification): void => {
    const chat = this.chats.get(conversationId);
    assert(chat && !chat.isOnline && chat.to === userId, `${userId} was notified needlessly.`);
    assert.equal(seq, seqAfter(numberAt(Buffer.from(text), 0) + 1), "A notification had another message's text.");
    chat.heard = Math.max(chat.heard, seq - 1);
  };

  /** Waits until every call is answered, and every chat's last message has arrived or been notified. */
  async settle(): Promise<void> {
    const chats = [...this.chats.values()];
    const isDone = () => this.unfinished === 0 && chats.every(({ sent, heard }) => heard === sent);
    await waitUntil("every message had arrived or been notified", () => this.problem !== undefined || isDone());
    if (this.problem) throw new Error(this.problem);
    const [stored] = await this.tidings.sql("SELECT COUNT(*) AS n FROM events WHERE counts = 1");
    assert.equal(Number(stored!.n), chats.length + this.sent, "The store holds another number of messages.");
  }

  /** A recipient acknowledges and reads a chat's new messages a second after the first of them. */
  private async hear(user: User, userId: string, { conversationId, seq, message }: Event): Promise<void> {
    const chat = this.chats.get(conversationId)!;
    if (chat.to !== userId) {
      await user.call("ack", { items: [{ conversationId, seq }] });
      return;
    }
    if (seq === 1) return;
    const text = Buffer.from(message!.text);
    assert.equal(numberAt(text, 0), chat.heard++, "A message was lost, repeated or out of order.");
    this.record("delivery", timeAt(text, 0));
    if (chat.isReadDue) return;
    chat.isReadDue = true;
    await sleep(ACK_DELAY_MS);
    chat.isReadDue = false;
    const mark = { conversationId, seq: seqAfter(chat.heard) };
    const startedAt = ticks();
    await Promise.all([user.call("ack", { items: [mark] }), user.call("markRead", mark)]);
    this.record("ack and markRead", startedAt);
  }

  private anyChat(): Chat {
    const chats = this.chatsOf[zipfOf(this.chatsOf.length)]!;
    return chats[anyOf(chats.length)]!;
  }

  private async call<Result>(method: string, { sender, conversationId }: Chat, params: object, dueAt: number) {
    const result = await this.users[sender]!.call<Result>(method, { conversationId, ...params });
    this.record(method, dueAt);
    return result;
  }

  private record(what: string, since: number): void {
    if (!this.latencies.has(what)) this.latencies.set(what, new Latencies());
    this.latencies.get(what)!.record(ticks() - since);
  }
}
