// Writes a batch in one transaction. Each conversation's row is written first, and only if its head is still the one
// that the decisions saw. So two nodes can never give out the same `seq`.
import type { Insertable } from "kysely";
import { groupBy } from "../../../common/collections.js";
import { qualify } from "../../../common/ids.js";
import { insertAll, upsertAll } from "../../database/bulk.js";
import type { Db } from "../../database/database.js";
import { defer, rawStatement, type Statement } from "../../database/pipeline.js";
import type { Tables } from "../../database/tables.js";
import type { Transaction } from "../outbox/transaction.js";
import { rowOf, type EventRow } from "../store/events.js";
import type { ExtraWrite } from "./command.js";
import { concernsPair, storePairs } from "./pair-versions.js";
import type { PendingCommit } from "./pending-commit.js";

/** Up to this many conversations, a statement's numbers are parameters, so that SQLite prepares its text only once. */
const MAX_PARAMETERIZED_COMMITS = 4;

function parameterized(text: string): Statement {
  const numbers: number[] = [];
  const sql = text.replace(/\d+/g, (digits) => {
    numbers.push(Number(digits));
    return "?";
  });
  return rawStatement(sql, numbers);
}

// The next two build their SQL from numbers alone. Many parameters would cost several times as much as the statement.
const keysOf = (commits: PendingCommit[]) => commits.map(({ state }) => state.key).join();

async function updateIfHeadUnchanged(db: Db, commits: PendingCommit[], assignments: string): Promise<void> {
  if (commits.length === 0) return;
  const heads = commits.map(({ state, startHead }) => `(${state.key},${startHead})`).join();
  // A cached state may not know yet that its chat is indexed, and its commit would then leave the entries as they are.
  const indexed = keysOf(commits.filter(({ state }) => state.isIndexed));
  const isIndexingKnown = indexed ? `(is_indexed = 0 or conversation + 0 in (${indexed}))` : "is_indexed = 0";
  const text = `update conversations set ${assignments} where conversation in (${keysOf(commits)}) and (conversation + 0, head) in (${heads}) and ${isIndexingKnown}`;
  const statement = commits.length <= MAX_PARAMETERIZED_COMMITS ? parameterized(text) : rawStatement(text, []);
  await defer(db, { ...statement, expectedRows: commits.length });
}

/**
 * The usual case, in one statement whose cost grows no faster than the batch. It repeats in SQL what a message does to
 * the state, and test/database/stored-state.test.ts holds the two together.
 */
function advanceHeads(db: Db, commits: PendingCommit[], now: number): Promise<void> {
  const cases = [...groupBy(commits, ({ rows }) => rows.length)]
    .filter(([added]) => added > 1)
    .map(([added, some]) => `when conversation in (${keysOf(some)}) then ${added}`);
  const head = `head + ${cases.length > 0 ? `case ${cases.join(" ")} else 1 end` : "1"}`;
  // `head` comes last, because MySQL's assignments see the ones before them.
  return updateIfHeadUnchanged(
    db,
    commits,
    `active_at = ${now}, changed_at = ${now}, last_message_seq = ${head}, head = ${head}`,
  );
}

async function storeConversations(db: Db, commits: PendingCommit[]): Promise<void> {
  const now = Math.min(...commits.map((pending) => pending.now));
  const fresh: PendingCommit[] = [];
  const usual: PendingCommit[] = [];
  const other: PendingCommit[] = [];
  for (const pending of commits) {
    const isUsual = pending.rows.length > 0 && pending.hasOnlyMessages && pending.now === now;
    if (pending.startHead === 0) fresh.push(pending);
    else if (isUsual) usual.push(pending);
    else other.push(pending);
  }
  const rowsOf = (some: PendingCommit[]) =>
    some.filter(({ rows }) => rows.length > 0).map(({ state }) => state.toRow());
  await advanceHeads(db, usual, now);
  await updateIfHeadUnchanged(db, other, "head = head");
  await upsertAll(db, "conversations", ["conversation"], rowsOf(other));
  await insertAll(db, "conversations", rowsOf(fresh));
}

/** A private chat's members come with its first event, and never change. */
function storeFixedMembers(db: Db, commits: PendingCommit[]): Promise<void> {
  const members: Insertable<Tables["members"]>[] = [];
  for (const { state, startHead, rows } of commits) {
    if (startHead > 0 || !rows[0]) continue;
    for (const userId of state.ref.users) {
      const user = qualify(state.ref.app, userId);
      members.push({ conversation: state.key, user, state: "member", from_seq: 1, joined_at: rows[0].sent_at });
    }
  }
  return insertAll(db, "members", members);
}

/** Any commit outdates an indexed chat's inbox entries. An id that is used again outdates its former members' too. */
async function outdateInboxes(db: Db, commits: PendingCommit[]): Promise<void> {
  const keys = keysOf(
    commits.filter(({ state, startHead }) => startHead > 0 && (state.isIndexed || state.floorSeq >= startHead)),
  );
  if (keys)
    await defer(
      db,
      rawStatement(`update members set indexed_in = 0 where conversation in (${keys}) and indexed_in > 0`, []),
    );
}

/** A decision with a check saw what was stored before this batch, so its writes come before the batch's others. */
async function runExtraWrites(transaction: Transaction, commits: PendingCommit[]): Promise<void> {
  const checked: ExtraWrite[] = [];
  const others: ExtraWrite[] = [];
  for (const { writes } of commits) {
    if (!writes) continue;
    const list = writes.some(({ isCheck }) => isCheck) ? checked : others;
    for (const write of writes) list.push(write);
  }
  const inOrder = [
    ...checked.filter(({ isCheck }) => isCheck),
    ...checked.filter(({ isCheck }) => !isCheck),
    ...others,
  ];
  for (const [run, writes] of groupBy(inOrder, ({ run }) => run))
    await run(
      transaction,
      writes.map(({ item }) => item as never),
    );
}

export async function persist(transaction: Transaction, commits: PendingCommit[]): Promise<void> {
  const { db } = transaction;
  commits.sort((a, b) => a.state.key - b.state.key);
  const rows: EventRow[] = [];
  const rewrites: EventRow[] = [];
  const members = [];
  for (const pending of commits) {
    const { key: conversation, ref } = pending.state;
    for (const row of pending.rows) rows.push(row);
    for (const delivery of pending.deliveries) transaction.deliver(delivery);
    pending.rewritten?.forEach((event) => rewrites.push(rowOf(conversation, event)));
    for (const [userId, member] of pending.changedMembers ?? [])
      members.push({ conversation, user: qualify(ref.app, userId), ...member, indexed_in: 0 });
  }

  await storeConversations(db, commits);
  if (commits.some(concernsPair)) await storePairs(db, commits);
  await insertAll(db, "events", rows);
  await upsertAll(db, "events", ["conversation", "seq"], rewrites);
  await storeFixedMembers(db, commits);
  await upsertAll(db, "members", ["conversation", "user"], members);
  await outdateInboxes(db, commits);
  await runExtraWrites(transaction, commits);
}
