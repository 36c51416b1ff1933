import type { Router } from "../common/cluster/router.js";
import { chunks } from "../common/collections.js";
import { Refusal } from "../common/errors.js";
import { appOf, unqualify, type Qualified } from "../common/ids.js";

/** What one `ack` may name, and what one user may have waiting. */
export const MAX_ACKED_CONVERSATIONS = 1000;
const MAX_WAITING_MARKS = 500_000;
/** Marks share commits with sends. This many at a time leave room for those. */
const MARKS_IN_FLIGHT = 500;

type Mark = [user: Qualified, conversationId: string, seq: number];

/** Passes on how far private chats have been acknowledged: for each, only the highest `seq` since the last round. */
export class DeliveredMarks {
  private readonly waiting = new Map<Qualified, Map<string, number>>();
  private count = 0;

  constructor(private readonly router: Router) {}

  /** False if there is no room for it. */
  add(user: Qualified, conversationId: string, seq: number): boolean {
    const marks = this.waiting.get(user) ?? new Map<string, number>();
    const known = marks.get(conversationId);
    if (known === undefined) {
      if (marks.size >= MAX_ACKED_CONVERSATIONS || this.count >= MAX_WAITING_MARKS) return false;
      this.count++;
    }
    this.waiting.set(user, marks.set(conversationId, Math.max(seq, known ?? 0)));
    return true;
  }

  /** The slower logic is, the longer a round lasts, and the more acknowledgements each mark of the next one covers. */
  async report(): Promise<void> {
    const marks = [...this.waiting].flatMap(([user, own]) => [...own].map(([id, seq]): Mark => [user, id, seq]));
    this.waiting.clear();
    this.count = 0;
    for (const some of chunks(marks, MARKS_IN_FLIGHT)) await Promise.all(some.map((mark) => this.send(mark)));
  }

  private async send([user, conversationId, seq]: Mark): Promise<void> {
    // The router goes by `conversationId`, which is no field of the request and is not sent.
    const request = { conversationId, items: [{ conversationId, seq }] };
    try {
      await this.router.ask({ app: appOf(user), userId: unqualify(user) }, "session/ack", request);
    } catch (error) {
      if (error instanceof Refusal && error.retryAfterMs) this.add(user, conversationId, seq);
    }
  }
}
