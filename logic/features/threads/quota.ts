// How many threads a user follows. `followThread` is refused at the quota. A reply must not be, so those that they follow
// through writing, and through mentions, each give way to newer ones in the background.
import { sql } from "kysely";
import { qualify, type Qualified } from "../../../common/ids.js";
import type { Job } from "../../api/feature.js";
import type { App } from "../../auth/apps.js";
import { cappedCount, type Quota } from "../quotas/quota.js";
import type { Deps } from "./deps.js";
import { deleteFollows, followsOf, IS_CURRENT } from "./follows.js";
import type { Reason } from "./tables.js";

const PAUSE_MS = 500;
const WORK_MS = 100;
const USERS_PER_QUERY = 20;
const FOLLOWS_PER_COMMIT = 200;
/** A user who is not noted now is noted again by their next reply, mention or list. */
const MAX_WAITING_USERS = 10_000;

export const FOLLOWED_THREADS: Quota = {
  name: "followedThreads",
  unit: "threads that you asked to follow",
  count: cappedCount((db, user, limit) =>
    followsOf(db, user).select("reason").where("reason", "=", "asked").where(IS_CURRENT).limit(limit),
  ),
};

export class FollowTrimmer {
  /** The users who may follow too many threads, each with their quota. */
  private readonly waiting = new Map<Qualified, number>();

  readonly job: Job = { name: "trim followed threads", pauseMs: PAUSE_MS, run: () => this.trimWaiting() };

  constructor(private readonly deps: Pick<Deps, "database" | "transact">) {}

  note(app: App, userIds: string[]): void {
    for (const userId of userIds)
      if (this.waiting.size < MAX_WAITING_USERS)
        this.waiting.set(qualify(app.name, userId), app.quotas.followedThreads);
  }

  private async trimWaiting(): Promise<void> {
    const deadline = performance.now() + WORK_MS;
    while (this.waiting.size > 0 && performance.now() < deadline) {
      const quotas = this.takeTurn();
      const counts = await this.deps.database.reads
        .selectFrom("thread_follows")
        .select(["user", "reason", (row) => row.fn.countAll<number>().as("follows")])
        .where("user", "in", [...quotas.keys()])
        .groupBy(["user", "reason"])
        .execute();
      for (const { user, reason, follows } of counts) {
        const quota = quotas.get(user)!;
        const surplus = follows - quota;
        if (surplus > 0) await this.trim(user, reason, quota);
        if (surplus > FOLLOWS_PER_COMMIT) this.waiting.set(user, quota);
      }
    }
  }

  private takeTurn(): Map<Qualified, number> {
    const quotas = new Map<Qualified, number>();
    for (const [user, quota] of this.waiting) {
      if (quotas.size === USERS_PER_QUERY) break;
      quotas.set(user, quota);
      this.waiting.delete(user);
    }
    return quotas;
  }

  /** Rows that no longer count go first, and then the oldest. */
  private async trim(user: Qualified, reason: Reason, quota: number): Promise<void> {
    const rows = await followsOf(this.deps.database.reads, user)
      .select(["thread_follows.conversation", "root_seq", "thread_follows.user"])
      .where("reason", "=", reason)
      .orderBy(sql`${IS_CURRENT}`, "desc")
      .orderBy("followed_at", "desc")
      .limit(FOLLOWS_PER_COMMIT)
      .offset(quota)
      .execute();
    await this.deps.transact(({ db }) => deleteFollows(db, rows));
  }
}
