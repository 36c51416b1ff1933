// Takes a closed conversation off its former members' lists.
import { unqualify, type ConversationRef, type Qualified } from "../../../common/ids.js";
import { MEMBERS_PER_STEP } from "../../api/costs.js";
import type { Caller } from "../../auth/caller.js";
import type { ConversationState } from "../../core/model/state.js";
import { setListItem } from "../../core/user-lists/user-lists.js";
import { bulkWrite } from "../../core/writer/command.js";
import type { Db } from "../../database/database.js";
import type { ListName } from "../../database/tables.js";
import type { Deps } from "./deps.js";

/** A member has at most two entries. */
const TOMBSTONES_PER_COMMIT = 2 * MEMBERS_PER_STEP;

/** The users from `after` on, and up to `through` if it is given. */
interface Users {
  after: Qualified;
  through?: Qualified;
}

const clearDue = bulkWrite<number>(async ({ db }, keys) => {
  await db.updateTable("conversations").set({ due_at: null }).where("conversation", "in", keys).execute();
});

const findStaleItems = (db: Db, { key, ref }: ConversationState, { after, through }: Users) =>
  db
    .selectFrom("members")
    .innerJoin("list_items", "list_items.user", "members.user")
    .select(["members.user", "list"])
    .where("conversation", "=", key)
    .where("members.user", ">=", after)
    .$if(through !== undefined, (query) => query.where("members.user", "<=", through!))
    .where("state", "=", "none")
    .where("list", "in", ["groups", "invitations"])
    .where("list_items.id", "=", ref.id)
    .where("removed", "=", 0)
    .orderBy("members.user")
    .limit(TOMBSTONES_PER_COMMIT)
    .execute();

/** Removes one commit's worth of entries, and returns them. */
export function purgeListPage({ writer }: Deps, ref: ConversationRef, caller: Caller, users: Users) {
  let stale: { user: Qualified; list: ListName }[] = [];
  return writer.submit(ref, {
    caller,
    async load(db, state) {
      stale = await findStaleItems(db, state, users);
      return undefined;
    },
    decide({ state }) {
      const writes = stale.map(({ user, list }) => setListItem(ref.app, unqualify(user), list, ref.id));
      const isLast = stale.length < TOMBSTONES_PER_COMMIT && !users.through;
      if (isLast && state.meta.closed) writes.push(clearDue(state.key));
      return { writes, result: stale };
    },
  });
}

/** Removes them all. If this is cut short, the conversation is still due, and so it is resumed. */
export async function purgeListEntries(deps: Deps, ref: ConversationRef, caller: Caller): Promise<void> {
  let purged: { user: Qualified }[] = [];
  do purged = await purgeListPage(deps, ref, caller, { after: purged.at(-1)?.user ?? ("" as Qualified) });
  while (purged.length === TOMBSTONES_PER_COMMIT);
}
