import { conversationRefOf } from "../../../common/ids.js";
import type { Conversation } from "../../../proto/gen/tidings/v1/conversations.js";
import type { Event } from "../../../proto/gen/tidings/v1/event.js";
import type { Caller } from "../../auth/caller.js";
import { isLobby } from "../../core/model/permissions.js";
import { ConversationState, NO_META } from "../../core/model/state.js";
import { viewOf, type View } from "../../core/reader/conversation-reader.js";
import { withSummaries } from "../../core/reader/thread-summaries.js";
import { loadMemberRows, loadPairRules } from "../../core/store/conversations.js";
import { EventsBySeq } from "../../core/store/events.js";
import { selectInChunks } from "../../database/bulk.js";
import type { Db } from "../../database/database.js";
import { activeAtOf } from "./activity.js";
import { peerOf } from "./receipts.js";
import { countUnread, findMentions, readSeqOf } from "./unread.js";
import { loadWatermarks } from "./watermarks.js";

/** The states of the conversations with these keys, by key. */
export async function loadStatesByKey(db: Db, keys: number[]): Promise<Map<number, ConversationState>> {
  const rows = await selectInChunks(keys, (chunk) =>
    db.selectFrom("conversations").selectAll().where("conversation", "in", chunk),
  );
  const states = rows.map((row) => new ConversationState(conversationRefOf(row.id), row));
  await loadPairRules(db, states);
  return new Map(states.map((state) => [state.key, state]));
}

/** A user's views of conversations that they are or were in, in the order of `keys`. */
export async function loadViews(db: Db, { userId }: Pick<Caller, "userId">, keys: number[]): Promise<View[]> {
  const byKey = await loadStatesByKey(db, keys);
  const states = keys.map((key) => byKey.get(key)!);
  const members = await loadMemberRows(
    db,
    states.map((state) => [state, userId]),
  );
  return states.map((state, i) => viewOf(state, userId, members[i]));
}

async function loadLastMessages(db: Db, views: View[]): Promise<Map<View, Event>> {
  const withMessage = views.filter(({ state, minSeq, leftSeq }) => !leftSeq && state.lastMessageSeq >= minSeq);
  const stored = await EventsBySeq.load(
    db,
    withMessage.map(({ state }) => [state.key, state.lastMessageSeq]),
  );
  const found = withMessage.flatMap((view) => {
    const event = stored.get(view.state.key, view.state.lastMessageSeq);
    return event ? [[view, event] as const] : [];
  });
  const events = await withSummaries(db, found);
  return new Map(found.map(([view], i) => [view, events[i]!]));
}

/** Describes many conversations in a fixed number of queries. */
export async function summarize(db: Db, views: View[], payer?: Caller): Promise<Conversation[]> {
  const [unread, mentions, lastMessages, watermarks] = await Promise.all([
    countUnread(db, views, payer),
    findMentions(db, views, payer),
    loadLastMessages(db, views),
    loadWatermarks(db, views),
  ]);
  const now = Date.now();

  return views.map((view, i) => {
    const { state, row, minSeq, maxSeq, leftSeq } = view;
    const { key, ref } = state;
    const marks = watermarks[i]!;
    // A former member is told nothing of how the conversation has changed since.
    const details = leftSeq ? NO_META : state.meta;
    return {
      conversationId: ref.id,
      kind: ref.kind,
      peerId: peerOf(view),
      about: ref.about,
      minSeq: marks.minSeq,
      maxSeq,
      removedAt: marks.removedAt,
      joinedSeq: row?.joined_seq ?? 0,
      readSeq: readSeqOf(view),
      readAt: row?.read_at ?? 0,
      unread: unread.get(key) ?? 0,
      mentioned: mentions.has(key),
      lastMessage: lastMessages.get(view),
      lastReplyAt: !leftSeq && state.lastReplySeq >= minSeq ? state.lastReplyAt : undefined,
      pinned: row?.pinned === 1,
      muted: row?.muted === 1,
      hidden: !leftSeq && state.lastMessageSeq < (row?.hidden_below_seq ?? 0),
      state: leftSeq || details.closed ? "none" : "member",
      role: row?.role ?? "member",
      silencedUntil: row?.silenced_until ?? 0,
      settings: details.settings,
      ownerId: details.ownerId,
      managed: details.managed,
      memberCount: leftSeq || isLobby(ref) ? 0 : state.memberCount,
      pinnedSeqs: details.pinnedSeqs.filter((seq) => seq >= minSeq),
      peerReadSeq: marks.peerReadSeq,
      peerReadAt: marks.peerReadAt,
      peerDeliveredSeq: marks.peerDeliveredSeq,
      activeAt: leftSeq ? 0 : activeAtOf(state.activeAt, now),
    };
  });
}
