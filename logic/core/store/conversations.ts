// Reads state in bulk. Load a conversation before its members or events, so that those are at least as new as its head.
import { conversationRefOf, mainChatOf, qualify, type ConversationRef, type Qualified } from "../../../common/ids.js";
import { selectInChunks, tuplesIn } from "../../database/bulk.js";
import type { Db } from "../../database/database.js";
import type { MemberPrefs, Membership } from "../../database/tables.js";
import { borrowsPairRules, ConversationState, NO_META, NON_MEMBER, type PairRules } from "../model/state.js";
import { endedAt } from "../model/transition.js";

export type MemberRow = { conversation: number; user: Qualified } & Membership & MemberPrefs;

async function readRows(db: Db, ids: Qualified[]) {
  const rows = await selectInChunks([...new Set(ids)], (chunk) =>
    db.selectFrom("conversations").selectAll().where("id", "in", chunk),
  );
  return new Map(rows.map((row) => [row.id, row]));
}

/** Like `loadStates`, without the rules that a chat with `about` takes from its main chat. */
export async function loadOwnStates(db: Db, refs: readonly ConversationRef[]): Promise<ConversationState[]> {
  const ids = refs.map(({ qualified }) => qualified);
  const byId = await readRows(db, ids);
  return refs.map((ref) => new ConversationState(ref, byId.get(ref.qualified)));
}

/** One state for each conversation, in their order. An id that was never used has head 0. */
export async function loadStates(db: Db, refs: readonly ConversationRef[]): Promise<ConversationState[]> {
  const states = await loadOwnStates(db, refs);
  await loadPairRules(db, states);
  return states;
}

/** By the id of each main chat. */
export async function readPairRules(db: Db, mainIds: Qualified[]): Promise<Map<Qualified, PairRules>> {
  const byId = await readRows(db, mainIds);
  const rulesOf = (id: Qualified) =>
    byId.get(id)?.details ? new ConversationState(conversationRefOf(id), byId.get(id)).meta : NO_META;
  return new Map(mainIds.map((id) => [id, rulesOf(id)]));
}

export async function loadPairRules(db: Db, states: ConversationState[]): Promise<void> {
  const borrowers = states.filter(({ ref }) => borrowsPairRules(ref));
  const mainIds = borrowers.map(({ ref }) => mainChatOf(ref));
  const rules = await readPairRules(db, mainIds);
  for (const state of borrowers) state.borrowedRules = rules.get(mainChatOf(state.ref));
}

/** One row, or none, for each pair of a conversation and a user, in their order. */
export async function loadMemberRows(
  db: Db,
  wanted: readonly (readonly [ConversationState, userId: string])[],
): Promise<(MemberRow | undefined)[]> {
  const pairs = wanted.map(([{ key, ref }, userId]) => [key, qualify(ref.app, userId)] as const);
  const stored = pairs.filter((_pair, i) => wanted[i]![0].head > 0);
  const rows = await selectInChunks(stored, (chunk) =>
    db
      .selectFrom("members")
      .selectAll()
      .where(tuplesIn(["conversation", "user"], chunk)),
  );
  const byPair = new Map(rows.map((row) => [`${row.conversation} ${row.user}`, row]));
  return pairs.map(([key, user], i) => {
    const row = byPair.get(`${key} ${user}`);
    const { meta, membersSeq } = wanted[i]![0];
    // A large group's rows are ended after its closing, by a job that may not have reached this one.
    return row && meta.closed && row.joined_seq < membersSeq ? endedAt(row, membersSeq) : row;
  });
}

export function membershipOf(row: MemberRow | undefined): Membership {
  if (!row) return NON_MEMBER;
  return {
    state: row.state,
    role: row.role,
    from_seq: row.from_seq,
    to_seq: row.to_seq,
    joined_seq: row.joined_seq,
    joined_at: row.joined_at,
    history_unread: row.history_unread,
    changed_seq: row.changed_seq,
    silenced_until: row.silenced_until,
    banned_until: row.banned_until,
    left_seq: row.left_seq,
    last_sent_at: row.last_sent_at,
    asked_until: row.asked_until,
    earlier_ranges: row.earlier_ranges,
  };
}

/** The rows of one kind of an app's conversations, in the order of their ids. */
export const conversationsOfKind = (db: Db, app: string, kind: string, afterId = "") =>
  db
    .selectFrom("conversations")
    .where("id", ">", qualify(app, afterId > `${kind}:` ? afterId : `${kind}:`))
    // `;` is the character after `:`, so this ends the ids that have the prefix.
    .where("id", "<", qualify(app, `${kind};`))
    .orderBy("id");

/** Locks those of the conversations that nobody is writing, and returns their keys. It waits for no lock. */
export async function lockIdle(db: Db, keys: number[]): Promise<number[]> {
  const rows = await db
    .selectFrom("conversations")
    .select("conversation")
    .where("conversation", "in", keys)
    .forUpdate()
    .skipLocked()
    .execute();
  return rows.map((row) => row.conversation);
}
