import { Refusal } from "../../common/errors.js";
import { addressOf } from "../../common/ids.js";
import { readRow, type Row } from "../calls/rows.js";
import type { Context } from "../context.js";

const MAX_MESSAGE_ID = 2n ** 63n - 1n;

export const pullRows = ({ views, history, limits, database }: Context): Row[] => [
  readRow(["chat/pull", "admin/pull"], async (request, caller) => {
    const { afterSeq, beforeSeq } = request;
    const limit = limits.pageSize(request.limit);
    return history.page(await views.open(caller.addressIn(request), caller), { afterSeq, beforeSeq, limit });
  }),

  readRow(["admin/findMessage"], async ({ messageId }, caller) => {
    if (!/^\d{1,19}$/.test(messageId) || BigInt(messageId) > MAX_MESSAGE_ID) {
      throw new Refusal("INVALID_FIELD", "messageId must be the string of digits that send gave.");
    }
    const row = await database.reads
      .selectFrom("events")
      .innerJoin("conversations", "conversations.conversation", "events.conversation")
      .select(["id", "seq"])
      .where("message_id", "=", messageId)
      .executeTakeFirst();
    const address = row && addressOf(row.id);
    const event =
      address?.app === caller.app.name && (await history.event(await views.open(address, caller), row!.seq));
    if (!event) throw new Refusal("MESSAGE_NOT_FOUND");
    return event;
  }),
];
