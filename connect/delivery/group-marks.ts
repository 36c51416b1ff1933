import { LRUCache } from "lru-cache";
import { hashOf } from "../../common/cluster/rendezvous.js";
import type { Router } from "../../common/cluster/router.js";
import { groupBy } from "../../common/collections.js";
import { Refusal } from "../../common/errors.js";
import { appOf, qualify, unqualify, type Qualified } from "../../common/ids.js";
import type { GroupMarks } from "../../proto/gen/tidings/internal/v1/records.js";
import { MARKS_IN_FLIGHT, MAX_ACKED_CONVERSATIONS, MAX_WAITING_MARKS } from "./delivered-marks.js";

/** Nobody is told of these marks live, so a conversation is reported only every two seconds, with all its members. */
const SHARDS = 10;
export const GROUP_MARKS_PAUSE_MS = 2000 / SHARDS;
/** A conversation that logic has called too large is not reported for this long. It may shrink meanwhile. */
const TOO_LARGE_MS = 60_000;
const MAX_TOO_LARGE = 10_000;

/** Splits marks into pages of about `MARKS_IN_FLIGHT`. */
function* pagesOf(all: GroupMarks[]): Generator<GroupMarks[]> {
  let page: GroupMarks[] = [];
  let count = 0;
  for (const marks of all) {
    page.push(marks);
    count += marks.seqs.length;
    if (count < MARKS_IN_FLIGHT) continue;
    yield page;
    page = [];
    count = 0;
  }
  if (page.length > 0) yield page;
}

/** Reports to logic how far members have acknowledged their groups and rooms. */
export class GroupMarkReporter {
  /** Each conversation's users, with their highest `seq`. */
  private readonly shards = Array.from({ length: SHARDS }, () => new Map<Qualified, Map<Qualified, number>>());
  private readonly countByUser = new Map<Qualified, number>();
  private readonly tooLarge = new LRUCache<Qualified, true>({ max: MAX_TOO_LARGE, ttl: TOO_LARGE_MS });
  private nextShard = 0;
  private count = 0;

  constructor(private readonly router: Router) {}

  /** Returns false if too many marks are waiting. */
  add(user: Qualified, conversation: Qualified, seq: number): boolean {
    if (this.tooLarge.has(conversation)) return true;
    const waiting = this.shards[hashOf(conversation) % SHARDS]!;
    const marks = waiting.get(conversation) ?? new Map<Qualified, number>();
    const known = marks.get(user);
    if (known === undefined) {
      const own = this.countByUser.get(user) ?? 0;
      if (own >= MAX_ACKED_CONVERSATIONS || this.count >= MAX_WAITING_MARKS) return false;
      this.countByUser.set(user, own + 1);
      this.count++;
    }
    marks.set(user, Math.max(seq, known ?? 0));
    waiting.set(conversation, marks);
    return true;
  }

  /** Reports the next shard. */
  async report(): Promise<void> {
    const index = this.nextShard;
    this.nextShard = (index + 1) % SHARDS;
    const waiting = this.shards[index]!;
    this.shards[index] = new Map();
    const all = [...waiting].map(([conversation, marks]): GroupMarks => {
      for (const user of marks.keys()) this.uncount(user);
      return { conversation, userIds: [...marks.keys()].map(unqualify), seqs: [...marks.values()] };
    });
    for (const page of pagesOf(all)) {
      const byOwner = groupBy(page, ({ conversation }) => this.router.ownerOf(unqualify(conversation as Qualified)));
      await Promise.all([...byOwner.values()].map((items) => this.send(items)));
    }
  }

  reportAll(): Promise<unknown> {
    return Promise.all(this.shards.map(() => this.report()));
  }

  private uncount(user: Qualified): void {
    const own = this.countByUser.get(user)! - 1;
    if (own > 0) this.countByUser.set(user, own);
    else this.countByUser.delete(user);
    this.count--;
  }

  private async send(items: GroupMarks[]): Promise<void> {
    // A call that names no conversation is routed by `userId`, so this sends it to the conversations' owner.
    const origin = { app: "", userId: unqualify(items[0]!.conversation as Qualified) };
    try {
      const { tooLarge } = await this.router.call("records/noteGroupMarks", { items }, origin);
      for (const conversation of tooLarge) this.tooLarge.set(conversation as Qualified, true);
    } catch (error) {
      if (error instanceof Refusal && error.retryAfterMs) for (const marks of items) this.addAgain(marks);
    }
  }

  private addAgain({ conversation, userIds, seqs }: GroupMarks): void {
    const app = appOf(conversation as Qualified);
    userIds.forEach((userId, i) => this.add(qualify(app, userId), conversation as Qualified, seqs[i]!));
  }
}
