// The index has a row for each full block of a conversation's events. The events after the last are the tail.
import { sql } from "kysely";
import { chunks } from "../../../common/collections.js";
import { losesText } from "../../core/model/message.js";
import { bulkWrite, type ExtraWrite } from "../../core/writer/command.js";
import type { ContentChange } from "../../core/writer/content-change.js";
import type { Db } from "../../database/database.js";
import { defer } from "../../database/pipeline.js";
import { inRanges, RANGES_PER_QUERY, type Range } from "./ranges.js";
import { BLANK_SIGNATURE, type Probe } from "./signature.js";

/** A search reads the tail of each conversation, which is half a block on average. Smaller blocks need more rows. */
export const BLOCK_EVENTS = 16;

/** The end of the block that holds an event. It names the block. */
export const blockOf = (seq: number) => Math.ceil(seq / BLOCK_EVENTS) * BLOCK_EVENTS;
/** The end of the last block that is full once this event is stored. */
export const fullBlocksEnd = (seq: number) => seq - (seq % BLOCK_EVENTS);

export const rangeOfBlock = (conversation: number, block: number): Range => ({
  conversation,
  fromSeq: block - BLOCK_EVENTS + 1,
  toSeq: block,
});

/** For each mask, the values of a byte that have its bits. */
const PASSING_BYTES = Array.from({ length: 256 }, (_, mask) =>
  Buffer.from(Array.from({ length: 256 }, (_, byte) => byte).filter((byte) => (byte & mask) === mask)),
);

/** No function makes a number of a byte on both SQLite and MySQL, but both can look for it among others. */
const passes = ({ position, mask }: Probe) =>
  sql`instr(${PASSING_BYTES[mask]}, substr(signature, ((${position} * length(signature)) >> 16) + 1, 1)) > 0`;

/** The blocks of these ranges that may hold a match. */
export const selectPassing = (db: Db, ranges: readonly Range[], probes: Probe[]) =>
  db
    .selectFrom("search_blocks")
    .select(["conversation", "seq", "newest_at"])
    .where(inRanges(ranges.map((range) => ({ ...range, toSeq: blockOf(range.toSeq) }))))
    .where(sql<boolean>`${sql.join(probes.map(passes), sql` and `)}`);

async function blank(db: Db, blocks: Range[]): Promise<void> {
  const update = db.updateTable("search_blocks").set({ signature: BLANK_SIGNATURE });
  for (const some of chunks(blocks, RANGES_PER_QUERY)) await defer(db, update.where(inRanges(some)).compile());
}

const blankBlock = bulkWrite<Range>(({ db }, blocks) => blank(db, blocks));

/** A signature could confirm a guess at what was recalled, so it goes in the same commit. The indexer makes the next. */
export function blankingWrites({ state, seq, before, after }: ContentChange): ExtraWrite[] | undefined {
  if (!before || blockOf(seq) > state.head) return undefined;
  return after.recalled || losesText(before, after) ? [blankBlock(rangeOfBlock(state.key, blockOf(seq)))] : undefined;
}

export const deleteBlocks = (db: Db, conversation: number, throughSeq: number) =>
  defer(
    db,
    db.deleteFrom("search_blocks").where("conversation", "=", conversation).where("seq", "<=", throughSeq).compile(),
  );

export async function pruneBlocks(db: Db, conversation: number, throughSeq: number): Promise<void> {
  await deleteBlocks(db, conversation, throughSeq);
  if (throughSeq % BLOCK_EVENTS > 0) await blank(db, [rangeOfBlock(conversation, blockOf(throughSeq))]);
}
