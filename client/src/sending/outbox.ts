import { Message as Content } from "../../../proto/gen/tidings/v1/event.js";
import type { SendResponse } from "../../../proto/gen/tidings/v1/messages.js";
import { onAbort } from "../base/abort.js";
import { failure, TidingsError, timeoutError, toFailure } from "../base/error.js";
import { kindOf } from "../base/ids.js";
import type { CallOptions } from "../base/task-scope.js";
import type { Context } from "../connection/context.js";
import type { Change, PendingChange } from "../model/change.js";
import type { Hold, Message } from "../model/message.js";
import type { Persistence } from "../storage/persistence.js";
import type { TabGroup } from "../storage/tab-group.js";
import type { SyncEngine } from "../sync/sync-engine.js";
import { type Answer, Entry } from "./entry.js";
import { type Outcome, OutboxRecords } from "./outbox-records.js";
import { Queue } from "./queue.js";
import { Sender } from "./sender.js";
import { databaseRestored } from "./transmit.js";
import {
  type Draft,
  keyOf,
  prepareChange,
  type Prepared,
  prepareMessage,
  SEND_TIMEOUT_MS,
  type Unsent,
} from "./unsent.js";

/** The most entries in one conversation. Past it, a send or a change is refused. */
const MAX_UNSENT = 10_000;
/** The most failed messages that one conversation keeps for a retry. */
const MAX_FAILED = 100;
/** How long to wait for the tab that removed a record to say why. After that, the record counts as discarded. */
const OUTCOME_WAIT_MS = 1000;

const discarded = () => failure("ABORTED", "The message was discarded.");

/** The messages and changes that the server does not have yet. Every tab shows all of them, and the leader sends them. */
export class Outbox {
  readonly #queues = new Map<string, Queue>();
  readonly #entries = new Map<string, Entry>();
  readonly #records: OutboxRecords;
  readonly #sender: Sender;
  #lastTurn = 0;

  constructor(
    private readonly context: Context,
    persistence: Persistence,
    tabs: TabGroup,
    private readonly sync: SyncEngine,
  ) {
    this.#records = new OutboxRecords(persistence, tabs, {
      read: (records, wasRead) => this.#reconcile(records, wasRead),
      removed: (key, turn, outcome) => {
        const entry = this.#entries.get(key);
        if (entry?.unsent.turn === turn) this.#conclude(entry, outcome);
      },
      progress: (key, progress) => this.#showProgress(this.#entries.get(key), progress),
    });
    this.#sender = new Sender(context, tabs, sync, this.#queues, {
      reread: () => this.#records.reread(),
      sent: (entry, answer) => this.#remove(entry, { answer }),
      failed: (entry, error) => this.#fail(entry, error),
      held: (entry, held) => {
        this.#hold(entry, held);
        this.#records.update({ ...entry.unsent, held });
      },
      progress: (entry, progress) => {
        this.#showProgress(entry, progress);
        this.#records.reportProgress(entry.key, progress);
      },
    });
  }

  get conversationIds(): string[] {
    return [...this.#queues.keys()];
  }

  has(conversationId: string): boolean {
    return this.#queues.has(conversationId);
  }

  /** The messages that are sending or have failed, and those that are sent but not yet in the conversation's log. */
  messages(conversationId: string): Message[] {
    return this.#queues.get(conversationId)?.messages() ?? [];
  }

  /** The changes that are waiting, and those that are sent but not yet in the conversation's log. */
  changes(conversationId: string): PendingChange[] {
    return this.#queues.get(conversationId)?.changes() ?? [];
  }

  /** How many edits, recalls, reactions and pins the server does not have yet. */
  get waitingChanges(): number {
    const entries = [...this.#queues.values()].flatMap(({ ordered }) => ordered);
    return entries.filter(({ unsent, isWaiting }) => unsent.change && isWaiting).length;
  }

  async send(conversationId: string, draft: Draft, options?: CallOptions): Promise<SendResponse> {
    const prepared = prepareMessage(conversationId, draft);
    return (await this.#enqueue(prepared, options, draft.clientId === undefined)) as SendResponse;
  }

  async change(change: Change, options?: CallOptions): Promise<void> {
    const prepared = prepareChange(change, this.sync.epoch);
    const { conversationId } = change.params;
    // An application may mark as read at every scroll, which must not fill the outbox while it is offline.
    const sameMark = change.method === "markRead" ? this.#queues.get(conversationId)?.findReadMark(change) : undefined;
    await this.#enqueue(sameMark?.unsent ?? prepared, options);
  }

  async retry(message: Message, options?: CallOptions): Promise<SendResponse> {
    const entry = this.#entries.get(keyOf(message));
    if (entry?.status !== "failed") throw failure("INVALID_FIELD", "Only a failed message can be retried.");
    return (await this.#enqueue({ ...entry.unsent, failure: undefined, held: undefined }, options)) as SendResponse;
  }

  discard(message: Message): void {
    const entry = this.#entries.get(keyOf(message));
    if (entry) this.#remove(entry, { failure: toFailure(discarded()) });
  }

  restore(records: Map<string, unknown>): void {
    this.#reconcile(records as Map<string, Unsent>, () => false);
    this.resume();
  }

  /** Looks for what other tabs left, and sends what can be sent: after a connection is made, or the page is shown again. */
  resume(): void {
    this.#sender.resume();
  }

  /** Hides the outbox's copy of a message, because the stored one has arrived. Its caller still waits for the answer. */
  handleEcho(conversationId: string, clientId: string): void {
    const entry = this.#entries.get(keyOf({ conversationId, clientId }));
    if (!entry) return;
    entry.isEchoed = true;
    if (entry.status === "failed") this.#remove(entry, { failure: toFailure(discarded()) });
  }

  /** Fails the waiting changes, because the server's database was restored. */
  handleReset(): void {
    for (const entry of [...this.#entries.values()]) {
      if (entry.status === "sent") this.#forget(entry);
      else if (entry.unsent.change) this.#fail(entry, databaseRestored());
    }
  }

  /** Drops the sent entries whose event has arrived, or never will, because it was skipped or the lobby is not joined. */
  prune(conversationId: string): void {
    const queue = this.#queues.get(conversationId);
    if (!queue) return;
    const cursor = this.sync.conversations.find(conversationId)?.buffer.cursor ?? 0;
    const isUnjoinedLobby = kindOf(conversationId) === "lobby" && !this.sync.lobbies.has(conversationId);
    for (const entry of queue.sent) if (isUnjoinedLobby || entry.seq <= cursor) this.#forget(entry);
  }

  async #enqueue(prepared: Prepared, options: CallOptions = {}, isNewClientId = false): Promise<Answer> {
    const { signal, timeoutMs = SEND_TIMEOUT_MS } = options;
    let entry = this.#entries.get(keyOf(prepared.params));
    // A second send under the `clientId` of a waiting message is a repeat of it, and gets the same answer.
    if (!entry?.isWaiting) {
      if ((this.#queues.get(prepared.params.conversationId)?.size ?? 0) >= MAX_UNSENT)
        throw failure("FULL", `${MAX_UNSENT} messages already wait in this conversation. Await some of them first.`);
      // The clock orders what several tabs write, and the last turn keeps the order when the clock goes back.
      const turn = Math.max(Date.now() * 1000, this.#lastTurn + 1);
      const unsent = { ...prepared, turn, deadline: Date.now() + timeoutMs };
      this.#records.put(unsent);
      entry = this.#add(unsent, timeoutMs);
      entry.isNewClientId = isNewClientId;
    }
    const awaited = entry;
    const stopListening = onAbort(signal, (error) => this.#fail(awaited, error));
    this.#sender.sendNext(entry.conversationId);
    return this.context.tasks.run({}, () => awaited.answer).finally(stopListening);
  }

  #add(unsent: Unsent, timeoutMs: number): Entry {
    const { connection, emitter, tasks, userId } = this.context;
    const entry = new Entry(unsent, userId);
    const replaced = this.#entries.get(entry.key);
    if (replaced) {
      entry.answer.then(replaced.resolve, replaced.reject);
      this.#forget(replaced);
    }
    const queue = this.#queues.get(entry.conversationId) ?? new Queue();
    queue.add(entry);
    this.#queues.set(entry.conversationId, queue);
    this.#entries.set(entry.key, entry);
    this.#lastTurn = Math.max(this.#lastTurn, unsent.turn);
    entry.timers.push(tasks.after(timeoutMs, () => this.#fail(entry, timeoutError(timeoutMs, connection.error))));
    emitter.changed(entry.conversationId);
    return entry;
  }

  /** Brings the entries in line with the records that the store holds. */
  #reconcile(records: Map<string, Unsent>, wasRead: (key: string) => boolean): void {
    if (this.context.tasks.ended) return;
    for (const [key, unsent] of records) {
      const known = this.#entries.get(key);
      const timeoutMs = unsent.deadline - Date.now();
      const entry = known?.unsent.turn === unsent.turn ? known : this.#add(unsent, timeoutMs);
      if (entry.status !== "sending") continue;
      if (unsent.failure) this.#showFailure(entry, new TidingsError(unsent.failure));
      else if (timeoutMs <= 0 && entry !== known)
        this.#fail(entry, failure("TIMEOUT", "The time to send it has passed."));
      else if (unsent.held) this.#hold(entry, unsent.held);
    }
    for (const entry of this.#entries.values()) {
      if (records.has(entry.key) || !wasRead(entry.key) || entry.status === "sent" || entry.isMissing) continue;
      entry.stop();
      entry.isMissing = true;
      const giveUp = () => this.#conclude(entry, { failure: toFailure(discarded()) });
      entry.timers.push(this.context.tasks.after(OUTCOME_WAIT_MS, giveUp));
    }
    this.#sender.sendAll();
  }

  #fail(entry: Entry, error: TidingsError): void {
    if (!entry.isWaiting) return;
    // The caller's own error is kept, with its cause, which cannot be stored.
    entry.reject(error);
    if (entry.unsent.change || entry.isEchoed) return this.#remove(entry, { failure: toFailure(error) });
    this.#records.update({ ...entry.unsent, failure: toFailure(error) });
    this.#showFailure(entry, error);
    const failed = this.#queues.get(entry.conversationId)!.ordered.filter(({ status }) => status === "failed");
    if (failed.length > MAX_FAILED) this.#remove(failed[0]!, { failure: toFailure(discarded()) });
    this.#sender.sendNext(entry.conversationId);
  }

  #showFailure(entry: Entry, error: TidingsError): void {
    entry.stop();
    entry.status = "failed";
    entry.show({ status: "failed", error, progress: undefined });
    entry.reject(error);
    this.context.emitter.changed(entry.conversationId);
  }

  /** Takes an entry out of the store, and tells the other tabs why. */
  #remove(entry: Entry, outcome: Outcome): void {
    this.#records.remove(entry.unsent, outcome);
    this.#conclude(entry, outcome);
  }

  /** Ends an entry whose record this tab or another has removed. */
  #conclude(entry: Entry, outcome: Outcome): void {
    const { conversationId, unsent } = entry;
    if ("answer" in outcome) {
      this.#succeed(entry, outcome.answer);
    } else {
      const error = new TidingsError(outcome.failure);
      entry.reject(error);
      this.#forget(entry);
      if (unsent.change) this.context.emitter.emit("reverted", { conversationId, change: unsent.change, error });
    }
    this.#sender.sendNext(conversationId);
  }

  #succeed(entry: Entry, answer: Answer): void {
    const { conversationId, unsent } = entry;
    const { seq = 0, sentAt = 0, messageId = "", altered } = answer;
    entry.stop();
    entry.status = "sent";
    entry.seq = seq;
    entry.show({ status: "sent", seq, sentAt, messageId, error: undefined, progress: undefined });
    entry.resolve(answer);
    this.context.emitter.changed(conversationId);
    if (unsent.change?.method === "markRead") {
      const cache = this.sync.conversations.find(conversationId);
      const readSeq = Math.min(unsent.change.params.seq, cache?.buffer.head ?? 0);
      const { threadSeq } = unsent.change.params;
      if (threadSeq) cache?.threads.find(threadSeq)?.applyReadMark(readSeq);
      else cache?.applyReadMark(readSeq);
    }
    if (seq === 0) return this.#forget(entry);
    this.#queues.get(conversationId)?.sent.add(entry);

    // In a private chat the sender gets no event. The event is built here when its content is certain, and else fetched.
    const { params, upload } = unsent;
    const isPlainMessage = entry.isNewClientId && !altered && !upload && !params.attachmentId;
    let event;
    if (isPlainMessage && kindOf(conversationId) === "private") {
      const message = Content.fromPartial({ ...params, messageId, mentions: [...new Set(params.mentions)] });
      event = { conversationId, seq, sentAt, senderId: this.context.userId, message };
    }
    this.sync.receive(conversationId, seq, event);
    this.prune(conversationId);
  }

  #hold(entry: Entry, held: Hold): void {
    const leftMs = held.until - Date.now();
    if (leftMs <= 0 || entry.held?.until === held.until) return;
    const setHold = (hold: Hold | undefined) => {
      entry.held = hold;
      this.context.emitter.changed(entry.conversationId);
    };
    setHold(held);
    entry.timers.push(this.context.tasks.after(leftMs, () => entry.held === held && setHold(undefined)));
  }

  #showProgress(entry: Entry | undefined, progress: number): void {
    if (!entry?.isWaiting) return;
    entry.show({ progress });
    this.context.emitter.changed(entry.conversationId);
  }

  /** Takes an entry out of this tab's memory. */
  #forget(entry: Entry): void {
    if (this.#entries.get(entry.key) !== entry) return;
    entry.stop();
    entry.isMissing = true;
    this.#entries.delete(entry.key);
    const queue = this.#queues.get(entry.conversationId)!;
    queue.delete(entry);
    if (queue.size === 0) this.#queues.delete(entry.conversationId);
    this.context.emitter.changed(entry.conversationId);
  }
}
