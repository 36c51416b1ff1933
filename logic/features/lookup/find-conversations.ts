import { z } from "zod";
import { encode } from "../../../common/codec/protobuf.js";
import { qualify, unqualify } from "../../../common/ids.js";
import { Conversation } from "../../../proto/gen/tidings/v1/conversations.js";
import { WHOLE_PAGE } from "../../api/costs.js";
import { fromCursor, toCursor } from "../../api/cursors.js";
import { query, type Handler } from "../../api/handler.js";
import { checkChoice } from "../../core/model/limits.js";
import { conversationsOfKind } from "../../core/store/conversations.js";
import { loadViews, summarize } from "../conversations/summaries.js";
import type { Deps } from "./deps.js";
import { checkQuery, endOfPrefix, isInName, mayHaveName, mergeIds, STRETCH_ROWS } from "./name-scan.js";

const DEFAULT_PAGE_SIZE = 50;

export const findConversationsHandler = ({ database: { reads }, limits }: Deps): Handler =>
  query(["admin/findConversations"], WHOLE_PAGE, async (request, caller) => {
    const kind = checkChoice("kind", request.kind, ["group", "room", "lobby"]);
    const wanted = checkQuery(request.query);
    const limit = limits.pageSize(request.limit, DEFAULT_PAGE_SIZE);
    const idStart = `${kind}:${wanted}`;
    const start = qualify(caller.app.name, idStart);

    const rest = conversationsOfKind(reads, caller.app.name, kind, fromCursor(request.cursor, z.string()));
    const end = await rest.select("id").limit(1).offset(STRETCH_ROWS).executeTakeFirst();
    const rows = await (end ? rest.where("id", "<=", end.id) : rest)
      .select(["conversation", "id"])
      // A deleted conversation has no time of activity.
      .where("active_at", ">", 0)
      .where((row) =>
        row.or([row("id", ">=", start).and("id", "<", endOfPrefix(start)), mayHaveName("details", wanted)]),
      )
      .limit(limit + 1)
      .execute();
    const { next } = mergeIds([rows.map(({ id }) => id)], limit, end?.id);

    const keys = rows.slice(0, limit).map((row) => row.conversation);
    const found = (await summarize(reads, await loadViews(reads, caller, keys))).filter(
      ({ conversationId, settings }) => conversationId.startsWith(idStart) || isInName(wanted, settings?.name),
    );
    const items = limits.fitPage(found, (conversation) => encode(Conversation, conversation).length);
    const lastId = items.length < found.length ? items.at(-1)!.conversationId : next && unqualify(next);
    return { items, nextCursor: lastId ? toCursor(lastId) : "" };
  });
