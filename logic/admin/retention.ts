// The only thing that deletes events, and it takes the oldest first, so what is kept has no hole.
import { addressOf, KINDS, unqualify, type Kind } from "../../common/ids.js";
import type { App } from "../apps/apps.js";
import { discardPrunedUploads } from "../attachments/uploads.js";
import type { Context } from "../context.js";
import { conversationsOfKind } from "../conversations/list.js";
import { selectInChunks, tuplesIn } from "../database/bulk.js";
import type { Db } from "../database/database.js";
import { POLICIES } from "../log/kinds.js";
import { ConversationState } from "../log/state.js";

const CONVERSATIONS_PER_PAGE = 500;
/** The conversation's row is locked for one such step, so it is short. */
const EVENTS_PER_STEP = 2000;

/** The last event after `afterSeq` and up to `throughSeq` that was stamped before `before`, or 0. */
async function findLastAged(
  db: Db,
  key: number,
  afterSeq: number,
  throughSeq: number,
  before: number,
): Promise<number> {
  const { aged } = await db
    .selectFrom("events")
    .select((row) => row.fn.max<number | null>("seq").as("aged"))
    .where("conversation", "=", key)
    .where("seq", ">", afterSeq)
    .where("seq", "<=", throughSeq)
    .where("sent_at", "<", before)
    .executeTakeFirstOrThrow();
  return aged ?? 0;
}

/** Deletes the events up to `throughSeq`, and after those the ones stamped before `before`. */
async function prune(
  { database, transact }: Context,
  { key, head, prunedSeq }: ConversationState,
  throughSeq: number,
  before: number,
) {
  for (let done = prunedSeq; done < head;) {
    const stepEnd = Math.min(head, done + EVENTS_PER_STEP);
    const aged = before && (await findLastAged(database.reads, key, done, stepEnd, before));
    const seq = Math.min(stepEnd, Math.max(throughSeq, aged));
    if (seq <= done) return;
    await transact(async ({ db }) => {
      await db
        .updateTable("conversations")
        .set({ pruned_seq: seq })
        .where("conversation", "=", key)
        .where("pruned_seq", "<", seq)
        .execute();
      await db.deleteFrom("events").where("conversation", "=", key).where("seq", "<=", seq).execute();
      await db.deleteFrom("mentions").where("conversation", "=", key).where("seq", "<=", seq).execute();
      await discardPrunedUploads(db, key, seq);
    });
    done = seq;
  }
}

async function pruneKind(context: Context, app: App, kind: Kind): Promise<void> {
  const { maxAgeMs, maxEvents = Infinity } = app.retention[kind];
  if (!maxAgeMs && maxEvents === Infinity && POLICIES[kind].audience !== "topic") return;
  const db = context.database.reads;
  for (let afterId: string | undefined = ""; afterId !== undefined;) {
    const rows = await conversationsOfKind(db, app.name, kind, afterId)
      .selectAll()
      .whereRef("head", ">", "pruned_seq")
      .limit(CONVERSATIONS_PER_PAGE)
      .execute();
    const states = rows
      .map((row) => new ConversationState(addressOf(row.id), row))
      .filter(({ address }) => context.owns(address.id));
    const before = maxAgeMs ? Date.now() - maxAgeMs : 0;
    const oldest = before ? states.map(({ key, prunedSeq }) => [key, prunedSeq + 1]) : [];
    const aged = await selectInChunks(oldest, (chunk) =>
      db
        .selectFrom("events")
        .select("conversation")
        .where(tuplesIn(["conversation", "seq"], chunk))
        .where("sent_at", "<", before),
    );
    const agedKeys = new Set(aged.map((row) => row.conversation));
    for (const state of states) {
      const throughSeq = state.head - (state.settings.keepEvents || maxEvents);
      if (throughSeq > state.prunedSeq || agedKeys.has(state.key)) await prune(context, state, throughSeq, before);
    }
    afterId = rows.length === CONVERSATIONS_PER_PAGE ? unqualify(rows.at(-1)!.id) : undefined;
  }
}

export function startRetention(context: Context): [] {
  context.every(context.settings.retentionPauseMs, "apply retention", async () => {
    for (const app of context.apps.all) for (const kind of KINDS) await pruneKind(context, app, kind);
  });
  return [];
}
