import { sql } from "kysely";
import { z } from "zod";
import { encode } from "../../../common/codec/protobuf.js";
import { unqualify, type Kind } from "../../../common/ids.js";
import {
  Conversation,
  type ConversationPage,
  type ListConversationsRequest,
} from "../../../proto/gen/tidings/v1/conversations.js";
import type { ListAllRequest } from "../../../proto/gen/tidings/v1/groups.js";
import { fromCursor, nextCursor, toCursor } from "../../api/cursors.js";
import { openEndedCost, OWN_QUERIES, pageCost, PER_SUMMARY } from "../../api/costs.js";
import { query, type Handler } from "../../api/handler.js";
import type { Caller } from "../../auth/caller.js";
import { checkChoice } from "../../core/model/limits.js";
import { conversationsOfKind } from "../../core/store/conversations.js";
import type { Deps } from "./deps.js";
import type { Inboxes } from "./inboxes.js";
import { nextInList, type SortKey } from "./list-order.js";
import { loadViews, summarize } from "./summaries.js";
import { unreadTotal } from "./unread-total.js";

const DEFAULT_PAGE_SIZE = 50;
/** Conversations are described this many at a time, so that a page that fills up early costs no more. */
const SUMMARIES_AT_ONCE = 100;
/** When candidates turn out not to belong in the list, the next query asks for this many times more. */
const CANDIDATE_GROWTH = 8;
/** A page of `listAll` ends early rather than read more rows than this, of which most may be long closed. */
const MAX_PASSED_OVER = 5000;

/** The last row's `pinned`, activity time and key, and then the first page's time, by which all pages are ordered. */
const cursorShape = z.tuple([z.number(), z.number(), z.number(), z.int().optional()]);

const bytesOf = (conversation: Conversation) => encode(Conversation, conversation).length;

async function listConversations(
  { database, limits, settings }: Deps,
  inboxes: Inboxes,
  request: ListConversationsRequest,
  caller: Caller,
): Promise<ConversationPage> {
  const db = database.reads;
  const { unreadOnly, includeHidden } = request;
  const limit = limits.pageSize(request.limit, DEFAULT_PAGE_SIZE);
  const kind = request.kind ? checkChoice<Kind>("kind", request.kind, ["private", "group", "room"]) : undefined;
  const cursor = fromCursor(request.cursor, cursorShape);
  const now = cursor?.[3] ?? Date.now();
  const list = { user: caller.user, inbox: await inboxes.of(caller), kind, unreadOnly, includeHidden, now };

  const items: Conversation[] = [];
  let after: SortKey | undefined = cursor && [cursor[0], cursor[1], cursor[2]];
  let bytes = 0;
  const isFull = () => items.length === limit || bytes > settings.maxPageBytes;
  for (let wanted = limit + 1; ; wanted *= CANDIDATE_GROWTH) {
    const rows = await nextInList(db, { ...list, after, limit: wanted }).execute();
    let seen = 0;
    while (seen < rows.length && !isFull()) {
      if (seen >= SUMMARIES_AT_ONCE) await caller.nextTurn();
      const sliceSize = Math.min(SUMMARIES_AT_ONCE, unreadOnly ? wanted - 1 : limit - items.length);
      const keys = rows.slice(seen, seen + sliceSize).map((row) => row.conversation);
      for (const conversation of await summarize(db, await loadViews(db, caller, keys), caller)) {
        if (isFull()) break;
        const row = rows[seen++]!;
        after = [row.pinned, row.listed_at, row.conversation];
        if (conversation.state === "member" && (!unreadOnly || conversation.unread > 0)) {
          items.push(conversation);
          bytes += bytesOf(conversation);
        } else {
          caller.extraCost += PER_SUMMARY;
        }
      }
    }
    if (seen === rows.length && rows.length < wanted) return { items, nextCursor: "" };
    if (isFull()) return { items, nextCursor: toCursor([...after!, now]) };
  }
}

async function listAll({ database, limits }: Deps, request: ListAllRequest, caller: Caller): Promise<ConversationPage> {
  const db = database.reads;
  const kind = checkChoice("kind", request.kind, ["group", "room", "lobby"]);
  const limit = limits.pageSize(request.limit, DEFAULT_PAGE_SIZE);
  const closedSince = kind === "room" && !request.includeClosed ? Date.now() - caller.app.closedRoomListMs : 0;
  const rest = conversationsOfKind(db, caller.app.name, kind, fromCursor(request.cursor, z.string()));
  const last = await rest.select("id").limit(1).offset(MAX_PASSED_OVER).executeTakeFirst();
  const rows = await (last ? rest.where("id", "<=", last.id) : rest)
    .select("conversation")
    // A deleted conversation has no time of activity.
    .where("active_at", ">", 0)
    // An open room has members, or else a time at which it closes.
    .where(sql<boolean>`(member_count > 0 or due_at > 0 or changed_at >= ${closedSince})`)
    .limit(limit + 1)
    .execute();
  const keys = rows.slice(0, limit).map((row) => row.conversation);
  const items = limits.fitPage(await summarize(db, await loadViews(db, caller, keys)), bytesOf);
  const afterItems = nextCursor(rows, items, ({ conversationId }) => conversationId);
  return { items, nextCursor: afterItems || (last ? toCursor(unqualify(last.id)) : "") };
}

export function listHandlers(deps: Deps, inboxes: Inboxes): Handler[] {
  const { reader } = deps;
  const db = deps.database.reads;
  return [
    query(["chat/listConversations"], pageCost(PER_SUMMARY, DEFAULT_PAGE_SIZE), (request, caller) =>
      listConversations(deps, inboxes, request, caller),
    ),

    query(["chat/getUnreadTotal"], openEndedCost, async (_request, caller) => ({
      unread: await unreadTotal(db, caller.user, await inboxes.of(caller), caller),
    })),

    query(["chat/getConversation", "admin/getConversation"], OWN_QUERIES, async (request, caller) => {
      const [conversation] = await summarize(db, [await reader.open(caller.conversationIn(request), caller)], caller);
      return conversation!;
    }),

    query(["admin/listAll"], pageCost(PER_SUMMARY, DEFAULT_PAGE_SIZE), (request, caller) =>
      listAll(deps, request, caller),
    ),
  ];
}
