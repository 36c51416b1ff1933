import { Refusal, tooLarge } from "../../../common/errors.js";
import { OWN_QUERIES, pageCost, PER_ROW } from "../../api/costs.js";
import { query, type Handler } from "../../api/handler.js";
import type { Deps } from "./deps.js";
import { locateMessage } from "./locate.js";

/** These are read at once, and each may be as large as a message can be. */
const MAX_SEQS = 100;

const seqsCost = ({ seqs }: { seqs: number[] }) => OWN_QUERIES + PER_ROW * seqs.length;

export const historyHandlers = ({ reader, history, limits, database }: Deps): Handler[] => [
  query(["chat/pull", "admin/pull"], pageCost(), async (request, caller) => {
    const { afterSeq, beforeSeq } = request;
    const limit = limits.pageSize(request.limit);
    return history.page(await reader.open(caller.conversationIn(request), caller), { afterSeq, beforeSeq, limit });
  }),

  query(["chat/getMessages", "admin/getMessages"], seqsCost, async (request, caller) => {
    if (request.seqs.length > MAX_SEQS) throw tooLarge("seqs", MAX_SEQS, "items");
    return { items: await history.messages(await reader.open(caller.conversationIn(request), caller), request.seqs) };
  }),

  query(["admin/findMessage"], OWN_QUERIES, async ({ messageId }, caller) => {
    const found = await locateMessage(database.reads, caller.app.name, messageId);
    const event = found && (await history.event(await reader.open(found.ref, caller), found.seq));
    if (!event) throw new Refusal("MESSAGE_NOT_FOUND");
    return event;
  }),
];
