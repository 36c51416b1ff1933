import { Message as Content } from "../../../proto/gen/tidings/v1/event.js";
import type { SendResponse } from "../../../proto/gen/tidings/v1/messages.js";
import type { Context } from "../context.js";
import type { Message } from "../conversation/message.js";
import { asTidingsError, failure, TidingsError } from "../error.js";
import { kindOf } from "../ids.js";
import { type CallOptions, until } from "../lifetime.js";
import { SEND_TIMEOUT_MS } from "../options.js";
import type { Mirror } from "../state/mirror.js";
import type { Saver } from "../state/saver.js";
import { type Draft, prepare, preview, type Unsent } from "./draft.js";
import { upload } from "./upload.js";

/** The most unsent messages in one conversation. Past it, `send` is refused. */
const MAX_UNSENT = 10_000;
/** The most failed messages that one conversation keeps for a retry. */
const MAX_FAILED = 100;
/** An upload that fails so often while the socket works will not succeed by trying again. */
const MAX_UPLOAD_FAILURES = 4;

interface Entry {
  unsent: Unsent;
  message: Message;
  cancel: AbortController;
}

interface Queue {
  entries: Set<Entry>;
  /** Settles when every message so far has had its turn. */
  last: Promise<unknown>;
}

const keyOf = ({ params }: Unsent) => `${params.clientId} ${params.conversationId}`;

/**
 * Sends each conversation's messages in order. Only one is on its way at a time, because the server may accept a later
 * one after it refused an earlier one for the moment.
 */
export class Outbox {
  readonly #queues = new Map<string, Queue>();
  #turn = 0;

  constructor(
    private readonly context: Context,
    private readonly saver: Saver,
    private readonly mirror: Mirror,
  ) {}

  /** The messages that are sending or have failed, and those that are sent but not yet in the conversation's log. */
  messages(conversationId: string): Message[] {
    return [...this.#entries(conversationId)].map(({ message }) => message);
  }

  async send(conversationId: string, draft: Draft, options: CallOptions = {}): Promise<SendResponse> {
    if (this.#entries(conversationId).size >= MAX_UNSENT)
      throw failure("FULL", `${MAX_UNSENT} messages already wait in this conversation. Await some of them first.`);
    const unsent = prepare(conversationId, draft, this.#turn++, options.timeoutMs ?? SEND_TIMEOUT_MS);
    return this.#enqueue(unsent, options.signal, draft.clientId === undefined);
  }

  async retry({ conversationId, clientId }: Message, options: CallOptions = {}): Promise<SendResponse> {
    const entry = this.#find(conversationId, clientId);
    if (entry?.message.status !== "failed") throw failure("INVALID_FIELD", "Only a failed message can be retried.");
    this.#remove(entry);
    const deadline = Date.now() + (options.timeoutMs ?? SEND_TIMEOUT_MS);
    return this.#enqueue({ ...entry.unsent, deadline, failure: undefined }, options.signal);
  }

  discard({ conversationId, clientId }: Message): void {
    const entry = this.#find(conversationId, clientId);
    entry?.cancel.abort();
    if (entry) this.#remove(entry);
  }

  /** The log has delivered this user's message, which now stands for itself. */
  noteDelivered(conversationId: string, clientId: string): void {
    const entry = this.#find(conversationId, clientId);
    if (entry) this.#remove(entry);
  }

  /** Lets go of the sent messages that the log has passed without delivering them. */
  prune(conversationId: string): void {
    const cursor = this.mirror.replicas.find(conversationId)?.log.cursor;
    const isUnheard = kindOf(conversationId) === "lobby" && !this.mirror.lobbies.has(conversationId);
    for (const entry of this.#entries(conversationId)) {
      if (entry.message.status === "sending") break;
      if (entry.message.seq && (isUnheard || entry.message.seq <= (cursor ?? 0))) this.#remove(entry);
    }
  }

  restore(records: Map<string, unknown>): void {
    const all = [...records.values()] as Unsent[];
    for (const unsent of all.sort((a, b) => a.turn - b.turn || a.params.clientSentAt - b.params.clientSentAt)) {
      this.#turn = unsent.turn + 1;
      if (unsent.failure) this.#add(unsent);
      // Nobody awaits it any more, so a failure shows only in its status.
      else this.#enqueue(unsent).catch(() => undefined);
    }
  }

  async #enqueue(unsent: Unsent, signal?: AbortSignal, isFresh = false): Promise<SendResponse> {
    const { lifetime, connection } = this.context;
    const entry = this.#add(unsent);
    const queue = this.#queues.get(unsent.params.conversationId)!;
    const earlier = queue.last;
    const inTurn = async (signal: AbortSignal) => {
      if (unsent.deadline <= Date.now()) throw failure("TIMEOUT", "The time to send this message has passed.");
      await until(earlier, signal);
      return this.#transmit(entry, signal);
    };
    const options = { signal: entry.cancel.signal, timeoutMs: unsent.deadline - Date.now() };
    const abort = () => entry.cancel.abort(signal?.reason);
    if (signal?.aborted) abort();
    signal?.addEventListener("abort", abort);
    const sending = lifetime.run(options, inTurn, () => connection.error);
    queue.last = Promise.allSettled([earlier, sending]).then(() => undefined);
    try {
      const result = await sending;
      this.#succeed(entry, result, isFresh);
      return result;
    } catch (error) {
      this.#fail(entry, asTidingsError(error));
      throw error;
    } finally {
      signal?.removeEventListener("abort", abort);
    }
  }

  #transmit(entry: Entry, signal: AbortSignal): Promise<SendResponse> {
    const { connection } = this.context;
    const { params, upload: file } = entry.unsent;
    let { attachmentId } = params;
    let uploadFailures = 0;
    const giveUpAtLast = (thrown: unknown) => {
      const { reason, message } = asTidingsError(thrown);
      if (reason !== "TRANSFER_FAILED" || !connection.isOnline || ++uploadFailures < MAX_UPLOAD_FAILURES) throw thrown;
      throw new TidingsError({ status: "ABORTED", reason, message });
    };
    return connection.persist(async (signal) => {
      if (file && !attachmentId) {
        const onProgress = (progress: number) => this.#show(entry, { progress });
        const target = { conversationId: params.conversationId, ...file };
        attachmentId = await upload(this.context, target, signal, onProgress).catch(giveUpAtLast);
      }
      return connection.call("send", { ...params, attachmentId }, { signal });
    }, signal);
  }

  #succeed(entry: Entry, result: SendResponse, isFresh: boolean): void {
    const { conversationId, seq, sentAt, messageId, altered } = result;
    const { params, upload: file } = entry.unsent;
    this.#show(entry, { status: "sent", seq, sentAt, messageId, progress: undefined });
    this.saver.unsent(keyOf(entry.unsent), undefined);
    // In a private chat the sender gets no event. It is made here if it is certain what was stored, and else fetched.
    const isCertain = isFresh && !altered && !file && !params.attachmentId && kindOf(conversationId) === "private";
    const message = Content.fromPartial({ ...params, messageId, mentions: [...new Set(params.mentions)] });
    const event = { conversationId, seq, sentAt, senderId: this.context.userId, message };
    this.mirror.receive(conversationId, seq, isCertain ? event : undefined);
    this.prune(conversationId);
  }

  #fail(entry: Entry, error: TidingsError): void {
    const entries = this.#entries(entry.message.conversationId);
    // What a closing client leaves unsent stays in the store, for the next one to send.
    if (!entries.has(entry) || this.context.lifetime.ended) return;
    const { status, reason, message } = error;
    this.saver.unsent(keyOf(entry.unsent), { ...entry.unsent, failure: { status, reason, message } });
    this.#show(entry, { status: "failed", error, progress: undefined });
    const failed = [...entries].filter((each) => each.message.status === "failed");
    if (failed.length > MAX_FAILED) this.#remove(failed[0]!);
  }

  #entries(conversationId: string): Set<Entry> {
    return this.#queues.get(conversationId)?.entries ?? new Set();
  }

  #find(conversationId: string, clientId: string): Entry | undefined {
    for (const entry of this.#entries(conversationId)) if (entry.message.clientId === clientId) return entry;
    return undefined;
  }

  #add(unsent: Unsent): Entry {
    const { conversationId } = unsent.params;
    const entry = { unsent, message: preview(unsent, this.context.userId), cancel: new AbortController() };
    const queue = this.#queues.get(conversationId) ?? { entries: new Set(), last: Promise.resolve() };
    this.#queues.set(conversationId, queue);
    queue.entries.add(entry);
    this.saver.unsent(keyOf(unsent), unsent);
    this.context.emitter.changed(conversationId);
    return entry;
  }

  #remove(entry: Entry): void {
    this.#entries(entry.message.conversationId).delete(entry);
    if (entry.message.status !== "sent") this.saver.unsent(keyOf(entry.unsent), undefined);
    this.context.emitter.changed(entry.message.conversationId);
  }

  #show(entry: Entry, changes: Partial<Message>): void {
    entry.message = { ...entry.message, ...changes };
    this.context.emitter.changed(entry.message.conversationId);
  }
}
