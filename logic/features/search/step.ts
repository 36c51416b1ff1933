// One step of indexing: it builds the blocks of some plans, and stores them with the progress that they make.
import { groupBy } from "../../../common/collections.js";
import { eventOf } from "../../core/store/events.js";
import { insertAll, tuplesIn, upsertAll } from "../../database/bulk.js";
import type { Db } from "../../database/database.js";
import { defer } from "../../database/pipeline.js";
import { blockOf, deleteBlocks } from "./blocks.js";
import type { Deps } from "./deps.js";
import { rangesOf, type Plan } from "./plan.js";
import { batchesOf, readEvents, type Range, type StoredEvent } from "./ranges.js";
import { SignatureBuilder } from "./signature.js";
import { Slices } from "./slices.js";
import type { Block, Progress } from "./tables.js";

/** On SQLite, sends wait for such a commit. */
const BYTES_PER_COMMIT = 256 << 10;

/** The events of one block, with the large ones read too. */
async function withLarge(db: Db, block: StoredEvent[]): Promise<Pick<StoredEvent, "event" | "bytes">[]> {
  const seqs = block.filter(({ event }) => !event).map(({ seq }) => seq);
  const rows = await db
    .selectFrom("events")
    .select("payload")
    .where("conversation", "=", block[0]!.conversation)
    .where("seq", "in", seqs)
    .execute();
  return [...block, ...rows.map((row) => ({ event: eventOf(row), bytes: row.payload.length }))];
}

async function* buildBlocks(db: Db, ranges: Range[]): AsyncGenerator<Block> {
  const builder = new SignatureBuilder();
  const slices = new Slices();
  for (const batch of batchesOf(ranges)) {
    for (const [conversation, own] of groupBy(await readEvents(db, batch), (each) => each.conversation)) {
      for (const [seq, block] of groupBy(own, (each) => blockOf(each.seq))) {
        for (const { event, bytes } of block.every((each) => each.event) ? block : await withLarge(db, block)) {
          if (event) builder.add(event);
          const pause = slices.add(bytes);
          if (pause) await pause;
        }
        const times = block.map(({ sentAt }) => sentAt);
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
