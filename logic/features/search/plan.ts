// Decides what one step of indexing does. It reads the conversations' rows first, so each block that is then built shows
// at least the revisions that those rows knew of, and any later one is still to be followed.
import { sql } from "kysely";
import { groupBy } from "../../../common/collections.js";
import { unqualify, type Qualified } from "../../../common/ids.js";
import type { Db } from "../../database/database.js";
import { authorsFor } from "../privacy/user-data.js";
import { selectBehind } from "./backlog.js";
import { BLOCK_EVENTS, blockOf, fullBlocksEnd, rangeOfBlock } from "./blocks.js";
import { EVENTS_PER_QUERY, lengthOf, type Range } from "./ranges.js";
import { readRevisions, type Revision } from "./revisions.js";
import type { Progress } from "./tables.js";

/** About how many events a step reads, besides the blocks that it builds again. */
const EVENTS_PER_STEP = 4096;
/** Each of them may be a revision, for which a block is built again. */
const FOLLOWED_PER_STEP = 256;
/** An erasure that touched more blocks has its conversation indexed anew from the first of them. */
const MAX_ERASED_BLOCKS = 256;

/** One conversation's part of a step. */
export interface Plan {
  id: Qualified;
  /** What will be stored. Its `version` is still the stored one, or 0 for none. */
  progress: Progress;
  /** The blocks that are new. It may be empty. */
  fresh: Range;
  /** The events that are looked through for revisions. It may be empty. */
  followed: Range;
  /** The earlier blocks to build again. */
  stale: Set<number>;
  hasDropped: boolean;
  /** The conversation needs another step. */
  isPartial: boolean;
}

const loadBehind = (db: Db, keys: number[]) =>
  selectBehind(db)
    .select(["id", "head", "revised_seq", "pruned_seq", "indexed_seq", "followed_seq", "dropped_seq", "version"])
    .where("conversations.conversation", "in", keys)
    .execute();

function planOf(row: Awaited<ReturnType<typeof loadBehind>>[number]): Plan {
  const { conversation, id, head, revised_seq, pruned_seq } = row;
  const indexedSeq = Math.max(row.indexed_seq ?? 0, fullBlocksEnd(pruned_seq));
  const freshEnd = Math.min(fullBlocksEnd(head), indexedSeq + EVENTS_PER_QUERY);
  // Where no block was built yet, no revision needs following.
  const followedSeq = Math.max(row.followed_seq ?? head, pruned_seq);
  const followedEnd = Math.min(revised_seq, followedSeq + FOLLOWED_PER_STEP);
  const hasDropped = pruned_seq > (row.dropped_seq ?? pruned_seq);
  return {
    id,
    progress: {
      conversation,
      indexed_seq: freshEnd,
      followed_seq: followedEnd < revised_seq ? followedEnd : head,
      dropped_seq: pruned_seq,
      version: row.version ?? 0,
    },
    fresh: { conversation, fromSeq: indexedSeq + 1, toSeq: freshEnd },
    followed: { conversation, fromSeq: followedSeq + 1, toSeq: Math.max(followedSeq, followedEnd) },
    stale: new Set(hasDropped && blockOf(pruned_seq + 1) <= indexedSeq ? [blockOf(pruned_seq + 1)] : []),
    hasDropped,
    isPartial: freshEnd < fullBlocksEnd(head) || followedEnd < revised_seq,
  };
}

/** An `erased` event names no message, so every block in which its user wrote is stale. */
async function addErased(db: Db, plan: Plan, userId: string): Promise<void> {
  const { progress, fresh } = plan;
  const rows = await db
    .selectFrom("events")
    .select(sql<number>`seq - (seq - 1) % ${sql.lit(BLOCK_EVENTS)}`.as("first_seq"))
    .distinct()
    .where("conversation", "=", progress.conversation)
    .where("sender", "in", authorsFor(unqualify(plan.id), userId))
    .where("client_id", "is not", null)
    .orderBy("first_seq")
    .limit(MAX_ERASED_BLOCKS + 1)
    .execute();
  const blocks = rows.map((row) => blockOf(row.first_seq)).filter((block) => block < fresh.fromSeq);
  if (blocks.length <= MAX_ERASED_BLOCKS) {
    for (const block of blocks) plan.stale.add(block);
    return;
  }
  progress.indexed_seq = blocks[0]! - BLOCK_EVENTS;
  plan.fresh = { ...fresh, fromSeq: progress.indexed_seq + 1, toSeq: progress.indexed_seq };
  plan.isPartial = true;
}

async function addRevised(db: Db, plan: Plan, revisions: Revision[]): Promise<void> {
  const erasedIds = new Set<string>();
  for (const revision of revisions) {
    if ("erasedId" in revision) erasedIds.add(revision.erasedId);
    else if (revision.seq > plan.progress.dropped_seq && revision.seq < plan.fresh.fromSeq)
      plan.stale.add(blockOf(revision.seq));
  }
  for (const userId of erasedIds) await addErased(db, plan, userId);
}

/** Plans as many of the conversations as fit in a step. `postponed` has the others that are behind. */
export async function planStep(db: Db, keys: number[]): Promise<{ plans: Plan[]; postponed: number[] }> {
  const plans: Plan[] = [];
  const postponed: number[] = [];
  let events = 0;
  for (const row of await loadBehind(db, keys)) {
    if (events >= EVENTS_PER_STEP) {
      postponed.push(row.conversation);
      continue;
    }
    const plan = planOf(row);
    plans.push(plan);
    events += lengthOf(plan.fresh) + lengthOf(plan.followed);
  }

  const followed = plans.map((plan) => plan.followed).filter((range) => lengthOf(range) > 0);
  const revisions = groupBy(await readRevisions(db, followed), ({ conversation }) => conversation);
  for (const plan of plans) {
    const own = revisions.get(plan.progress.conversation);
    if (own) await addRevised(db, plan, own);
  }
  return { plans, postponed };
}

/** The whole blocks that a plan builds. */
export function rangesOf({ fresh, stale }: Plan): Range[] {
  const ranges = [...stale].map((block) => rangeOfBlock(fresh.conversation, block));
  return lengthOf(fresh) > 0 ? [...ranges, fresh] : ranges;
}
