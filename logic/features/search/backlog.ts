// Where the index is behind the log.
import { sql } from "kysely";
import type { Db } from "../../database/database.js";
import { BLOCK_EVENTS } from "./blocks.js";

/** Adding up more would take `tidings status` too long. */
const MAX_CONVERSATIONS_COUNTED = 500_000;

const FULL_BLOCKS_END = sql.raw(`(head - head % ${BLOCK_EVENTS})`);

/** The conversations that have a new full block, or whose blocks may show what has been changed or deleted. */
export const selectBehind = (db: Db) =>
  db
    .selectFrom("conversations")
    .leftJoin("search_progress", "search_progress.conversation", "conversations.conversation")
    .select("conversations.conversation")
    .where("head", ">=", BLOCK_EVENTS)
    .where(
      sql<boolean>`(version is null or ${FULL_BLOCKS_END} > indexed_seq or revised_seq > followed_seq or pruned_seq > dropped_seq)`,
    );

export interface Backlog {
  /** The events that are kept in full blocks, and those of them that are not indexed. */
  events: number;
  unindexed: number;
  /** Set if only this many of the newest conversations were counted. */
  sampleSize?: number;
}

export async function readBacklog(db: Db): Promise<Backlog> {
  const newest = db.selectFrom("conversations").select("conversation").orderBy("conversation", "desc");
  const uncounted = await newest.limit(1).offset(MAX_CONVERSATIONS_COUNTED).executeTakeFirst();
  const done = sql`case when indexed_seq > pruned_seq then indexed_seq else pruned_seq end`;
  const { events, unindexed } = await db
    .selectFrom("conversations")
    .leftJoin("search_progress", "search_progress.conversation", "conversations.conversation")
    .select([
      sql<number>`coalesce(sum(${FULL_BLOCKS_END} - pruned_seq), 0)`.as("events"),
      sql<number>`coalesce(sum(${FULL_BLOCKS_END} - ${done}), 0)`.as("unindexed"),
    ])
    .where("conversations.conversation", ">", uncounted?.conversation ?? 0)
    .where(sql<boolean>`${FULL_BLOCKS_END} > pruned_seq`)
    .executeTakeFirstOrThrow();
  return { events, unindexed, sampleSize: uncounted && MAX_CONVERSATIONS_COUNTED };
}
