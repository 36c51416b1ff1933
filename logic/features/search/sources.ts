// The conversations that one call searches, each with the part of its log that the reader may see.
import { conversationRefOf, qualify, SYSTEM, type ConversationRef } from "../../../common/ids.js";
import type { Scope } from "../../../common/visibility.js";
import type { Caller } from "../../auth/caller.js";
import { scopeOf } from "../../core/model/scope.js";
import { ConversationState, NON_MEMBER } from "../../core/model/state.js";
import type { View } from "../../core/reader/conversation-reader.js";
import type { Db } from "../../database/database.js";
import { IN_WRITTEN_ORDER, usingIndex } from "../../database/hints.js";
import type { Stretch } from "./places.js";

/** A larger account is searched in parts of this many, so that one call's work has a bound. */
const MAX_CONVERSATIONS = 5000;
const CONVERSATIONS_PER_QUERY = 1000;

export interface Source {
  ref: ConversationRef;
  /** It is empty if there is nothing to see. */
  visible: Stretch;
  revisedSeq: number;
  /** As in `search_progress`, and 0 without a row. */
  indexedSeq: number;
  followedSeq: number;
}

export interface Sources {
  sources: Source[];
  /** The highest key of the next part, if the account has one. */
  nextMaxKey?: number;
}

interface Indexed {
  indexed_seq: number | null;
  followed_seq: number | null;
}

function sourceOf(state: ConversationState, { minSeq, leftSeq }: Scope, indexed: Indexed | undefined): Source {
  return {
    ref: state.ref,
    visible: { conversation: state.key, fromSeq: minSeq, toSeq: leftSeq || state.head, newestAt: state.changedAt },
    revisedSeq: state.revisedSeq,
    indexedSeq: indexed?.indexed_seq ?? 0,
    followedSeq: indexed?.followed_seq ?? 0,
  };
}

export async function loadOneSource(db: Db, view: View): Promise<Sources> {
  const indexed = await db
    .selectFrom("search_progress")
    .select(["indexed_seq", "followed_seq"])
    .where("conversation", "=", view.state.key)
    .executeTakeFirst();
  return { sources: [sourceOf(view.state, view, indexed)] };
}

/** The conversations that a user is or was a member of, from `maxKey` down. The reader is that user, or the backend. */
export async function loadUserSources(db: Db, reader: Caller, userId: string, maxKey: number): Promise<Sources> {
  const sources: Source[] = [];
  while (sources.length < MAX_CONVERSATIONS) {
    const rows = await db
      .selectFrom(usingIndex("members", "by_user"))
      .modifyFront(IN_WRITTEN_ORDER)
      .innerJoin("conversations", "conversations.conversation", "members.conversation")
      .leftJoin("search_progress", "search_progress.conversation", "members.conversation")
      .select(["members.conversation", "from_seq", "to_seq", "cleared_seq", "indexed_seq", "followed_seq"])
      .select(["id", "head", "floor_seq", "pruned_seq", "revised_seq", "changed_at"])
      .where("user", "=", qualify(reader.app.name, userId))
      .where("members.conversation", "<=", maxKey)
      .where("from_seq", ">", 0)
      .orderBy("members.conversation", "desc")
      .limit(CONVERSATIONS_PER_QUERY + 1)
      .execute();
    for (const row of rows.slice(0, CONVERSATIONS_PER_QUERY)) {
      // Whole rows would cost several times as much. A hit is checked against those later.
      const state = new ConversationState(conversationRefOf(row.id));
      state.key = row.conversation;
      state.head = row.head;
      state.floorSeq = row.floor_seq;
      state.prunedSeq = row.pruned_seq;
      state.revisedSeq = row.revised_seq;
      state.changedAt = row.changed_at;
      const member = { ...NON_MEMBER, from_seq: row.from_seq, to_seq: row.to_seq };
      const clearedSeq = reader.userId === SYSTEM ? 0 : row.cleared_seq;
      sources.push(sourceOf(state, scopeOf(state, reader.userId, member, clearedSeq), row));
    }
    const next = rows[CONVERSATIONS_PER_QUERY];
    if (!next) return { sources };
    maxKey = next.conversation;
  }
  return { sources, nextMaxKey: maxKey };
}
