// Removes what a deleted conversation kept about its users. Their rows of `members` stay, without marks, because `sync`
// finds through them the devices that still hold a copy.
import { unqualify } from "../../../common/ids.js";
import type { ConversationState } from "../../core/model/state.js";
import { writeListChanges } from "../../core/user-lists/user-lists.js";
import { bulkWrite } from "../../core/writer/command.js";
import type { UserRange } from "../members/end-memberships.js";

const NO_MARKS = { read_seq: 0, read_at: 0, delivered_seq: 0, pinned: 0, muted: 0, hidden_below_seq: 0 } as const;

export const forgetMembers = bulkWrite<{ state: ConversationState; range: UserRange }>(async (transaction, items) => {
  const { db } = transaction;
  for (const { state, range } of items) {
    const { key, ref } = state;
    const { after, through } = range;
    const members = await db
      .selectFrom("members")
      .select("user")
      .where("conversation", "=", key)
      .where("user", ">", after)
      .$if(through !== undefined, (query) => query.where("user", "<=", through!))
      .execute();
    const users = members.map(({ user }) => user);
    if (users.length === 0) continue;

    const entries = await db
      .selectFrom("list_items")
      .select(["user", "list"])
      .where("user", "in", users)
      .where("list", "in", ["conversations", "groups", "invitations"])
      .where("id", "=", ref.id)
      .where("removed", "=", 0)
      .execute();
    await db
      .updateTable("members")
      .set({ ...NO_MARKS, indexed_in: 0 })
      .where("conversation", "=", key)
      .where("user", "in", users)
      .execute();
    await db.deleteFrom("sanctions").where("conversation", "=", key).where("user", "in", users).execute();
    const removals = entries.map(({ user, list }) => ({ app: ref.app, userId: unqualify(user), list, id: ref.id }));
    await writeListChanges(transaction, removals);
  }
});
