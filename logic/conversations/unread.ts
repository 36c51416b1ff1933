// Unread counts are derived from the log when asked for. Nothing counts them up, so nothing can drift.
import { sql } from "kysely";
import { chunks } from "../../common/collections.js";
import type { Db } from "../database/database.js";
import type { View } from "../history/views.js";
import { POLICIES } from "../log/kinds.js";
import { EVERY_MEMBER } from "../messages/mentions.js";

export const MAX_UNREAD = 999;
/** SQLite joins at most 500 selects. */
const SELECTS_PER_QUERY = 100;

/** The read mark, or the point before which nothing counts: what was said before joining, or has been cleared. */
export const readSeqOf = ({ row }: View) => (row ? Math.max(row.read_seq, row.joined_seq - 1, row.cleared_seq) : 0);

const firstUnreadSeq = (view: View) => Math.max(readSeqOf(view) + 1, view.minSeq);

const mayHaveUnread = (view: View) =>
  view.row?.state === "member" &&
  POLICIES[view.state.address.kind].tracksAbsence &&
  view.state.lastMessageSeq >= firstUnreadSeq(view);

/** For each view, by its conversation's key, how many rows of `table` after its read mark match, up to `cap`. */
async function countAfterMarks(
  db: Db,
  views: View[],
  table: string,
  cap: number,
  matches: (readerId: string) => unknown,
) {
  const counts = new Map<number, number>();
  for (const some of chunks(views.filter(mayHaveUnread), SELECTS_PER_QUERY)) {
    const selects = some.map((view) => {
      const { key, lastMessageSeq } = view.state;
      const range = sql.raw(`conversation = ${key} and seq between ${firstUnreadSeq(view)} and ${lastMessageSeq}`);
      const capped = sql`select 1 from ${sql.raw(table)} where ${range} and sender <> ${view.readerId} and ${matches(view.readerId)} limit ${sql.lit(cap)}`;
      return sql`select ${sql.lit(key)} as conversation, count(*) as found from (${capped}) as capped`;
    });
    const { rows } = await sql<{ conversation: number; found: number }>`${sql.join(selects, sql` union all `)}`.execute(
      db,
    );
    for (const { conversation, found } of rows) counts.set(conversation, found);
  }
  return counts;
}

export const countUnread = (db: Db, views: View[]) =>
  countAfterMarks(db, views, "events", MAX_UNREAD, () => sql`counts = 1`);

export const findMentions = (db: Db, views: View[]) =>
  countAfterMarks(db, views, "mentions", 1, (readerId) => sql`user_id in (${readerId}, ${EVERY_MEMBER})`);
