// Writes a batch of drafts in one transaction. The conversation's row is the referee: it is written first, and only if
// its head is still the one that the draft began with.
import { CompiledQuery, type Insertable } from "kysely";
import { addTo, groupBy } from "../../common/collections.js";
import { qualify } from "../../common/ids.js";
import { insertAll, upsertAll } from "../database/bulk.js";
import type { Db } from "../database/database.js";
import { defer } from "../database/pipeline.js";
import type { Tables } from "../database/tables.js";
import type { Transaction } from "../deliveries/transaction.js";
import type { ExtraWrite } from "./change.js";
import type { Draft } from "./draft.js";
import { rowOf, type EventRow } from "./event-rows.js";

// The next two build their SQL from numbers alone. As parameters, they cost several times as much as the statement.
const keysOf = (drafts: Draft[]) => drafts.map(({ state }) => state.key).join();

async function updateIfUnmoved(db: Db, drafts: Draft[], assignments: string): Promise<void> {
  if (drafts.length === 0) return;
  const heads = drafts.map(({ state, startHead }) => `(${state.key},${startHead})`).join();
  const statement = `update conversations set ${assignments} where conversation in (${keysOf(drafts)}) and (conversation + 0, head) in (${heads})`;
  await defer(db, { ...CompiledQuery.raw(statement), expectedRows: drafts.length });
}

/** The usual case, in one statement whose cost grows no faster than the batch. */
function advanceHeads(db: Db, drafts: Draft[], now: number): Promise<void> {
  const cases = [...groupBy(drafts, ({ rows }) => rows.length)]
    .filter(([added]) => added > 1)
    .map(([added, some]) => `when conversation in (${keysOf(some)}) then ${added}`);
  const head = `head + ${cases.length > 0 ? `case ${cases.join(" ")} else 1 end` : "1"}`;
  // `head` comes last, because MySQL's assignments see the ones before them.
  return updateIfUnmoved(
    db,
    drafts,
    `active_at = ${now}, changed_at = ${now}, last_message_seq = ${head}, head = ${head}`,
  );
}

async function storeConversations(db: Db, drafts: Draft[]): Promise<void> {
  const now = Math.min(...drafts.map((draft) => draft.now));
  const {
    fresh = [],
    usual = [],
    other = [],
  } = Object.fromEntries(
    groupBy(drafts, (draft) =>
      draft.startHead === 0
        ? "fresh"
        : draft.rows.length > 0 && draft.hasOnlyMessages && draft.now === now
          ? "usual"
          : "other",
    ),
  );
  const rowsOf = (some: Draft[]) => some.filter(({ rows }) => rows.length > 0).map(({ state }) => state.toRow());
  await advanceHeads(db, usual, now);
  await updateIfUnmoved(db, other, "head = head");
  await upsertAll(db, "conversations", ["conversation"], rowsOf(other));
  await insertAll(db, "conversations", rowsOf(fresh));
}

/** A private chat's members come with its first event, and never change. */
function storeFixedMembers(db: Db, drafts: Draft[]): Promise<void> {
  const members: Insertable<Tables["members"]>[] = [];
  for (const { state, startHead, rows } of drafts) {
    if (startHead > 0 || !rows[0]) continue;
    for (const userId of state.address.users) {
      const user = qualify(state.address.app, userId);
      members.push({ conversation: state.key, user, state: "member", from_seq: 1, joined_at: rows[0].sent_at });
    }
  }
  return insertAll(db, "members", members);
}

export async function store(transaction: Transaction, drafts: Draft[]): Promise<void> {
  const { db } = transaction;
  drafts.sort((a, b) => a.state.key - b.state.key);
  const rows: EventRow[] = [];
  const rewrites: EventRow[] = [];
  const members = [];
  const writes = new Map<ExtraWrite["run"], never[]>();
  for (const draft of drafts) {
    const { key: conversation, address } = draft.state;
    for (const row of draft.rows) rows.push(row);
    for (const delivery of draft.deliveries) transaction.deliver(delivery);
    draft.rewritten?.forEach((event) => rewrites.push(rowOf(conversation, event)));
    for (const [userId, member] of draft.changedMembers ?? [])
      members.push({ conversation, user: qualify(address.app, userId), ...member });
    for (const { run, item } of draft.writes ?? []) addTo(writes, run, item as never);
  }

  await storeConversations(db, drafts);
  await insertAll(db, "events", rows);
  await upsertAll(db, "events", ["conversation", "seq"], rewrites);
  await storeFixedMembers(db, drafts);
  await upsertAll(db, "members", ["conversation", "user"], members);
  for (const [run, items] of writes) await run(transaction, items);
}
