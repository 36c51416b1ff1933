import type { Message } from "../../proto/gen/tidings/v1/event.js";
import { insertAll, selectInChunks, tuplesIn } from "../database/bulk.js";
import type { Tables } from "../database/tables.js";
import { bulkWrite, type ExtraWrite } from "../log/change.js";

/** Stands for every member in the table of mentions. */
export const EVERY_MEMBER = "";

type Mention = Tables["mentions"];

const add = bulkWrite<Mention>(({ db }, mentions) => insertAll(db, "mentions", mentions));

const remove = bulkWrite<Mention>(async ({ db }, mentions) => {
  const keys = mentions.map(({ conversation, user_id, seq }) => [conversation, user_id, seq]);
  await selectInChunks(keys, (chunk) =>
    db.deleteFrom("mentions").where(tuplesIn(["conversation", "user_id", "seq"], chunk)),
  );
});

const writesOf =
  (write: (mention: Mention) => ExtraWrite) =>
  (conversation: number, seq: number, sender: string, { mentions, mentionAll }: Message) =>
    (mentionAll ? [EVERY_MEMBER] : mentions).map((user_id) => write({ conversation, user_id, seq, sender }));

export const mentionsAdded = writesOf(add);
export const mentionsRemoved = writesOf(remove);
