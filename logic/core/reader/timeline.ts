// Finds a conversation's timeline in its log, by stepping over the runs of events that are only in threads.
import type { Db } from "../../database/database.js";
import { usingIndex } from "../../database/hints.js";
import type { Tables } from "../../database/tables.js";

/** The events from `fromSeq` to `toSeq`. */
export interface Span {
  fromSeq: number;
  toSeq: number;
}

export type Direction = 1 | -1;
type Run = Omit<Tables["thread_runs"], "conversation">;

const MIN_RUNS_PER_QUERY = 128;

/** The first runs that overlap a span, from its start or from its end. */
function loadRuns(db: Db, key: number, { fromSeq, toSeq }: Span, direction: Direction, limit: number): Promise<Run[]> {
  const runs = db
    .selectFrom(usingIndex("thread_runs", direction === 1 ? "by_end" : "primary"))
    .select(["from_seq", "to_seq", "min_root_seq"])
    .where("conversation", "=", key)
    .limit(limit);
  const query =
    direction === 1
      ? runs.where("to_seq", ">=", fromSeq).orderBy("to_seq")
      : runs.where("from_seq", "<=", toSeq).orderBy("from_seq", "desc");
  return query.execute().then((found) => found.filter((run) => run.from_seq <= toSeq && run.to_seq >= fromSeq));
}

export const lengthOf = ({ fromSeq, toSeq }: Span) => Math.max(0, toSeq - fromSeq + 1);

/** A stretch of a log: its timeline's spans, and the runs between them, each in the order in which they were passed. */
export interface Stretch {
  timeline: Span[];
  runs: (Span & { minRootSeq: number })[];
}

/** Goes through `within` from its start or its end, until it has passed `count` events of the timeline. */
export async function walkTimeline(
  db: Db,
  key: number,
  within: Span,
  direction: Direction,
  count: number,
): Promise<Stretch> {
  const stretch: Stretch = { timeline: [], runs: [] };
  const rest = { ...within };
  let wanted = count;
  /** Takes events off the near end of what is left. */
  const take = (length: number): Span => {
    const fromSeq = direction === 1 ? rest.fromSeq : rest.toSeq - length + 1;
    if (direction === 1) rest.fromSeq += length;
    else rest.toSeq -= length;
    return { fromSeq, toSeq: fromSeq + length - 1 };
  };
  const takeTimeline = (length: number) => {
    const taken = Math.min(length, wanted);
    if (taken > 0) stretch.timeline.push(take(taken));
    wanted -= taken;
  };

  while (wanted > 0 && lengthOf(rest) > 0) {
    const limit = Math.max(wanted + 1, MIN_RUNS_PER_QUERY);
    const runs = await loadRuns(db, key, rest, direction, limit);
    for (const { from_seq, to_seq, min_root_seq } of runs) {
      const run = { fromSeq: Math.max(from_seq, rest.fromSeq), toSeq: Math.min(to_seq, rest.toSeq) };
      takeTimeline(direction === 1 ? run.fromSeq - rest.fromSeq : rest.toSeq - run.toSeq);
      if (wanted === 0) break;
      stretch.runs.push({ ...take(lengthOf(run)), minRootSeq: min_root_seq });
    }
    if (runs.length < limit) takeTimeline(lengthOf(rest));
  }
  return stretch;
}

/** Sorts spans, and joins those that are at most `maxGap` apart, since reading a few more rows is cheaper than a seek. */
export function joinSpans(spans: Span[], maxGap: number): Span[] {
  const joined: Span[] = [];
  for (const { fromSeq, toSeq } of spans.toSorted((a, b) => a.fromSeq - b.fromSeq)) {
    const last = joined.at(-1);
    if (last && fromSeq - last.toSeq - 1 <= maxGap) last.toSeq = toSeq;
    else joined.push({ fromSeq, toSeq });
  }
  return joined;
}
