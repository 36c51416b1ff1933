// The table `thread_follows`: who follows which thread, and how far they have read it.
import { sql } from "kysely";
import { qualify, type Qualified } from "../../../common/ids.js";
import type { ConversationState } from "../../core/model/state.js";
import { toUsers } from "../../core/outbox/deliveries.js";
import type { Transaction } from "../../core/outbox/transaction.js";
import { viewOf, type View } from "../../core/reader/conversation-reader.js";
import { loadMemberRows } from "../../core/store/conversations.js";
import { bulkWrite } from "../../core/writer/command.js";
import { selectInChunks, tuplesIn, upsertAll } from "../../database/bulk.js";
import type { Db } from "../../database/database.js";
import { IN_WRITTEN_ORDER, usingIndex } from "../../database/hints.js";
import type { Tables } from "../../database/tables.js";
import { REASONS, type Reason } from "./tables.js";

export type FollowRow = Tables["thread_follows"];
type Follow = Pick<FollowRow, "reason" | "followed_at" | "read_seq">;
type FollowKey = Pick<FollowRow, "conversation" | "root_seq" | "user">;

const KEY: (keyof FollowKey)[] = ["conversation", "root_seq", "user"];
const tupleOf = ({ conversation, root_seq, user }: FollowKey) => [conversation, root_seq, user];
const nameOf = (key: FollowKey) => tupleOf(key).join(" ");

const mayFollow = ({ row, minSeq }: View, rootSeq: number) => row?.state === "member" && rootSeq >= minSeq;

/**
 * A follow ends with the membership in which it began, and when its root is hidden. Neither touches the row, so that
 * leaving and clearing cost nothing for each thread.
 */
export const isCurrent = (view: View, { root_seq, read_seq }: Pick<FollowRow, "root_seq" | "read_seq">) =>
  mayFollow(view, root_seq) && read_seq >= view.row!.joined_seq;

/** `isCurrent`, for a row of `followsOf`. It misses only a large group that has just been closed. */
export const IS_CURRENT = sql<boolean>`(members.state = 'member' and thread_follows.read_seq >= joined_seq
  and thread_follows.root_seq >= from_seq and thread_follows.root_seq > cleared_seq
  and thread_follows.root_seq > pruned_seq and thread_follows.root_seq > floor_seq)`;

/** A user's rows, each joined to their membership and the conversation. */
export const followsOf = (db: Db, user: Qualified, index: "by_user" | "primary" = "by_user") =>
  db
    .selectFrom(usingIndex("thread_follows", index))
    .modifyFront(IN_WRITTEN_ORDER)
    .innerJoin("members", (join) =>
      join
        .onRef("members.conversation", "=", "thread_follows.conversation")
        .onRef("members.user", "=", "thread_follows.user"),
    )
    .innerJoin("conversations", "conversations.conversation", "thread_follows.conversation")
    .where("thread_follows.user", "=", user);

/** For a query of one user's rows. `+ 0` keeps it from reading those of everyone in the conversation instead. */
export const isInConversation = (key: number) => sql<boolean>`thread_follows.conversation + 0 = ${key}`;

export const loadFollows = (db: Db, keys: FollowKey[]) =>
  selectInChunks(keys.map(tupleOf), (chunk) => db.selectFrom("thread_follows").selectAll().where(tuplesIn(KEY, chunk)));

export async function deleteFollows(db: Db, keys: FollowKey[]): Promise<void> {
  await selectInChunks(keys.map(tupleOf), (chunk) => db.deleteFrom("thread_follows").where(tuplesIn(KEY, chunk)));
}

/** Takes a user's current follow of a thread, if they have one, and returns what it becomes. */
type FollowUpdate = (follow: Follow | undefined, joinedSeq: number) => Follow | undefined;

/** A new follower has read the thread up to `readSeq`. One who follows already keeps their mark. */
export const follow =
  (reason: Reason, at: number, readSeq: number): FollowUpdate =>
  (before, joinedSeq) => {
    if (!before) return { reason, followed_at: at, read_seq: Math.max(readSeq, joinedSeq) };
    const isWeaker = REASONS.indexOf(reason) < REASONS.indexOf(before.reason);
    return isWeaker ? before : { ...before, reason, followed_at: at };
  };

export const unfollow: FollowUpdate = () => undefined;

export const readThreadUpTo =
  (seq: number): FollowUpdate =>
  (before) =>
    before && seq > before.read_seq ? { ...before, read_seq: seq } : before;

export interface FollowChange {
  state: ConversationState;
  rootSeq: number;
  userId: string;
  update: FollowUpdate;
}

const keyOf = ({ state, rootSeq, userId }: FollowChange): FollowKey => ({
  conversation: state.key,
  root_seq: rootSeq,
  user: qualify(state.ref.app, userId),
});

/** Applies changes in their order, and tells each user's devices. Someone who cannot see the root is passed over. */
export async function writeFollowChanges(transaction: Transaction, changes: FollowChange[]): Promise<void> {
  const { db } = transaction;
  const distinct = [...new Map(changes.map((change) => [nameOf(keyOf(change)), change])).values()];
  const stored = new Map((await loadFollows(db, distinct.map(keyOf))).map((row) => [nameOf(row), row]));
  const members = await loadMemberRows(
    db,
    distinct.map(({ state, userId }) => [state, userId]),
  );

  const outcomes = new Map<string, { change: FollowChange; view: View; before?: Follow; after?: Follow }>();
  distinct.forEach((change, i) => {
    const view = members[i] && viewOf(change.state, change.userId, members[i]);
    if (!view || !mayFollow(view, change.rootSeq)) return;
    const name = nameOf(keyOf(change));
    const row = stored.get(name);
    const before = row && isCurrent(view, row) ? row : undefined;
    outcomes.set(name, { change, view, before, after: before });
  });
  for (const change of changes) {
    const outcome = outcomes.get(nameOf(keyOf(change)));
    if (outcome) outcome.after = change.update(outcome.after, outcome.view.row!.joined_seq);
  }

  const kept: FollowRow[] = [];
  const ended: FollowKey[] = [];
  for (const { change, before, after } of outcomes.values()) {
    if (after === before) continue;
    if (after) kept.push({ ...keyOf(change), ...after });
    else ended.push(keyOf(change));
    if (after?.read_seq !== before?.read_seq) announce(transaction, change, after);
  }
  await upsertAll(db, "thread_follows", KEY, kept);
  await deleteFollows(db, ended);
}

function announce(transaction: Transaction, { state, rootSeq, userId }: FollowChange, after: Follow | undefined): void {
  const { app, id: conversationId } = state.ref;
  const threadFollow = { conversationId, threadSeq: rootSeq, following: Boolean(after), readSeq: after?.read_seq ?? 0 };
  transaction.deliver(toUsers(app, [userId], { threadFollow }));
}

export const followWrite = bulkWrite(writeFollowChanges);
