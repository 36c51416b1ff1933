// The two parts of a log that `pull` can ask for: one thread, and the timeline.
import { Refusal } from "../../../common/errors.js";
import type { Page, PullRequest } from "../../../proto/gen/tidings/v1/messages.js";
import type { Caller } from "../../auth/caller.js";
import type { View } from "../../core/reader/conversation-reader.js";
import type { PageRequest } from "../../core/reader/history.js";
import { joinSpans, lengthOf, walkTimeline, type Direction, type Span } from "../../core/reader/timeline.js";
import { chargeForScan } from "../../core/store/scan-cost.js";
import { requireNotReply } from "../../core/writer/find-message.js";
import type { Db } from "../../database/database.js";
import { usingIndex } from "../../database/hints.js";
import type { Deps } from "./deps.js";
import { requireHasThreads } from "./rules.js";

/** Reading this many entries of an index costs about as much as a query. */
const MAX_SEARCHED_GAP = 1000;

/** Finds the first `count` events of a part of the log, from the start or the end of `within`. */
type FindSeqs = (within: Span, direction: Direction, count: number) => Promise<number[]>;

async function pageOf({ history }: Deps, view: View, request: PageRequest, find: FindSeqs): Promise<Page> {
  const { afterSeq, beforeSeq, limit } = request;
  const fromSeq = Math.max(view.minSeq, (afterSeq ?? 0) + 1);
  const toSeq = Math.min(view.maxSeq, (beforeSeq ?? Infinity) - 1);
  if (toSeq < fromSeq) return history.page(view, request);

  const direction = afterSeq === undefined ? -1 : 1;
  const seqs = await find({ fromSeq, toSeq }, direction, limit + 1);
  const { items, covered } = await history.readWhileFitting(view, seqs.slice(0, limit));
  const isCompleted = covered === seqs.length;
  const lastSeq = seqs[covered - 1]!;
  if (direction === 1) return { items, minSeq: fromSeq, maxSeq: isCompleted ? toSeq : lastSeq, isCompleted };
  return { items: items.reverse(), minSeq: isCompleted ? fromSeq : lastSeq, maxSeq: toSeq, isCompleted };
}

const eventsIn = (db: Db, index: string, key: number, { fromSeq, toSeq }: Span, direction: Direction) =>
  db
    .selectFrom(usingIndex("thread_events", index))
    .select("seq")
    .where("conversation", "=", key)
    .where("seq", ">=", fromSeq)
    .where("seq", "<=", toSeq)
    .orderBy("seq", direction === 1 ? "asc" : "desc");

/** A thread's replies, and the events that changed them. */
async function threadPage(deps: Deps, view: View, rootSeq: number, request: PageRequest): Promise<Page> {
  requireHasThreads(view.state.ref);
  const root = await deps.history.event(view, rootSeq);
  // A former member gets no body for a root that was edited after they left, and may still read its replies.
  if (!root || (!root.message && !view.leftSeq)) throw new Refusal("MESSAGE_NOT_FOUND");
  if (root.message) requireNotReply(root.message);
  return pageOf(deps, view, request, async (within, direction, count) => {
    const rows = await eventsIn(deps.database.reads, "primary", view.state.key, within, direction)
      .where("root_seq", "=", rootSeq)
      .limit(count)
      .execute();
    return rows.map(({ seq }) => seq);
  });
}

/** The first `count` events in these runs that belong to a root which the reader cannot see. */
async function findRootless(db: Db, view: View, runs: Span[], direction: Direction, count: number, payer: Caller) {
  const spans = joinSpans(runs, MAX_SEARCHED_GAP);
  const seqs: number[] = [];
  for (const span of direction === 1 ? spans : spans.reverse()) {
    const rows = await eventsIn(db, "by_seq", view.state.key, span, direction)
      .distinct()
      // `+ 0` keeps SQLite to the index that is in the order of `seq`.
      .where((row) => row(row("root_seq", "+", 0), "<", view.minSeq))
      .limit(count - seqs.length)
      .execute();
    seqs.push(...rows.map(({ seq }) => seq));
    const isEnough = seqs.length === count;
    const nearSeq = direction === 1 ? span.fromSeq : span.toSeq;
    chargeForScan(payer, MAX_SEARCHED_GAP + (isEnough ? Math.abs(seqs.at(-1)! - nearSeq) : lengthOf(span)));
    if (isEnough) break;
  }
  return seqs;
}

const seqsIn = (span: Span) => Array.from({ length: lengthOf(span) }, (_, i) => span.fromSeq + i);

/** Every event but those that are only in a thread. A reply whose root the reader cannot see has no other place. */
function timelinePage(deps: Deps, view: View, request: PageRequest, payer: Caller): Promise<Page> {
  if (view.state.lastReplySeq < view.minSeq) return deps.history.page(view, request);
  const db = deps.database.reads;
  return pageOf(deps, view, request, async (within, direction, count) => {
    const { timeline, runs } = await walkTimeline(db, view.state.key, within, direction, count);
    const withHiddenRoot = runs.filter(({ minRootSeq }) => minRootSeq < view.minSeq);
    const rootless = await findRootless(db, view, withHiddenRoot, direction, count, payer);
    const seqs = new Set([...timeline.flatMap(seqsIn), ...rootless]);
    return [...seqs].sort((a, b) => direction * (a - b)).slice(0, count);
  });
}

export async function pullPart(deps: Deps, request: PullRequest, caller: Caller): Promise<Page> {
  const { afterSeq, beforeSeq, threadSeq, timelineOnly } = request;
  if (threadSeq && timelineOnly) throw new Refusal("INVALID_FIELD", "Give either threadSeq or timelineOnly, not both.");
  const page = { afterSeq, beforeSeq, limit: deps.limits.pageSize(request.limit) };
  const view = await deps.reader.open(caller.conversationIn(request), caller);
  return threadSeq ? threadPage(deps, view, threadSeq, page) : timelinePage(deps, view, page, caller);
}
