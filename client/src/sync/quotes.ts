import type { Event } from "../../../proto/gen/tidings/v1/event.js";
import type { Context } from "../connection/context.js";
import { changedBy, type Message, revise, toMessage } from "../model/message.js";
import type { ReorderBuffer } from "../model/reorder-buffer.js";
import { isAccessDenied } from "./gap-fetcher.js";
import { LookupCache } from "./lookup-cache.js";

const MAX_QUOTES = 1000;
/** The most that one `getMessages` may name. */
const QUOTES_PER_CALL = 100;

/** Single messages of one conversation that no timeline holds. `null` stands for one that the user may not see. */
export class Quotes {
  readonly #cache: LookupCache<number, Message | null>;
  #minSeq = 0;

  constructor(
    private readonly id: string,
    private readonly context: Context,
    private readonly buffer: ReorderBuffer,
  ) {
    const fetch = (seqs: number[], signal: AbortSignal) => this.#fetch(seqs, signal);
    this.#cache = new LookupCache(context, { capacity: MAX_QUOTES, batchSize: QUOTES_PER_CALL, fetch });
  }

  get(seq: number): Message | null | undefined {
    if (seq < Math.max(1, this.#minSeq)) return null;
    return seq <= (this.buffer.cursor ?? 0) ? this.#cache.get(seq) : undefined;
  }

  revise(event: Event): void {
    for (const seq of event.erased ? this.#cache.keys : changedBy(event)) {
      const message = this.#cache.peek(seq);
      if (message) this.#cache.set(seq, revise(message, event));
    }
  }

  dropBelow(minSeq: number): void {
    if (minSeq === this.#minSeq) return;
    // A user who joins again may see more than before.
    if (minSeq < this.#minSeq) this.reload();
    this.#minSeq = minSeq;
    for (const seq of this.#cache.keys) if (seq < minSeq) this.#cache.set(seq, null);
  }

  /** For when events were missed, which may have recalled any message. */
  reload(): void {
    for (const seq of this.#cache.keys) this.#cache.refetch(seq);
  }

  async #fetch(seqs: number[], signal: AbortSignal): Promise<void> {
    const { connection, emitter, tasks, userId } = this.context;
    const cursor = this.buffer.cursor!;
    const found = await connection
      .call("getMessages", { conversationId: this.id, seqs }, { signal })
      .catch((error: unknown) => {
        if (!isAccessDenied(error) || tasks.ended) throw error;
      });
    const later = this.buffer.since(cursor);
    for (const [index, seq] of seqs.entries()) {
      const event = found?.items[index];
      if (found && !(event && later)) this.#cache.refetch(seq);
      else if (!event?.message || seq < this.#minSeq) this.#cache.set(seq, null);
      else this.#cache.set(seq, later!.reduce(revise, toMessage(event, userId)));
    }
    emitter.changed(this.id);
  }
}
