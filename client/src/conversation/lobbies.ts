import type { Event } from "../../../proto/gen/tidings/v1/event.js";
import type { Context } from "../context.js";
import type { CallOptions } from "../lifetime.js";
import type { Replicas } from "../state/replicas.js";
import { endsMembership } from "./info.js";
import { isShutOut } from "./pages.js";

/** The lobbies that this client is in. The server forgets that with each connection, so they are entered again. */
export class Lobbies {
  /** Each lobby's head when it was last entered: a removal below it is an old one. */
  readonly #entered = new Map<string, number>();

  constructor(
    private readonly context: Context,
    private readonly replicas: Replicas,
  ) {}

  has(conversationId: string): boolean {
    return this.#entered.has(conversationId);
  }

  async enter(conversationId: string, options?: CallOptions): Promise<void> {
    const wasIn = this.has(conversationId);
    // Live events may overtake the answer, and must be kept.
    if (!wasIn) this.#entered.set(conversationId, Infinity);
    try {
      const { items, maxSeq } = await this.context.connection.call("join", { conversationId }, options);
      if (!this.has(conversationId)) return;
      this.#entered.set(conversationId, maxSeq);
      const replica = this.replicas.get(conversationId);
      if (replica.log.cursor === undefined) {
        replica.start(maxSeq);
        replica.addHistory(items, items[0]?.seq ?? 0);
        replica.refreshSoon();
      }
      replica.log.add(items);
      replica.log.expect(maxSeq);
    } catch (error) {
      if (!wasIn || isShutOut(error)) this.forget(conversationId);
      throw error;
    }
  }

  enterAgain(): void {
    for (const id of this.#entered.keys()) {
      const enter = async (signal: AbortSignal) => {
        if (this.has(id)) await this.enter(id, { signal });
      };
      this.context.connection.persist(enter).catch(this.context.report);
    }
  }

  noteDelivered(event: Event): void {
    const isNew = event.seq > (this.#entered.get(event.conversationId) ?? Infinity);
    if (isNew && endsMembership(event, this.context.userId)) this.forget(event.conversationId);
  }

  forget(conversationId: string): void {
    this.#entered.delete(conversationId);
    this.replicas.drop(conversationId);
  }
}
