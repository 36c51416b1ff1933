// Two users' blocks and friendship are events in their main chat, so the head check of a chat with `about` cannot prove
// that they were current. The pair's row in `pairs` does: each such event raises its version, and each commit to another
// of the pair's chats locks the row at the version that its decisions saw. So a block writes one row for all the chats.
import { sql } from "kysely";
import { LRUCache } from "lru-cache";
import { chunks } from "../../../common/collections.js";
import { mainChatOf, type ConversationRef, type Qualified } from "../../../common/ids.js";
import { insertAll, selectInChunks, tuplesIn } from "../../database/bulk.js";
import type { Db } from "../../database/database.js";
import { excludeFirstRelease } from "../../database/first-release.js";
import { defer } from "../../database/pipeline.js";
import { borrowsPairRules, type PairRules } from "../model/state.js";
import { readPairRules } from "../store/conversations.js";
import type { PendingCommit } from "./pending-commit.js";

const MAX_CACHED_PAIRS = 20_000;
/** A node of release 0.1.0 raises no version. If one was missed while it stored a block, this bounds the harm. */
const CACHED_MS = 60_000;
const PAIRS_PER_STATEMENT = 100;

interface VersionedRules {
  rules: PairRules;
  /** Undefined while the pair has no row. */
  version: number | undefined;
}

const pairOf = ({ state }: PendingCommit) => mainChatOf(state.ref);

async function readVersioned(db: Db, ids: Qualified[]): Promise<Map<Qualified, VersionedRules>> {
  // The versions come first, so that the rules are at least as new.
  const rows = await selectInChunks(ids, (chunk) => db.selectFrom("pairs").selectAll().where("id", "in", chunk));
  const versions = new Map(rows.map(({ id, version }) => [id, version]));
  const rules = await readPairRules(db, ids);
  return new Map(ids.map((id) => [id, { rules: rules.get(id)!, version: versions.get(id) }]));
}

/** Shared by all of a pair's chats, so a block costs each node one failed commit at most. */
export class PairCache {
  private readonly cache = new LRUCache<Qualified, VersionedRules>({ max: MAX_CACHED_PAIRS, ttl: CACHED_MS });

  /** Gives each commit its pair's rules. A verified commit may answer without committing, so it gets fresh ones. */
  async fill(db: Db, commits: PendingCommit[]): Promise<void> {
    const cached = commits.map((pending) => (pending.isVerified ? undefined : this.cache.get(pairOf(pending))));
    const loaded = await readVersioned(db, [...new Set(commits.filter((_pending, i) => !cached[i]).map(pairOf))]);
    for (const [id, pair] of loaded) if (pair.version !== undefined) this.cache.set(id, pair);
    commits.forEach((pending, i) => {
      const { rules, version } = loaded.get(pairOf(pending)) ?? cached[i]!;
      pending.state.borrowedRules = rules;
      pending.pairCheck = { version };
    });
  }

  forget(ref: ConversationRef): void {
    if (borrowsPairRules(ref)) this.cache.delete(mainChatOf(ref));
  }

  clear(): void {
    this.cache.clear();
  }
}

/** Fails the transaction with a `Conflict` if a version has moved, or if a row that was missing is there now. */
async function lockVersions(db: Db, commits: PendingCommit[]): Promise<void> {
  const checks = commits.flatMap((pending) => (pending.pairCheck ? { id: pairOf(pending), ...pending.pairCheck } : []));
  const distinct = [...new Map(checks.map((check) => [`${check.id}\n${check.version}`, check])).values()];
  const stored = distinct.filter(({ version }) => version !== undefined);
  for (const some of chunks(stored, PAIRS_PER_STATEMENT)) {
    const ids = some.map(({ id }) => id);
    const versions = some.map(({ id, version }) => [id, version]);
    const lock = db
      .updateTable("pairs")
      .set({ version: sql`version` })
      .where("id", "in", ids)
      .where(tuplesIn(["id", "version"], versions));
    await defer(db, { ...lock.compile(), expectedRows: some.length });
  }
  const missing = distinct.filter(({ version }) => version === undefined).map(({ id }) => ({ id, version: 0 }));
  await insertAll(db, "pairs", missing);
}

async function raiseVersions(db: Db, commits: PendingCommit[]): Promise<void> {
  const rows = commits
    .filter(({ hasChangedPairRules }) => hasChangedPairRules)
    .map(({ state }) => ({ id: state.ref.qualified, version: 1 }));
  for (const some of chunks(rows, PAIRS_PER_STATEMENT)) {
    const raise = db
      .insertInto("pairs")
      .values(some)
      .onConflict((conflict) => conflict.column("id").doUpdateSet({ version: sql`version + 1` }));
    await defer(db, raise.compile());
  }
}

export const concernsPair = ({ state, hasChangedPairRules }: PendingCommit) =>
  state.ref.about !== "" || hasChangedPairRules;

/** The checks come first, so a message in the same batch as a block counts as sent before it. */
export async function storePairs(db: Db, commits: PendingCommit[]): Promise<void> {
  await lockVersions(db, commits);
  await raiseVersions(db, commits);
  if (commits.some(({ state, startHead }) => state.ref.about && startHead === 0)) await excludeFirstRelease(db);
}
