import { Refusal } from "../../../common/errors.js";
import type { Message } from "../../../proto/gen/tidings/v1/event.js";
import type { Caller } from "../../auth/caller.js";
import { POLICIES } from "../../core/model/kinds.js";
import { isOnlyInThread } from "../../core/model/message.js";
import { isModerator } from "../../core/model/permissions.js";
import type { ConversationState } from "../../core/model/state.js";
import { bulkWrite, type ExtraWrite } from "../../core/writer/command.js";
import type { ContentChange } from "../../core/writer/content-change.js";
import { selectInChunks, tuplesIn, upsertAll } from "../../database/bulk.js";
import type { Db } from "../../database/database.js";
import type { Tables } from "../../database/tables.js";

/** Stands for every member in the table of mentions. */
export const EVERY_MEMBER = "";

type Mention = Tables["mentions"];

const KEY: (keyof Mention)[] = ["conversation", "user_id", "seq"];

/** Additions and removals share one bulk write, so that the last change to a mention in a batch wins. */
const write = bulkWrite<{ mention: Mention; isRemoved: boolean }>(async ({ db }, changes) => {
  const keyOf = ({ conversation, user_id, seq }: Mention) => [conversation, user_id, seq];
  const last = [...new Map(changes.map((change) => [keyOf(change.mention).join("\n"), change])).values()];
  const added = last.filter(({ isRemoved }) => !isRemoved).map(({ mention }) => mention);
  const removed = last.filter(({ isRemoved }) => isRemoved).map(({ mention }) => keyOf(mention));
  await upsertAll(db, "mentions", KEY, added);
  await selectInChunks(removed, (chunk) => db.deleteFrom("mentions").where(tuplesIn(KEY, chunk)));
});

const mentionedIn = (message: Message | undefined) =>
  message?.mentionAll ? [EVERY_MEMBER] : (message?.mentions ?? []);

export function mentionWrites({ state, seq, senderId, before, after }: ContentChange): ExtraWrite[] | undefined {
  const isSame = before
    ? before.mentions === after.mentions && before.mentionAll === after.mentionAll
    : after.mentions.length === 0 && !after.mentionAll;
  if (isSame || isOnlyInThread(after) || !POLICIES[state.ref.kind].notifiesOffline) return undefined;
  const writesOf = (message: Message | undefined, isRemoved: boolean) =>
    mentionedIn(message).map((user_id) =>
      write({ mention: { conversation: state.key, user_id, seq, sender: senderId }, isRemoved }),
    );
  return [...writesOf(before, true), ...writesOf(after, false)];
}

export async function pruneMentions(db: Db, conversation: number, throughSeq: number): Promise<void> {
  await db.deleteFrom("mentions").where("conversation", "=", conversation).where("seq", "<=", throughSeq).execute();
}

export function requireMayMentionAll(state: ConversationState, caller: Caller): void {
  if (!isModerator(state, caller)) throw new Refusal("FORBIDDEN", "Only a moderator may mention everyone.");
}
