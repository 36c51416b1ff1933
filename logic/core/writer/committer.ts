import { setTimeout as sleep } from "node:timers/promises";
import { Refusal } from "../../../common/errors.js";
import type { Caller } from "../../auth/caller.js";
import {
  Conflict,
  DatabaseDown,
  LockTimeout,
  OUTAGE_ATTEMPTS,
  OUTAGE_PAUSE_MS,
  type Database,
} from "../../database/database.js";
import type { Outbox } from "../outbox/outbox.js";
import { transactOnce } from "../outbox/transaction.js";
import { lockIdle } from "../store/conversations.js";
import type { BatchLoader } from "./batch-loader.js";
import type { ConversationBatch } from "./pending-commit.js";
import { persist } from "./persist.js";

/** Longer than a frozen node can hold a lock. */
const RETRY_DEADLINE_MS = 10_000;

/** Takes conversations out of their lane until `work` has finished, so that they cannot hold the others up. */
export type Isolate = (groups: ConversationBatch[], work: Promise<void>) => void;

/** Commits batches, and deals with every way in which that can fail. Each command is answered exactly once. */
export class Committer {
  constructor(
    private readonly database: Database,
    private readonly loader: BatchLoader,
    private readonly outbox: Outbox,
    private readonly scrub: () => void,
    private readonly onRetry: (cause: string) => void,
    private readonly onWastedSend: (caller: Caller) => void,
  ) {}

  async commit(
    batch: ConversationBatch[],
    isolate: Isolate,
    deadline = performance.now() + RETRY_DEADLINE_MS,
    isRetry = false,
  ): Promise<void> {
    for (let attempt = 1; batch.length > 0; attempt++) {
      try {
        return await this.attempt(batch, isRetry || attempt > 1);
      } catch (error) {
        this.loader.forget(batch);
        this.onRetry((error as Error).constructor.name);
        if (performance.now() > deadline) return fail(batch, error);

        if (error instanceof DatabaseDown) {
          if (attempt >= OUTAGE_ATTEMPTS) return fail(batch, error);
          await sleep(OUTAGE_PAUSE_MS);
        } else if (error instanceof Conflict) {
          // A random pause makes two nodes that keep colliding fall out of step.
          if (attempt > 2) await sleep(Math.random() * attempt);
        } else {
          const isLocked = error instanceof LockTimeout;
          const suspects = await this.findSuspects(batch, isLocked);
          const isWholeBatch = suspects.length === batch.length;
          if (isWholeBatch && !isLocked) return fail(batch, error);
          // They are isolated already, and can wait for their locks here.
          if (isWholeBatch && isRetry) continue;
          batch = batch.filter((group) => !suspects.includes(group));
          isolate(suspects, this.commit(suspects, isolate, deadline, true));
        }
      }
    }
  }

  /** One conversation can fail a whole batch. It is found by its lock, or else by halving the batch again and again. */
  private async findSuspects(batch: ConversationBatch[], isLocked: boolean): Promise<ConversationBatch[]> {
    const locked = isLocked ? await this.lockedAmong(batch) : [];
    return locked.length > 0 ? locked : batch.slice(Math.floor(batch.length / 2));
  }

  private async attempt(batch: ConversationBatch[], verify: boolean): Promise<void> {
    const preloads = startPreloads(batch);
    if (preloads.length > 0) await Promise.all(preloads);
    const commits = await this.loader.decide(batch, verify);
    const working = commits.filter((pending) => pending.hasWork);
    if (working.length > 0)
      await transactOnce(this.database, this.outbox, (transaction) => persist(transaction, working));
    this.loader.keep(commits);
    if (working.some((pending) => pending.hasLostContent)) this.scrub();
    for (const pending of commits) pending.answerAll(this.onWastedSend);
  }

  private async lockedAmong(batch: ConversationBatch[]): Promise<ConversationBatch[]> {
    try {
      const db = this.database.writes;
      const ids = batch.map(({ ref }) => ref.qualified);
      const rows = await db.selectFrom("conversations").select(["conversation", "id"]).where("id", "in", ids).execute();
      if (rows.length === 0) return [];
      const keys = rows.map((row) => row.conversation);
      const freeKeys = new Set(await lockIdle(db, keys));
      const lockedIds = new Set(rows.filter((row) => !freeKeys.has(row.conversation)).map((row) => row.id));
      return batch.filter(({ ref }) => lockedIds.has(ref.qualified));
    } catch {
      return [];
    }
  }
}

/** They start together, so that those which batch their queries can. */
function startPreloads(batch: ConversationBatch[]): Promise<void>[] {
  const preloads: Promise<void>[] = [];
  for (const { commands } of batch)
    for (const { command } of commands) if (command.preload) preloads.push(command.preload());
  return preloads;
}

function fail(batch: ConversationBatch[], error: unknown): void {
  const reason = error instanceof Conflict ? new Refusal("UNAVAILABLE") : error;
  for (const { commands } of batch) for (const queued of commands) queued.reject(reason);
}
