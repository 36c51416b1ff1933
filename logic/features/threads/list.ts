// The threads that a user follows, with their unread counts.
import { sql } from "kysely";
import { z } from "zod";
import { encode } from "../../../common/codec/protobuf.js";
import { chunks } from "../../../common/collections.js";
import { Refusal } from "../../../common/errors.js";
import { FollowedThread, type ListThreadsRequest, type ThreadPage } from "../../../proto/gen/tidings/v1/threads.js";
import { PER_SUMMARY } from "../../api/costs.js";
import { fromCursor, toCursor } from "../../api/cursors.js";
import type { Caller } from "../../auth/caller.js";
import type { View } from "../../core/reader/conversation-reader.js";
import { withSummaries } from "../../core/reader/thread-summaries.js";
import { EventsBySeq } from "../../core/store/events.js";
import { chargeForScan } from "../../core/store/scan-cost.js";
import type { Db } from "../../database/database.js";
import { loadViews } from "../conversations/summaries.js";
import { MAX_UNREAD } from "../conversations/unread.js";
import type { Deps } from "./deps.js";
import { followsOf, IS_CURRENT, isCurrent, isInConversation } from "./follows.js";

export const DEFAULT_PAGE_SIZE = 50;
/** Threads are described this many at a time, so that a page that fills up early costs no more. */
const THREADS_AT_ONCE = 25;
/** Only a thread's newest events are counted, since edits and the reader's own replies could go on without end. */
const MAX_COUNTED_EVENTS = 4000;
/** A candidate is a row of each of four tables. */
const ROWS_PER_CANDIDATE = 4;

const ACTIVE_AT = sql<number>`coalesce(newest_at, followed_at)`;
/** The last thread's time, conversation key and root. */
const cursorShape = z.tuple([z.int(), z.int(), z.int()]);

async function findCandidates({ database, reader }: Deps, request: ListThreadsRequest, caller: Caller, limit: number) {
  const { conversationId, threadSeq, unreadOnly } = request;
  if (threadSeq && !conversationId) throw new Refusal("INVALID_FIELD", "threadSeq needs conversationId.");
  const after = fromCursor(request.cursor, cursorShape);
  const view = conversationId ? await reader.open(caller.conversationIn(request), caller) : undefined;
  let query = followsOf(database.reads, caller.user, threadSeq ? "primary" : "by_user")
    .leftJoin("threads", (join) =>
      join
        .onRef("threads.conversation", "=", "thread_follows.conversation")
        .onRef("threads.root_seq", "=", "thread_follows.root_seq"),
    )
    .select(["thread_follows.conversation", "thread_follows.root_seq", "thread_follows.read_seq"])
    .select([ACTIVE_AT.as("listed_at"), sql<number>`count(*) over ()`.as("candidates")])
    .where(IS_CURRENT);
  if (threadSeq)
    query = query
      .where("thread_follows.conversation", "=", view!.state.key)
      .where("thread_follows.root_seq", "=", threadSeq);
  else if (view) query = query.where(isInConversation(view.state.key));
  if (unreadOnly) query = query.whereRef("newest_seq", ">", "thread_follows.read_seq");
  if (after)
    query = query.where(
      sql<boolean>`(${ACTIVE_AT}, thread_follows.conversation, thread_follows.root_seq) < (${sql.join(after)})`,
    );
  const rows = await query
    .orderBy("listed_at", "desc")
    .orderBy("thread_follows.conversation", "desc")
    .orderBy("thread_follows.root_seq", "desc")
    .limit(limit)
    .execute();
  chargeForScan(caller, ROWS_PER_CANDIDATE * (rows[0]?.candidates ?? 0));
  return rows;
}

type Candidate = Awaited<ReturnType<typeof findCandidates>>[number];
type Followed = Candidate & { view: View };

/** One count for each thread, in their order. */
async function countUnreadReplies(db: Db, threads: Followed[], caller: Caller): Promise<number[]> {
  if (threads.length === 0) return [];
  const terms = threads.map(
    ({ conversation, root_seq, read_seq, view }, i) => sql`select ${sql.lit(i)} as place, count(*) as scanned,
        count(case when counts = 1 and sender <> ${caller.userId} then 1 end) as unread
      from (select counts, sender from thread_events
        where conversation = ${conversation} and root_seq = ${root_seq} and seq > ${read_seq} and seq <= ${view.maxSeq}
        order by seq desc limit ${sql.lit(MAX_COUNTED_EVENTS)}) as newest`,
  );
  const query = sql<{ scanned: number; unread: number }>`${sql.join(terms, sql` union all `)} order by place`;
  const { rows } = await query.execute(db);
  for (const { scanned } of rows) chargeForScan(caller, scanned);
  return rows.map(({ unread }) => Math.min(unread, MAX_UNREAD));
}

/** Leaves out a thread that has ended for the caller since it was found. */
async function describe(db: Db, candidates: Candidate[], caller: Caller): Promise<Map<Candidate, FollowedThread>> {
  const keys = candidates.map(({ conversation }) => conversation);
  const views = await loadViews(db, caller, keys);
  const events = await EventsBySeq.load(
    db,
    candidates.map(({ conversation, root_seq }) => [conversation, root_seq]),
  );
  const threads = candidates
    .map((candidate, i) => ({ ...candidate, candidate, view: views[i]! }))
    .filter((thread) => isCurrent(thread.view, thread) && events.get(thread.conversation, thread.root_seq));
  const [roots, unread] = await Promise.all([
    withSummaries(
      db,
      threads.map(({ view, conversation, root_seq }) => [view, events.get(conversation, root_seq)!]),
    ),
    countUnreadReplies(db, threads, caller),
  ]);
  const lastReplies = threads.map(
    ({ conversation }, i) => [conversation, roots[i]!.message?.thread?.lastReplySeq ?? 0] as const,
  );
  await events.loadMissing(db, lastReplies);
  return new Map(
    threads.map(({ candidate, view }, i) => [
      candidate,
      {
        conversationId: view.state.ref.id,
        threadSeq: candidate.root_seq,
        readSeq: candidate.read_seq,
        unread: unread[i]!,
        root: roots[i],
        lastReply: events.get(...lastReplies[i]!),
      },
    ]),
  );
}

export async function listThreads(deps: Deps, request: ListThreadsRequest, caller: Caller): Promise<ThreadPage> {
  const limit = deps.limits.pageSize(request.limit, DEFAULT_PAGE_SIZE);
  const candidates = await findCandidates(deps, request, caller, limit + 1);
  const items: FollowedThread[] = [];
  let seen = 0;
  let bytes = 0;
  const isFull = () => bytes > deps.settings.maxPageBytes;
  for (const some of chunks(candidates.slice(0, limit), THREADS_AT_ONCE)) {
    if (isFull()) break;
    const described = await describe(deps.database.reads, some, caller);
    for (const candidate of some) {
      if (isFull()) break;
      seen++;
      const thread = described.get(candidate);
      if (thread && (thread.unread > 0 || !request.unreadOnly)) {
        items.push(thread);
        bytes += encode(FollowedThread, thread).length;
      } else {
        caller.extraCost += PER_SUMMARY;
      }
    }
  }
  const last = seen < candidates.length ? candidates[seen - 1] : undefined;
  return { items, nextCursor: last ? toCursor([last.listed_at, last.conversation, last.root_seq]) : "" };
}
