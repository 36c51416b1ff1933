// Keeps the index up to date in the background. A send tells it nothing: it goes round the conversations, and a search
// names those that it found behind.
import { sql } from "kysely";
import type { Job } from "../../api/feature.js";
import { Conflict } from "../../database/database.js";
import { selectBehind } from "./backlog.js";
import type { Deps } from "./deps.js";
import { planStep } from "./plan.js";
import { RANGES_PER_QUERY } from "./ranges.js";
import { runStep } from "./step.js";

/** With a backlog, it rests for a third of the time. */
const WORK_MS = 200;
const PAUSE_MS = 100;
const MAX_WAITING = 10_000;
const CONVERSATIONS_PER_SWEEP = 10_000;
/** A sweep that finds this many has met a backlog, and the next follows as soon as they are indexed. */
const MAX_FOUND_PER_SWEEP = 1000;
const SWEEP_PAUSE_MS = 2000;
/** Searches read the tails anyway, and a busy conversation is indexed more cheaply in fewer, longer steps. */
const ROUND_PAUSE_MS = 5000;
/** The logic nodes divide the conversations by their keys, since one can index only about 100,000 messages a second. */
const SHARES = Array.from({ length: 61 }, (_, share) => share);

export class Indexer {
  /** The keys of conversations that may be behind, in the order of their turns. */
  private readonly waiting = new Set<number>();
  private sweptTo = 0;
  private sweepAt = 0;

  readonly job: Job = { name: "index messages for search", pauseMs: PAUSE_MS, run: () => this.run() };

  constructor(private readonly deps: Deps) {}

  request(conversation: number): void {
    if (this.waiting.size < MAX_WAITING) this.waiting.add(conversation);
  }

  private async run(): Promise<void> {
    const deadline = performance.now() + WORK_MS;
    do {
      if (this.waiting.size < MAX_FOUND_PER_SWEEP && performance.now() >= this.sweepAt) await this.sweep();
      if (this.waiting.size > 0) await this.step();
    } while (this.waiting.size > 0 && performance.now() < deadline);
  }

  private async step(): Promise<void> {
    const keys: number[] = [];
    for (const key of this.waiting) if (keys.push(key) === RANGES_PER_QUERY) break;
    // If the step fails, a later sweep finds them again.
    for (const key of keys) this.waiting.delete(key);
    const { plans, postponed } = await planStep(this.deps.database.reads, keys);
    for (const key of postponed) this.waiting.add(key);
    try {
      if (plans.length > 0) await runStep(this.deps, plans);
    } catch (error) {
      // Another node is indexing one of them.
      if (error instanceof Conflict) return;
      throw error;
    }
    for (const { isPartial, progress } of plans) if (isPartial) this.waiting.add(progress.conversation);
  }

  /** Looks through the next page of conversations. */
  private async sweep(): Promise<void> {
    const { database, owns } = this.deps;
    this.sweepAt = performance.now() + SWEEP_PAUSE_MS;
    const shares = SHARES.filter((share) => owns(`search ${share}`));
    if (shares.length === 0) return;
    const last = await database.reads
      .selectFrom("conversations")
      .select("conversation")
      .where("conversation", ">", this.sweptTo)
      .orderBy("conversation")
      .limit(1)
      .offset(CONVERSATIONS_PER_SWEEP)
      .executeTakeFirst();
    const found = await selectBehind(database.reads)
      .where("conversations.conversation", ">", this.sweptTo)
      .where("conversations.conversation", "<=", last?.conversation ?? Number.MAX_SAFE_INTEGER)
      .where(sql`conversations.conversation % ${sql.lit(SHARES.length)}`, "in", shares)
      .orderBy("conversations.conversation")
      .limit(MAX_FOUND_PER_SWEEP)
      .execute();
    for (const { conversation } of found) this.waiting.add(conversation);

    if (found.length === MAX_FOUND_PER_SWEEP) {
      this.sweptTo = found.at(-1)!.conversation;
      this.sweepAt = 0;
    } else {
      this.sweptTo = last?.conversation ?? 0;
      if (!last) this.sweepAt = performance.now() + ROUND_PAUSE_MS;
    }
  }
}
