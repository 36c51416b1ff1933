import { setTimeout as sleep } from "node:timers/promises";
import type { Router } from "../../common/cluster/router.js";
import { chunks, groupBy } from "../../common/collections.js";
import { Refusal } from "../../common/errors.js";
import type { Qualified } from "../../common/ids.js";
import { MARKS_IN_FLIGHT, SHARDS, WaitingMarks } from "./waiting-marks.js";

/** Each shard of the users is due twice a second. */
export const MARKS_PAUSE_MS = 500 / SHARDS;
/** About as long as a page takes. Pages that followed each other at once would keep the writer from sends. */
const PAGE_PAUSE_MS = 10;

type Mark = [user: Qualified, conversationId: string, seq: number];

/** Reports to logic how far users have acknowledged their private chats. */
export class DeliveredMarks {
  private readonly waiting = new WaitingMarks("user");

  constructor(private readonly router: Router) {}

  /** Returns false if too many marks are waiting. */
  add(user: Qualified, conversationId: string, seq: number): boolean {
    return this.waiting.add(user, conversationId, seq);
  }

  /** Reports the next shard. When logic is slow, reports are rarer and each mark covers more acknowledgements. */
  async report(): Promise<void> {
    const shard = this.waiting.takeShard();
    const marks = [...shard].flatMap(([user, own]) => [...own].map(([id, seq]): Mark => [user, id, seq]));
    for (const [number, page] of chunks(marks, MARKS_IN_FLIGHT).entries()) {
      if (number > 0) await sleep(PAGE_PAUSE_MS);
      const byOwner = groupBy(page, ([, conversationId]) => this.router.ownerOf(conversationId));
      await Promise.all([...byOwner.values()].map((some) => this.send(some)));
    }
  }

  reportAll(): Promise<unknown> {
    return this.waiting.reportAll(() => this.report());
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
