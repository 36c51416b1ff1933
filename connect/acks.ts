import type { Router } from "../common/cluster/router.js";
import { Refusal, tooLarge } from "../common/errors.js";
import { appOf, parseAddress, unqualify, type Qualified } from "../common/ids.js";
import type { Unacknowledged } from "../proto/gen/tidings/internal/v1/tiers.js";
import type { AckRequest } from "../proto/gen/tidings/v1/socket.js";
import { MAX_ACKED_CONVERSATIONS, type DeliveredMarks } from "./delivered-marks.js";
import type { Frame } from "./frame.js";
import type { Session } from "./session.js";

/** Push may go on sending to a node for this long after a user has left it. */
const IN_FLIGHT_MS = 2000;
const MISSES_PER_REPORT = 1000;
/** About 100 MB, which only a long outage of logic gathers. */
const MAX_WAITING_MISSES = 500_000;

/** Other people's messages in one conversation that a session has been sent and has not acknowledged. */
interface Debt {
  firstSeq: number;
  seq: number;
  /** When the wait began, and when the newest was sent. */
  since: number;
  newestAt: number;
}

/** Holds sessions to their promise of `acks`, so that a dead socket does not swallow a notification. */
export class Acks {
  private readonly debts = new Map<Session, Map<string, Debt>>();
  /** When users lost a session with `acks`, oldest first. */
  private readonly departed = new Map<Qualified, number>();
  private readonly misses: Unacknowledged[] = [];

  constructor(
    private readonly timeoutMs: number,
    private readonly router: Router,
    private readonly marks: DeliveredMarks,
  ) {}

  /** For a session that has promised `acks`. */
  sent(session: Session, frame: Frame, now: number): void {
    const owed = frame.messagesFor(session.userId);
    if (!owed) return;
    const { conversationId, firstSeq, seq } = owed;
    let debts = this.debts.get(session);
    if (!debts) this.debts.set(session, (debts = new Map<string, Debt>()));
    const debt = debts.get(conversationId);
    if (debt) {
      if (seq > debt.seq) [debt.seq, debt.newestAt] = [seq, now];
    } else if (debts.size < MAX_ACKED_CONVERSATIONS) {
      debts.set(conversationId, { firstSeq, seq, since: now, newestAt: now });
    } else {
      this.miss(session.user!, conversationId, owed);
    }
  }

  /** For a frame whose user has no session here. */
  undelivered(user: Qualified, frame: Frame): void {
    const owed = this.departed.has(user) && frame.messagesFor(unqualify(user));
    if (owed) this.miss(user, owed.conversationId, owed);
  }

  acknowledge(session: Session, { items }: AckRequest): void {
    if (items.length > MAX_ACKED_CONVERSATIONS) throw tooLarge("items", MAX_ACKED_CONVERSATIONS, "items");
    const debts = this.debts.get(session);
    let hasRoom = true;
    for (const { conversationId, seq } of items) {
      const { users } = parseAddress(session.app, conversationId);
      const debt = debts?.get(conversationId);
      if (debt && seq >= debt.seq) debts!.delete(conversationId);
      else if (debt && seq >= debt.firstSeq) [debt.firstSeq, debt.since] = [seq + 1, debt.newestAt];
      if (seq > 0 && users.includes(session.userId) && !this.marks.add(session.user!, conversationId, seq))
        hasRoom = false;
    }
    if (!hasRoom) throw new Refusal("OVERLOADED", "Too many acknowledgements are waiting. Send these again.");
  }

  closed(session: Session, user: Qualified): void {
    for (const [conversationId, debt] of this.debts.get(session) ?? []) this.miss(user, conversationId, debt);
    this.debts.delete(session);
    this.departed.delete(user);
    this.departed.set(user, Date.now());
  }

  expire(): void {
    const now = Date.now();
    for (const [user, at] of this.departed) {
      if (now - at < IN_FLIGHT_MS) break;
      this.departed.delete(user);
    }
    for (const [session, debts] of this.debts) {
      for (const [conversationId, debt] of debts) {
        if (now - debt.since >= this.timeoutMs && debts.delete(conversationId))
          this.miss(session.user!, conversationId, debt);
      }
      if (debts.size === 0) this.debts.delete(session);
    }
  }

  async report(): Promise<void> {
    while (this.misses.length > 0) {
      const items = this.misses.slice(0, MISSES_PER_REPORT);
      await this.router.call("internal/noteUnacknowledged", { items }, { app: "", userId: items[0]!.userId });
      this.misses.splice(0, items.length);
    }
  }

  private miss(user: Qualified, conversationId: string, { firstSeq, seq }: Pick<Debt, "firstSeq" | "seq">): void {
    if (this.misses.length < MAX_WAITING_MISSES)
      this.misses.push({ app: appOf(user), userId: unqualify(user), conversationId, firstSeq, seq });
  }
}
