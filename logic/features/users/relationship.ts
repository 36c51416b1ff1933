// What two users' lists say about each other, and a write that changes them only if that is still so.
import { isDeepStrictEqual } from "node:util";
import { qualify } from "../../../common/ids.js";
import { PRESENCE_OF, PROFILE_OF } from "../../../common/topics.js";
import type { ListItem } from "../../../proto/gen/tidings/v1/sync.js";
import type { Caller } from "../../auth/caller.js";
import { recheckOf } from "../../core/outbox/deliveries.js";
import type { Transaction } from "../../core/outbox/transaction.js";
import {
  itemOf,
  lockLists,
  writeListChanges,
  type ListChange,
  type ListValue,
} from "../../core/user-lists/user-lists.js";
import { bulkWrite } from "../../core/writer/command.js";
import { selectInChunks, tuplesIn } from "../../database/bulk.js";
import { Conflict, type Db } from "../../database/database.js";
import type { ListName } from "../../database/tables.js";

const RELATIONS = ["friends", "friendRequests", "blocks"];

export class Relationship {
  /** As they were when the change was decided. */
  entries: ListItem[] = [];

  constructor(
    readonly caller: Caller,
    readonly otherId: string,
  ) {}

  get users() {
    return [this.caller.user, qualify(this.caller.app.name, this.otherId)];
  }

  get isBlocked(): boolean {
    return this.entries.some(({ list }) => list === "blocks");
  }

  /** The caller's entry for the other user. */
  entry(list: ListName): ListItem | undefined {
    return this.entries.find((entry) => entry.list === list && entry.id === this.otherId);
  }

  /** Sets the caller's entry, or with no value removes it. */
  setMine(list: ListName, value?: ListValue): ListChange {
    return { app: this.caller.app.name, userId: this.caller.userId, list, id: this.otherId, value };
  }

  setBoth(list: ListName, mine?: ListValue, theirs = mine): ListChange[] {
    return [this.setMine(list, mine), { ...this.setMine(list, theirs), userId: this.otherId, id: this.caller.userId }];
  }

  /** The keys of the rows that it is read from, in a fixed order. */
  get keys(): string[][] {
    const [mine, theirs] = this.users;
    return RELATIONS.flatMap((list) => [
      [mine!, list, this.otherId],
      [theirs!, list, this.caller.userId],
    ]);
  }
}

/** The entries of each relationship, in their order. A contact import reads hundreds at once. */
export async function readEntries(db: Db, relationships: Relationship[]): Promise<ListItem[][]> {
  const rows = await selectInChunks(
    relationships.flatMap(({ keys }) => keys),
    (keys) =>
      db
        .selectFrom("list_items")
        .select(["user", "list", "id", "payload"])
        .where(tuplesIn(["user", "list", "id"], keys))
        .where("removed", "=", 0),
  );
  const byKey = new Map(rows.map((row) => [[row.user, row.list, row.id].join("\n"), itemOf(row)]));
  return relationships.map(({ keys }) => keys.flatMap((key) => byKey.get(key.join("\n")) ?? []));
}

/** Makes the two users' running watches of each other's presence and profile follow the change. */
function recheckWatches(transaction: Transaction, { caller, otherId }: Relationship, changes: ListChange[]): void {
  const { app, userId } = caller;
  const isChanged = (name: ListName) => changes.some(({ list }) => list === name);
  const recheck = (prefix: string) => {
    transaction.deliver(recheckOf(app.name, userId, prefix + otherId));
    transaction.deliver(recheckOf(app.name, otherId, prefix + userId));
  };
  if (isChanged("blocks")) recheck(PROFILE_OF);
  if (isChanged("blocks") || (isChanged("friends") && app.presenceVisibleTo === "friends")) recheck(PRESENCE_OF);
}

/** A friend request is not an event, so the head check cannot catch two nodes that decide at once. A lock does. */
export const relationshipWrite = bulkWrite<{ relationship: Relationship; changes: ListChange[] }>(
  async (transaction, writes) => {
    await lockLists(
      transaction.db,
      writes.flatMap(({ relationship }) => relationship.users),
    );
    const relationships = writes.map(({ relationship }) => relationship);
    const current = await readEntries(transaction.db, relationships);
    if (relationships.some(({ entries }, i) => !isDeepStrictEqual(entries, current[i])))
      throw new Conflict("a relationship changed");
    for (const { relationship, changes } of writes) recheckWatches(transaction, relationship, changes);
    await writeListChanges(
      transaction,
      writes.flatMap(({ changes }) => changes),
    );
  },
);
