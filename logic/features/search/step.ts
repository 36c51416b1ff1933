// One step of indexing: it builds the blocks of some plans, and stores them with the progress that they make.
import { groupBy } from "../../../common/collections.js";
import { eventOf } from "../../core/store/events.js";
import { insertAll, tuplesIn, upsertAll } from "../../database/bulk.js";
import type { Db } from "../../database/database.js";
import { defer } from "../../database/pipeline.js";
import { blockOf, deleteBlocks } from "./blocks.js";
import type { Deps } from "./deps.js";
import { rangesOf, type Plan } from "./plan.js";
import { batchesOf, selectEvents, type Range } from "./ranges.js";
import { SignatureBuilder } from "./signature.js";
import { Slices } from "./slices.js";
import type { Block, Progress } from "./tables.js";

/** On SQLite, sends wait for such a commit. */
const BYTES_PER_COMMIT = 256 << 10;

interface Row {
  conversation: number;
  seq: number;
  sent_at: number;
  payload: Uint8Array | null;
}

/** Reads the large events of one block, which its rows lack. */
async function readLarge(db: Db, rows: Row[]): Promise<{ payload: Uint8Array }[]> {
  const seqs = rows.filter(({ payload }) => !payload).map(({ seq }) => seq);
  const { conversation } = rows[0]!;
  return db
    .selectFrom("events")
    .select("payload")
    .where("conversation", "=", conversation)
    .where("seq", "in", seqs)
    .execute();
}

async function* buildBlocks(db: Db, ranges: Range[]): AsyncGenerator<Block> {
  const builder = new SignatureBuilder();
  const slices = new Slices();
  for (const batch of batchesOf(ranges)) {
    const all = await selectEvents(db, batch).execute();
    for (const [conversation, own] of groupBy(all, (row) => row.conversation)) {
      for (const [seq, rows] of groupBy(own, (row) => blockOf(row.seq))) {
        const large = rows.some(({ payload }) => !payload) ? await readLarge(db, rows) : [];
        for (const { payload } of [...rows, ...large]) {
          if (!payload) continue;
          builder.add(eventOf({ payload }));
          const pause = slices.add(payload.length);
          if (pause) await pause;
        }
        const times = rows.map((row) => row.sent_at);
        const signature = builder.finish();
        yield { conversation, seq, oldest_at: Math.min(...times), newest_at: Math.max(...times), signature };
      }
    }
  }
}

/** Raises the versions, or throws a `Conflict` if another node has written to one of these conversations' index. */
async function claim(db: Db, stored: Progress[]): Promise<void> {
  if (stored.length === 0) return;
  const versions = stored.map(({ conversation, version }) => [conversation, version]);
  const update = db
    .updateTable("search_progress")
    .set((row) => ({ version: row("version", "+", 1) }))
    .where(
      "conversation",
      "in",
      stored.map(({ conversation }) => conversation),
    )
    .where(tuplesIn(["conversation", "version"], versions));
  await defer(db, { ...update.compile(), expectedRows: stored.length });
}

/** Stores some of a step's blocks. The progress moves with the last of them, so an interrupted step is made again. */
async function save({ transact }: Deps, plans: Plan[], blocks: Block[], isLast: boolean): Promise<void> {
  const progress = plans.map((plan) => plan.progress);
  const stored = progress.filter(({ version }) => version > 0);
  const first = progress.filter(({ version }) => version === 0);
  await transact(async ({ db }) => {
    await claim(db, stored);
    await insertAll(
      db,
      "search_progress",
      first.map((row) => ({ ...row, ...(!isLast && { indexed_seq: 0 }), version: 1 })),
    );
    await upsertAll(db, "search_blocks", ["conversation", "seq"], blocks);
    if (!isLast) return;
    const moved = stored.map((row) => ({ ...row, version: row.version + 1 }));
    await upsertAll(db, "search_progress", ["conversation"], moved);
    // Retention deletes the blocks itself, but not one that was being built, and not on a node of release 0.1.0.
    for (const { hasDropped, progress } of plans)
      if (hasDropped) await deleteBlocks(db, progress.conversation, progress.dropped_seq);
  });
  for (const row of progress) row.version++;
}

export async function runStep(deps: Deps, plans: Plan[]): Promise<void> {
  let blocks: Block[] = [];
  let bytes = 0;
  for await (const block of buildBlocks(deps.database.reads, plans.flatMap(rangesOf))) {
    if (bytes >= BYTES_PER_COMMIT) {
      await save(deps, plans, blocks, false);
      blocks = [];
      bytes = 0;
    }
    blocks.push(block);
    bytes += block.signature.length;
  }
  await save(deps, plans, blocks, true);
  if (plans.some(({ stale, hasDropped }) => stale.size > 0 || hasDropped)) deps.scrub();
}
