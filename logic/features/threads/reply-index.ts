// Keeps the tables of threads in step with the log, in the commit that adds or changes a reply.
import { encode } from "../../../common/codec/protobuf.js";
import { groupBy } from "../../../common/collections.js";
import { qualify } from "../../../common/ids.js";
import { ThreadSummary } from "../../../proto/gen/tidings/v1/event.js";
import { isOnlyInThread } from "../../core/model/message.js";
import type { ConversationState } from "../../core/model/state.js";
import { Summaries } from "../../core/store/threads.js";
import { bulkWrite, type ExtraWrite } from "../../core/writer/command.js";
import type { ContentChange } from "../../core/writer/content-change.js";
import { selectInChunks, tuplesIn, upsertAll } from "../../database/bulk.js";
import type { Db } from "../../database/database.js";
import type { Tables } from "../../database/tables.js";
import { isInConversation, writeFollowChanges } from "./follows.js";
import { findNewFollowers } from "./new-followers.js";
import { NO_REPLIES, summaryAfter } from "./rules.js";

/** A reader who cannot see one of a run's roots must search the whole run, so its length is limited. */
const MAX_RUN_EVENTS = 10_000;
const EVENT_KEY = ["conversation", "root_seq", "seq"] as const;

/** Stores each change's row and summary. Returns the replies that are the first of their thread. */
async function storeEvents(db: Db, changes: ContentChange[]): Promise<Set<ContentChange>> {
  const byThread = [...groupBy(changes, ({ state, after }) => `${state.key} ${after.threadSeq}`).values()];
  const roots = byThread.map(([first]) => [first!.state.key, first!.after.threadSeq!] as const);
  const summaries = await Summaries.load(db, roots);

  const firstReplies = new Set<ContentChange>();
  const threads: Tables["threads"][] = [];
  // An erasure changes several replies by one event, whose row must have the last of those summaries.
  const events = new Map<string, Tables["thread_events"]>();
  for (const [i, [conversation, root_seq]] of roots.entries()) {
    const stored = summaries.get(conversation, root_seq) ?? NO_REPLIES;
    let summary = stored;
    for (const change of byThread[i]!) {
      const { kind, after, cause } = change;
      if (kind === "added" && summary === NO_REPLIES) firstReplies.add(change);
      summary = summaryAfter(summary, change);
      const counts = kind === "added" && !after.recalled ? 1 : 0;
      const row = { conversation, root_seq, seq: cause.seq, sender: cause.senderId };
      events.set(`${i} ${cause.seq}`, { ...row, counts, summary: encode(ThreadSummary, summary) });
    }
    const { lastReplySeq: newest_seq, lastReplyAt: newest_at } = summary;
    // A thread whose root has expired has no last reply, and needs no row any more.
    if (summary !== stored && newest_seq)
      threads.push({ conversation, root_seq, newest_seq, newest_at, summary: encode(ThreadSummary, summary) });
  }
  await upsertAll(db, "threads", ["conversation", "root_seq"], threads);
  await upsertAll(db, "thread_events", [...EVENT_KEY], [...events.values()]);
  return firstReplies;
}

async function uncountRemoved(db: Db, changes: ContentChange[]): Promise<void> {
  const removed = changes.filter(({ kind }) => kind === "removed");
  await selectInChunks(
    removed.map(({ state, after, seq }) => [state.key, after.threadSeq, seq]),
    (chunk) =>
      db
        .updateTable("thread_events")
        .set({ counts: 0 })
        .where(tuplesIn([...EVENT_KEY], chunk)),
  );
}

async function extendRuns(db: Db, changes: ContentChange[]): Promise<void> {
  // An erasure concerns the whole conversation, so its event stays in the timeline.
  const hidden = changes.filter(({ after, cause }) => isOnlyInThread(after) && !cause.erased);
  const byConversation = groupBy(hidden, ({ state }) => state.key);
  const adjoining = await selectInChunks(
    [...byConversation].map(([key, [first]]) => [key, first!.cause.seq - 1]),
    (chunk) =>
      db
        .selectFrom("thread_runs")
        .selectAll()
        .where(tuplesIn(["conversation", "to_seq"], chunk)),
  );
  const lastRuns = new Map(adjoining.map((run) => [run.conversation, run]));

  const runs = new Set<Tables["thread_runs"]>();
  for (const { state, after, cause } of hidden) {
    const { seq } = cause;
    let run = lastRuns.get(state.key);
    if (run?.to_seq !== seq - 1 || seq - run.from_seq >= MAX_RUN_EVENTS) {
      run = { conversation: state.key, from_seq: seq, to_seq: seq, min_root_seq: Infinity };
      lastRuns.set(state.key, run);
    }
    run.to_seq = seq;
    run.min_root_seq = Math.min(run.min_root_seq, after.threadSeq!);
    runs.add(run);
  }
  await upsertAll(db, "thread_runs", ["conversation", "from_seq"], [...runs]);
}

/** The commit has locked the conversations' rows, so nobody else changes what this reads. */
const indexWrite = bulkWrite<ContentChange[]>(async (transaction, items) => {
  const { db } = transaction;
  const changes = items.flat();
  const firstReplies = await storeEvents(db, changes);
  await uncountRemoved(db, changes);
  await extendRuns(db, changes);
  await writeFollowChanges(transaction, await findNewFollowers(db, changes, firstReplies));
});

export const replyWrites = (change: ContentChange) => (change.after.threadSeq ? [indexWrite([change])] : undefined);

const readAllWrite = bulkWrite<{ state: ConversationState; userId: string; seq: number }>(async ({ db }, marks) => {
  for (const { state, userId, seq } of marks) {
    await db
      .updateTable("thread_follows")
      .set({ read_seq: seq })
      .where(isInConversation(state.key))
      .where("user", "=", qualify(state.ref.app, userId))
      .where("read_seq", "<", seq)
      .execute();
  }
});

/** Moves a user's marks in all of a conversation's threads, for an import. */
export function readAllThreads(state: ConversationState, userId: string, seq: number): ExtraWrite[] {
  // Writes run in the order in which each kind first appears. The empty one puts all of the commit's replies first.
  return state.lastReplySeq ? [indexWrite([]), readAllWrite({ state, userId, seq })] : [];
}

export async function pruneThreads(db: Db, conversation: number, throughSeq: number): Promise<void> {
  const ends = [
    ["threads", "root_seq"],
    ["thread_follows", "root_seq"],
    ["thread_events", "seq"],
    ["thread_runs", "to_seq"],
  ] as const;
  for (const [table, column] of ends)
    await db.deleteFrom(table).where("conversation", "=", conversation).where(column, "<=", throughSeq).execute();
}
