// What the rules of notifications need to know of threads.
import { chunks, groupBy } from "../../../common/collections.js";
import type { Qualified } from "../../../common/ids.js";
import type { ConversationState } from "../../core/model/state.js";
import type { View } from "../../core/reader/conversation-reader.js";
import type { Span } from "../../core/reader/timeline.js";
import { selectInChunks } from "../../database/bulk.js";
import type { Db } from "../../database/database.js";
import { usingIndex } from "../../database/hints.js";
import { isCurrent, type FollowRow } from "./follows.js";

/** With a full list of users, a query then looks up at most 20,000 keys. */
const ROOTS_PER_QUERY = 20;

interface Wanted {
  state: ConversationState;
  span: Span;
  users: Qualified[];
}

async function findFollows(db: Db, { state, span, users }: Wanted): Promise<Map<Qualified, FollowRow[]>> {
  const roots = await db
    .selectFrom(usingIndex("thread_events", "by_seq"))
    .select("root_seq")
    .where("conversation", "=", state.key)
    .where("seq", ">=", span.fromSeq)
    .where("seq", "<=", span.toSeq)
    .execute();
  const rows: FollowRow[] = [];
  for (const rootSeqs of chunks([...new Set(roots.map(({ root_seq }) => root_seq))], ROOTS_PER_QUERY)) {
    const follows = db
      .selectFrom(usingIndex("thread_follows", "primary"))
      .selectAll()
      .where("conversation", "=", state.key)
      .where("root_seq", "in", rootSeqs);
    rows.push(...(await selectInChunks(users, (some) => follows.where("user", "in", some))));
  }
  return groupBy(rows, ({ user }) => user);
}

/** For each of `wanted` that may have replies: its users' follows of the threads that those are in. */
export async function findFollowsIn(db: Db, wanted: Wanted[]) {
  const found: (Map<Qualified, FollowRow[]> | undefined)[] = [];
  for (const each of wanted)
    found.push(each.state.lastReplySeq >= each.span.fromSeq ? await findFollows(db, each) : undefined);
  return found;
}

export const threadsOf = (view: View, follows: FollowRow[] = []) => ({
  minSeq: view.minSeq,
  joinedSeq: view.row!.joined_seq,
  readSeqs: new Map(follows.filter((row) => isCurrent(view, row)).map((row) => [row.root_seq, row.read_seq])),
});
