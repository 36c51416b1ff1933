// Work that grows with an account or a group. It runs in slices, and its row says where the next one begins.
import { Pool } from "../../../common/async/pool.js";
import { withDeadline } from "../../../common/async/async.js";
import { Refusal } from "../../../common/errors.js";
import type { App } from "../../auth/apps.js";
import type { Core } from "../../core/core.js";
import type { Db } from "../../database/database.js";

export type Deps = Pick<Core, "apps" | "limits" | "database" | "owns" | "log">;

/** Well within a call's deadline. */
const CALL_WAIT_MS = 15_000;
const JOBS_PER_ROUND = 1000;

export interface JobKey {
  kind: "erase" | "delete" | "close" | "unlist" | "prune";
  app: string;
  subject: string;
}

export interface Slice<Position> {
  app: App;
  subject: string;
  position: Position;
  startedAt: number;
}

export interface JobKind<Position> {
  /** How many slices of this kind one node runs at once. Its jobs take turns. */
  atOnce: number;
  /** The key whose owner resumes the job. By default it is the subject. */
  ownerKey?: string;
  /** Runs before each slice without taking a turn, for a step that mostly waits. */
  prepare?(slice: Slice<Position>): Promise<unknown>;
  /** It may run again after a crash, or on two nodes at once. Without `next`, the job is finished. */
  run(slice: Slice<Position>): Promise<{ next?: Position; done: number }>;
}

export class StillRunning extends Refusal {
  constructor() {
    super("UNAVAILABLE", "This is not finished yet, and goes on by itself. Call again to wait for it.");
  }
}

const encodePosition = (position: unknown) => Buffer.from(JSON.stringify(position));
const nameOf = ({ kind, app, subject }: JobKey) => `${kind} ${app}/${subject}`;

/** Stores a job, unless it is there already. It then starts within a second. */
export async function addJob(db: Db, key: JobKey, position: unknown): Promise<void> {
  await db
    .insertInto("jobs")
    .values({ ...key, position: encodePosition(position), slices: 0, done: 0, started_at: Date.now() })
    .onConflict((conflict) => conflict.columns(["app", "kind", "subject"]).doUpdateSet({ kind: key.kind }))
    .execute();
}

export const findJob = (db: Db, key: JobKey) =>
  db
    .selectFrom("jobs")
    .selectAll()
    .where((row) => row.and(key))
    .executeTakeFirst();

export class StoredJobs {
  private readonly kinds = new Map<string, { kind: JobKind<unknown>; turns: Pool<number> }>();
  private readonly running = new Map<string, Promise<void>>();
  /** Jobs whose failure has been logged since they last worked. */
  private readonly failing = new Set<string>();
  private isStopped = false;

  constructor(private readonly deps: Deps) {}

  define<Position>(name: JobKey["kind"], kind: JobKind<Position>): void {
    this.kinds.set(name, { kind, turns: new Pool(Array.from({ length: kind.atOnce }, (_, turn) => turn)) });
  }

  /** Runs a job now, and resolves once it is gone. If that takes longer than a call may, it throws `StillRunning`. */
  async finish(key: JobKey): Promise<void> {
    const deadline = performance.now() + CALL_WAIT_MS;
    while (await findJob(this.deps.database.writes, key))
      await withDeadline(this.run(key), deadline - performance.now(), () => new StillRunning());
  }

  /** Starts this node's jobs that are not running. */
  async resume(): Promise<void> {
    const { apps, database, owns } = this.deps;
    const appNames = apps.all.map(({ name }) => name);
    const keys = (await database.reads
      .selectFrom("jobs")
      .select(["kind", "app", "subject"])
      .where("app", "in", appNames)
      .where("kind", "in", [...this.kinds.keys()])
      .orderBy("started_at")
      .limit(JOBS_PER_ROUND)
      .execute()) as JobKey[];
    for (const key of keys)
      if (owns(this.kinds.get(key.kind)!.kind.ownerKey ?? key.subject)) this.run(key).catch(() => undefined);
  }

  /** A slice that is under way is not waited for, since it may run again. */
  stop(): Promise<void> {
    this.isStopped = true;
    return Promise.resolve();
  }

  private run(key: JobKey): Promise<void> {
    const name = nameOf(key);
    if (!this.running.has(name)) this.running.set(name, this.runSlices(key, name));
    return this.running.get(name)!;
  }

  private async runSlices(key: JobKey, name: string): Promise<void> {
    try {
      while (await this.runSlice(key)) this.failing.delete(name);
      this.failing.delete(name);
    } catch (error) {
      if (!this.failing.has(name) && !this.isStopped)
        this.deps.log.warn({ err: error, kind: key.kind }, "could not run a stored job; will keep trying");
      this.failing.add(name);
      throw error;
    } finally {
      this.running.delete(name);
    }
  }

  /** Says whether this node should go on. */
  private async runSlice(key: JobKey): Promise<boolean> {
    const db = this.deps.database.writes;
    const stored = await findJob(db, key);
    if (!stored) return false;
    const { kind, turns } = this.kinds.get(key.kind)!;
    const { slices, started_at } = stored;
    const position: unknown = JSON.parse(Buffer.from(stored.position).toString());
    const slice = { app: this.deps.apps.named(key.app)!, subject: key.subject, position, startedAt: started_at };
    await kind.prepare?.(slice);
    const turn = await turns.take();
    try {
      if (this.isStopped) throw new StillRunning();
      const { next, done } = await kind.run(slice);
      const unchanged = { ...key, slices, started_at };
      if (next === undefined) {
        await db
          .deleteFrom("jobs")
          .where((row) => row.and(unchanged))
          .execute();
        return false;
      }
      const { numUpdatedRows } = await db
        .updateTable("jobs")
        .set({ position: encodePosition(next), slices: slices + 1, done: stored.done + done })
        .where((row) => row.and(unchanged))
        .executeTakeFirst();
      return numUpdatedRows > 0n;
    } finally {
      turns.put(turn);
    }
  }
}
