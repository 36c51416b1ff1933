import { LRUCache } from "lru-cache";
import type { Router } from "../../common/cluster/router.js";
import { groupBy } from "../../common/collections.js";
import { Refusal } from "../../common/errors.js";
import { appOf, qualify, unqualify, type Qualified } from "../../common/ids.js";
import type { GroupMarks } from "../../proto/gen/tidings/internal/v1/records.js";
import { MARKS_IN_FLIGHT, SHARDS, WaitingMarks } from "./waiting-marks.js";

/** Nobody is told of these marks live, so a conversation is reported only every two seconds, with all its members. */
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
  private readonly waiting = new WaitingMarks("conversation");
  private readonly tooLarge = new LRUCache<Qualified, true>({ max: MAX_TOO_LARGE, ttl: TOO_LARGE_MS });

  constructor(private readonly router: Router) {}

  /** Returns false if too many marks are waiting. */
  add(user: Qualified, conversation: Qualified, seq: number): boolean {
    return this.tooLarge.has(conversation) || this.waiting.add(conversation, user, seq);
  }

  /** Reports the next shard. */
  async report(): Promise<void> {
    const all = [...this.waiting.takeShard()].map(([conversation, marks]): GroupMarks => {
      const users = [...marks.keys()] as Qualified[];
      return { conversation, userIds: users.map(unqualify), seqs: [...marks.values()] };
    });
    for (const page of pagesOf(all)) {
      const byOwner = groupBy(page, ({ conversation }) => this.router.ownerOf(unqualify(conversation as Qualified)));
      await Promise.all([...byOwner.values()].map((items) => this.send(items)));
    }
  }

  reportAll(): Promise<unknown> {
    return this.waiting.reportAll(() => this.report());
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
