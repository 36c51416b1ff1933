// Finds the accounts that are large, and keeps their inboxes up to date in the background.
import { isOfFirstRelease } from "../../../common/cluster/cluster.js";
import { chunks } from "../../../common/collections.js";
import type { Qualified } from "../../../common/ids.js";
import type { Job } from "../../api/feature.js";
import type { Caller } from "../../auth/caller.js";
import { selectInChunks } from "../../database/bulk.js";
import { firstReleaseWritesUntil, noteFirstRelease } from "../../database/first-release.js";
import { usingIndex } from "../../database/hints.js";
import type { Deps } from "./deps.js";
import { indexConversations } from "./inbox-entries.js";
import { findUnindexed, type Inbox } from "./inbox.js";

/** Their rows are locked together, and on SQLite every send waits for that commit. */
const CONVERSATIONS_PER_COMMIT = 200;
const CONVERSATIONS_PER_TURN = 1000;
/** Reading this many from the log is cheaper than a commit for each change. */
const TOLERATED_UNINDEXED = 100;
const MAX_WAITING_USERS = 10_000;
const INDEX_PAUSE_MS = 100;
/** The job returns this often, so that its node can stop. */
const INDEX_WORK_MS = 2000;
const SEARCH_PAUSE_MS = 2000;
const MEMBERS_PER_SEARCH = 10_000;
/** Many pauses, so that a node of 0.1.0 is seen again before this ends. */
const FIRST_RELEASE_LEASE_MS = 30_000;
/** The cost of a conversation that a read takes from the log. */
const PER_UNINDEXED = 0.04;

export class Inboxes {
  /** The users whose inboxes may be behind, in the order of their turns. */
  private readonly waiting = new Set<Qualified>();
  private searchedTo = "" as Qualified;

  readonly jobs: Job[] = [
    { name: "index large accounts", pauseMs: INDEX_PAUSE_MS, run: () => this.indexWaiting() },
    { name: "look for large accounts", pauseMs: SEARCH_PAUSE_MS, run: () => this.search() },
    { name: "look for nodes of release 0.1.0", pauseMs: SEARCH_PAUSE_MS, run: () => this.noteOldNodes() },
  ];

  constructor(private readonly deps: Deps) {}

  /** The caller's inbox, if they have one. It charges them for the conversations that are not in it. */
  async of(caller: Caller): Promise<Inbox | undefined> {
    return (await this.among([caller.user], caller)).get(caller.user);
  }

  /** The inboxes of those users whose accounts are large. Each is then brought up to date in the background. */
  async among(users: Qualified[], payer?: Caller): Promise<Map<Qualified, Inbox>> {
    const db = this.deps.database.reads;
    const [known, counts] = await Promise.all([
      selectInChunks(users, (chunk) => db.selectFrom("inboxes").select("user").where("user", "in", chunk)),
      selectInChunks(users, (chunk) =>
        db
          .selectFrom(usingIndex("members", "by_indexed"))
          .select(["user", (row) => row.fn.countAll<number>().as("unindexed")])
          .where("user", "in", chunk)
          .where("indexed_in", "=", 0)
          .groupBy("user"),
      ),
    ]);
    if (payer) for (const { unindexed } of counts) payer.extraCost += PER_UNINDEXED * unindexed;
    const large = [...known, ...counts.filter(({ unindexed }) => unindexed > this.deps.settings.inboxThreshold)];
    const generation = large.length > 0 ? await this.readGeneration() : undefined;
    if (!generation) return new Map();
    for (const { user } of large) if (this.waiting.size < MAX_WAITING_USERS) this.waiting.add(user);
    return new Map(large.map(({ user }) => [user, { user, generation }]));
  }

  /** Indexes these conversations now, but for those that are being written. Returns how many it indexed. */
  async index(inbox: Inbox, keys: number[], payer?: Caller): Promise<number> {
    let indexed = 0;
    for (const some of chunks(keys, CONVERSATIONS_PER_COMMIT))
      indexed += await indexConversations(this.deps, inbox, some, payer);
    return indexed;
  }

  /** Nothing while release 0.1.0 may write, since it outdates no entry. */
  private async readGeneration(): Promise<number | undefined> {
    const until = await firstReleaseWritesUntil(this.deps.database.reads);
    return until < this.deps.clock.now() ? until + 1 : undefined;
  }

  private async indexWaiting(): Promise<void> {
    const deadline = performance.now() + INDEX_WORK_MS;
    // A user who is added again comes last in this same loop.
    for (const user of this.waiting) {
      this.waiting.delete(user);
      if (await this.takeTurn(user)) this.waiting.add(user);
      if (performance.now() > deadline) return;
    }
  }

  /** Returns whether more may be left to index. */
  private async takeTurn(user: Qualified): Promise<boolean> {
    const { database, settings } = this.deps;
    const generation = await this.readGeneration();
    if (!generation) return false;
    const keys = await findUnindexed(database.reads, { user, generation }, CONVERSATIONS_PER_TURN);
    // `sync` indexes a page's worth itself, and needs this job for more.
    if (keys.length <= Math.min(TOLERATED_UNINDEXED, settings.inboxThreshold, settings.maxPageItems)) return false;
    return (await this.index({ user, generation }, keys)) > 0;
  }

  /** Goes round `members` a step at a time, so that a large account is indexed even if nothing reads it. */
  private async search(): Promise<void> {
    const { database, settings, owns } = this.deps;
    if (!owns("inboxes")) return;
    const rest = database.reads.selectFrom("members").select("user").where("user", ">", this.searchedTo);
    const last = await rest.orderBy("user").limit(1).offset(MEMBERS_PER_SEARCH).executeTakeFirst();
    const large = await (last ? rest.where("user", "<", last.user) : rest)
      .groupBy("user")
      .having((row) => row.fn.countAll(), ">", settings.inboxThreshold)
      .execute();
    await this.among([...large, ...(last ? [last] : [])].map(({ user }) => user));
    this.searchedTo = last?.user ?? ("" as Qualified);
  }

  /** An idle node holds no lease, and yet its retention deletes events. */
  private async noteOldNodes(): Promise<void> {
    const { cluster, database } = this.deps;
    if (cluster.nodes("logic").some(isOfFirstRelease))
      await noteFirstRelease(database.writes, Date.now() + FIRST_RELEASE_LEASE_MS);
  }
}
