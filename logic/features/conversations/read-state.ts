// Read marks: moving one's own, and asking who has read or received a message.
import { sql, type RawBuilder } from "kysely";
import { z } from "zod";
import { Refusal } from "../../../common/errors.js";
import { qualify, unqualify } from "../../../common/ids.js";
import type { ReadByRequest, ReadByResponse, Reader } from "../../../proto/gen/tidings/v1/messages.js";
import { fromCursor, nextCursor } from "../../api/cursors.js";
import { pageCost, SHARED } from "../../api/costs.js";
import { command, query, type Handler } from "../../api/handler.js";
import type { Caller } from "../../auth/caller.js";
import { isOnlyInThread } from "../../core/model/message.js";
import { isPrivate, requireMember } from "../../core/model/permissions.js";
import { chargeForScan } from "../../core/store/scan-cost.js";
import { hasNoBlockWith } from "../users/ties.js";
import { hasDeliveredMarks } from "./delivered.js";
import type { Deps } from "./deps.js";
import { readUpTo, requireHasPrefs, updatePrefs } from "./member-prefs.js";
import { hasReceipts } from "./receipts.js";

/** For a row of `members`. Reading the timeline past a reply does not show it, so only a follower's mark counts. */
const hasReadInThread = (threadSeq: number, seq: number) => sql<boolean>`exists (
  select 1 from thread_follows as follow
  where follow.conversation = members.conversation and follow.root_seq = ${threadSeq} and follow.user = members.user
    and follow.read_seq >= ${seq})`;

async function readBy(
  { reader, history, database, limits, settings }: Deps,
  request: ReadByRequest,
  caller: Caller,
): Promise<ReadByResponse> {
  const { seq } = request;
  const ref = caller.conversationIn(request);
  requireHasPrefs(ref);
  const limit = limits.pageSize(request.limit);
  const after = fromCursor(request.cursor, z.string()) ?? "";
  const view = await reader.open(ref, caller);
  requireMember(view.state, caller);
  const event = await history.event(view, seq);
  if (!event?.message) throw new Refusal("MESSAGE_NOT_FOUND");
  if (isPrivate(ref) && !hasReceipts(view.state))
    return { items: [], count: 0, deliveredCount: request.includeDelivered ? 0 : undefined, nextCursor: "" };

  const members = database.reads.selectFrom("members").where("conversation", "=", view.state.key);
  const isUnblocked = caller.viaApiKey ? sql`true` : hasNoBlockWith(caller.user, "members.user");
  const withDelivered = request.includeDelivered && hasDeliveredMarks(view.state, settings);
  const threadSeq = isOnlyInThread(event.message) ? event.message.threadSeq : undefined;
  const hasRead = threadSeq ? hasReadInThread(threadSeq, seq) : sql<boolean>`read_seq >= ${seq}`;
  const hasGot = withDelivered ? sql`(${hasRead} or delivered_seq >= ${seq})` : hasRead;
  const isListed = sql<boolean>`(state = 'member' and from_seq <= ${seq} and ${hasGot}
    and members.user <> ${qualify(ref.app, event.senderId)} and ${isUnblocked})`;
  const countOf = (condition: RawBuilder<boolean>) => sql<number>`count(case when ${condition} then 1 end)`;
  const [rows, { listed, readers, scanned }] = await Promise.all([
    members
      .select(["user", "read_at", sql<number>`(${hasRead})`.as("has_read")])
      .where(isListed)
      .where("user", ">", qualify(ref.app, after))
      .orderBy("user")
      .limit(limit + 1)
      .execute(),
    members
      .select([
        countOf(isListed).as("listed"),
        countOf(withDelivered ? sql`${hasRead} and ${isListed}` : sql`false`).as("readers"),
        sql<number>`count(*)`.as("scanned"),
      ])
      .executeTakeFirstOrThrow(),
  ]);
  // Each member who is counted costs two look-ups of blocks.
  chargeForScan(caller, scanned + 2 * (listed + readers));
  const items = rows.slice(0, limit).map(({ user, has_read, read_at }): Reader => {
    const userId = unqualify(user);
    if (!has_read) return { userId, readAt: 0, deliveredOnly: true };
    // A thread's mark has no time.
    return { userId, readAt: threadSeq ? 0 : read_at };
  });
  return {
    items,
    count: withDelivered ? readers : listed,
    deliveredCount: withDelivered ? listed : undefined,
    nextCursor: nextCursor(rows, items, (last) => last.userId),
  };
}

export const readStateHandlers = (deps: Deps): Handler[] => [
  command(["chat/markRead"], SHARED, (request, caller) =>
    updatePrefs(deps.writer, caller.conversationIn(request), caller, ({ state, now }) => {
      const seq = Math.min(request.seq, state.head);
      return seq === 0 ? undefined : readUpTo(seq, now);
    }),
  ),

  query(["chat/readBy"], pageCost(), (request, caller) => readBy(deps, request, caller)),
];
