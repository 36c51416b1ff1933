// Ends a closed conversation's memberships: a small one's in the commit that closes it, a large one's by stored jobs.
import { sql } from "kysely";
import { parseConversationRef, unqualify, type ConversationRef, type Qualified } from "../../../common/ids.js";
import { MEMBERS_PER_STEP } from "../../api/costs.js";
import { Caller } from "../../auth/caller.js";
import { loadStates } from "../../core/store/conversations.js";
import { bulkWrite } from "../../core/writer/command.js";
import type { Db } from "../../database/database.js";
import { defer } from "../../database/pipeline.js";
import { addJob, type JobKind } from "../jobs/stored-jobs.js";
import { deleteUses } from "../quotas/uses.js";
import type { Deps } from "./deps.js";
import { purgeListPage } from "./list-entries.js";

/** Rows of `members`. Each is on other pages of the indexes by user, and still so many are ended in a few milliseconds. */
const MEMBERS_PER_COMMIT = 250;

interface Closing {
  ref: ConversationRef;
  key: number;
  /** The `closed` event. */
  seq: number;
}

/** The users after `after`, and up to `through` if it is given. */
export interface UserRange {
  after: Qualified;
  through?: Qualified;
}

export const START = "" as Qualified;

export const closingJobOf = ({ app, id }: ConversationRef) => ({ kind: "close", app, subject: id }) as const;

/** The next `size` rows of a conversation's members. The last range has no `through`. */
export async function nextRange(db: Db, key: number, after: Qualified, size: number): Promise<UserRange> {
  const last = await db
    .selectFrom("members")
    .select("user")
    .where("conversation", "=", key)
    .where("user", ">", after)
    .orderBy("user")
    .limit(1)
    .offset(size - 1)
    .executeTakeFirst();
  return { after, through: last?.user };
}

/** With `isReused`, a node of release 0.1.0 has begun a new conversation under the id, whose rows must stay. */
async function endRange(db: Db, { ref, key, seq }: Closing, { after, through }: UserRange, isReused = false) {
  let members = db.updateTable("members").where("conversation", "=", key).where("user", ">", after);
  let uses = deleteUses(db, ref).where("member_id", ">=", unqualify(after));
  if (through) {
    members = members.where("user", "<=", through);
    uses = uses.where("member_id", "<=", unqualify(through));
  }
  const ended = members
    .where("state", "=", "member")
    .where("joined_seq", "<", seq)
    .set({ to_seq: seq, changed_seq: seq, state: "none", role: "member", silenced_until: 0, indexed_in: 0 });
  const others = members
    .where(sql<boolean>`(state <> 'none' or silenced_until > 0)`)
    .set({ state: "none", silenced_until: 0 });
  for (const statement of isReused ? [ended, uses] : [ended, others, uses]) await defer(db, statement.compile());
}

export const endMemberships = bulkWrite<Closing>(async ({ db }, closings) => {
  for (const closing of closings) {
    const { ref, key, seq } = closing;
    const range = await nextRange(db, key, START, MEMBERS_PER_COMMIT + 1);
    if (!range.through) {
      await endRange(db, closing, range);
      continue;
    }
    await addJob(db, closingJobOf(ref), { seq, after: START });
    // The jobs tidy the lists too, so the conversation needs nothing else.
    await db.updateTable("conversations").set({ due_at: null }).where("conversation", "=", key).execute();
  }
});

export const closingJob = ({ database, transact }: Deps): JobKind<{ seq: number; after: Qualified }> => ({
  atOnce: 1,
  async run({ app, subject, position: { seq, after } }) {
    const ref = parseConversationRef(app.name, subject);
    const { key, meta } = (await loadStates(database.reads, [ref]))[0]!;
    const range = await nextRange(database.reads, key, after, MEMBERS_PER_COMMIT);
    await transact(async ({ db }) => {
      await endRange(db, { ref, key, seq }, range, !meta.closed);
      if (!range.through) await addJob(db, { ...closingJobOf(ref), kind: "unlist" }, { after: START });
    });
    return { next: range.through && { seq, after: range.through }, done: MEMBERS_PER_COMMIT };
  },
});

export const unlistingJob = (deps: Deps): JobKind<{ after: Qualified }> => ({
  atOnce: 1,
  async run({ app, subject, position: { after } }) {
    const ref = parseConversationRef(app.name, subject);
    const { key } = (await loadStates(deps.database.reads, [ref]))[0]!;
    const range = await nextRange(deps.database.reads, key, after, MEMBERS_PER_STEP);
    const purged = await purgeListPage(deps, ref, Caller.system(app), range);
    return { next: range.through && { after: range.through }, done: purged.length };
  },
});
