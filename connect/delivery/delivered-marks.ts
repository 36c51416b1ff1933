import { hashOf } from "../../common/cluster/rendezvous.js";
import type { Router } from "../../common/cluster/router.js";
import { chunks, groupBy } from "../../common/collections.js";
import { Refusal } from "../../common/errors.js";
import type { Qualified } from "../../common/ids.js";

/** The most conversations that one `ack` may name, and that one user may have waiting. */
export const MAX_ACKED_CONVERSATIONS = 1000;
export const MAX_WAITING_MARKS = 500_000;
/** Marks share commits with sends, so only this many are reported at a time. */
export const MARKS_IN_FLIGHT = 200;
/**
 * Each report covers one shard of the users, since one large report would delay sends. A shard is due twice a second.
 */
const SHARDS = 10;
export const MARKS_PAUSE_MS = 500 / SHARDS;

type Mark = [user: Qualified, conversationId: string, seq: number];

/** Reports to logic how far users have acknowledged their private chats. Only each chat's highest `seq` is kept. */
export class DeliveredMarks {
  private readonly shards = Array.from({ length: SHARDS }, () => new Map<Qualified, Map<string, number>>());
  private nextShard = 0;
  private count = 0;

  constructor(private readonly router: Router) {}

  /** Returns false if too many marks are waiting. */
  add(user: Qualified, conversationId: string, seq: number): boolean {
    const waiting = this.shards[hashOf(user) % SHARDS]!;
    const marks = waiting.get(user) ?? new Map<string, number>();
    const known = marks.get(conversationId);
    if (known === undefined) {
      if (marks.size >= MAX_ACKED_CONVERSATIONS || this.count >= MAX_WAITING_MARKS) return false;
      this.count++;
    }
    marks.set(conversationId, Math.max(seq, known ?? 0));
    waiting.set(user, marks);
    return true;
  }

  /** Reports the next shard. When logic is slow, reports are rarer and each mark covers more acknowledgements. */
  async report(): Promise<void> {
    const index = this.nextShard;
    this.nextShard = (index + 1) % SHARDS;
    const waiting = this.shards[index]!;
    this.shards[index] = new Map();
    const marks = [...waiting].flatMap(([user, own]) => [...own].map(([id, seq]): Mark => [user, id, seq]));
    this.count -= marks.length;
    for (const page of chunks(marks, MARKS_IN_FLIGHT)) {
      const byOwner = groupBy(page, ([, conversationId]) => this.router.ownerOf(conversationId));
      await Promise.all([...byOwner.values()].map((some) => this.send(some)));
    }
  }

  reportAll(): Promise<unknown> {
    return Promise.all(this.shards.map(() => this.report()));
  }

  private async send(marks: Mark[]): Promise<void> {
    const conversationIds = marks.map(([, conversationId]) => conversationId);
    const request = { users: marks.map(([user]) => user), conversationIds, seqs: marks.map(([, , seq]) => seq) };
    try {
      // A call that names no conversation is routed by `userId`, so this sends it to the conversations' owner.
      await this.router.call("internal/noteDelivered", request, { app: "", userId: conversationIds[0]! });
    } catch (error) {
      if (error instanceof Refusal && error.retryAfterMs) for (const mark of marks) this.add(...mark);
    }
  }
}
