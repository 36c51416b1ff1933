import type { Router } from "../../common/cluster/router.js";
import { Refusal, tooLarge } from "../../common/errors.js";
import { appOf, parseConversationRef, unqualify, type ConversationRef, type Qualified } from "../../common/ids.js";
import type { Unacknowledged } from "../../proto/gen/tidings/internal/v1/tiers.js";
import type { AckRequest } from "../../proto/gen/tidings/v1/socket.js";
import type { DeliveredMarks } from "./delivered-marks.js";
import type { Frame } from "../transport/frame.js";
import type { GroupMarkReporter } from "./group-marks.js";
import type { PendingAckStore } from "./pending-ack-store.js";
import type { Session } from "../sessions/session.js";
import { MAX_ACKED_CONVERSATIONS } from "./waiting-marks.js";

/** Push may go on sending to a node for this long after a user has left it. */
const IN_FLIGHT_MS = 2000;
const ITEMS_PER_REPORT = 1000;
/** About 100 MB of timed-out acks, which pile up only during a long outage of logic. */
const MAX_UNREPORTED = 500_000;

/** Other people's messages in one conversation that a session has been sent and has not acknowledged. */
interface PendingAck extends Unacknowledged {
  /** When the wait for the ack began. */
  since: number;
  /** When the newest of the messages was sent. */
  newestAt: number;
}

/**
 * Tracks the messages that sessions have not acknowledged, and reports time-outs to logic, which sends offline
 * notifications for them. So a dead socket does not swallow a message. For a session that did not promise `acks`, a
 * message counts as acknowledged once it has left this process.
 */
export class Acks {
  private readonly bySession = new Map<Session, Map<string, PendingAck>>();
  /** The users whose session closed recently, oldest first, and whether that session had promised `acks`. */
  private readonly departed = new Map<Qualified, { at: number; promisesAcks: boolean }>();
  private readonly timedOut: Unacknowledged[] = [];

  constructor(
    private readonly timeoutMs: number,
    private readonly router: Router,
    private readonly marks: DeliveredMarks,
    private readonly store: PendingAckStore,
    private readonly groupMarks: GroupMarkReporter,
  ) {}

  /** Records a frame that was written to a session that has promised `acks`, or whose socket is behind. */
  sent(session: Session, frame: Frame, now: number): void {
    const { app, userId } = session;
    const messages = frame.messagesFor(userId);
    if (!messages) return;
    const { conversationId, firstSeq, seq } = messages;
    let pendingAcks = this.bySession.get(session);
    if (!pendingAcks) {
      pendingAcks = new Map();
      this.bySession.set(session, pendingAcks);
    }
    let pending = pendingAcks.get(conversationId);
    if (pending && seq <= pending.seq) return;
    if (pending) {
      pending.seq = seq;
      pending.newestAt = now;
    } else {
      const unlessOnline = !session.promisesAcks;
      pending = { app, userId, conversationId, firstSeq, seq, unlessOnline, since: now, newestAt: now };
      if (pendingAcks.size >= MAX_ACKED_CONVERSATIONS) return this.timeOut(pending);
      pendingAcks.set(conversationId, pending);
    }
    this.store.keep(pending);
  }

  /**
   * Records a frame whose user has no session here. If one has just closed, push wrongly counts the frame as delivered.
   */
  undelivered(user: Qualified, frame: Frame): void {
    const departure = this.departed.get(user);
    if (!departure) return;
    const userId = unqualify(user);
    const messages = frame.messagesFor(userId);
    if (messages) this.timeOut({ app: appOf(user), userId, ...messages, unlessOnline: !departure.promisesAcks });
  }

  acknowledge(session: Session, { items }: AckRequest): void {
    if (items.length > MAX_ACKED_CONVERSATIONS) throw tooLarge("items", MAX_ACKED_CONVERSATIONS, "items");
    const pendingAcks = this.bySession.get(session);
    let hasRoom = true;
    for (const { conversationId, seq } of items) {
      const ref = parseConversationRef(session.app, conversationId);
      const pending = pendingAcks?.get(conversationId);
      if (pending && seq >= pending.seq) {
        pendingAcks!.delete(conversationId);
        this.store.release(pending);
      } else if (pending && seq >= pending.firstSeq) {
        pending.firstSeq = seq + 1;
        pending.since = pending.newestAt;
        this.store.keep(pending);
      }
      if (seq > 0 && !this.addMark(session, ref, seq)) hasRoom = false;
    }
    if (!hasRoom) throw new Refusal("OVERLOADED", "Too many acknowledgements are waiting. Send these again.");
  }

  closed(session: Session, user: Qualified): void {
    for (const pending of this.bySession.get(session)?.values() ?? []) this.timeOut(pending);
    this.bySession.delete(session);
    const promisesAcks = session.promisesAcks || this.departed.get(user)?.promisesAcks === true;
    this.departed.delete(user);
    this.departed.set(user, { at: performance.now(), promisesAcks });
  }

  expire(): void {
    const now = performance.now();
    for (const [user, { at }] of this.departed) {
      if (now - at < IN_FLIGHT_MS) break;
      this.departed.delete(user);
    }
    for (const [session, pendingAcks] of this.bySession) {
      if (session.promisesAcks) {
        for (const [conversationId, pending] of pendingAcks) {
          if (now - pending.since < this.timeoutMs) continue;
          pendingAcks.delete(conversationId);
          this.timeOut(pending);
        }
      } else if (session.hasCaughtUp()) {
        for (const pending of pendingAcks.values()) this.store.release(pending);
        pendingAcks.clear();
      }
      if (pendingAcks.size === 0) this.bySession.delete(session);
    }
  }

  async report(): Promise<void> {
    while (this.timedOut.length > 0) {
      const items = this.timedOut.slice(0, ITEMS_PER_REPORT);
      await this.router.call("internal/noteUnacknowledged", { items }, { app: "", userId: items[0]!.userId });
      for (const reported of this.timedOut.splice(0, items.length)) this.store.release(reported);
    }
  }

  /** Returns false if too many marks are waiting. A lobby has none. */
  private addMark({ user, userId }: Session, ref: ConversationRef, seq: number): boolean {
    if (ref.kind === "private") return !ref.users.includes(userId) || this.marks.add(user!, ref.id, seq);
    return ref.kind === "lobby" || this.groupMarks.add(user!, ref.qualified, seq);
  }

  private timeOut(item: Unacknowledged): void {
    if (this.timedOut.length >= MAX_UNREPORTED) return this.store.release(item);
    this.timedOut.push(item);
    this.store.keep(item);
  }
}
