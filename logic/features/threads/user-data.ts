import { unqualify, type Qualified } from "../../../common/ids.js";
import type { ThreadFollow } from "../../../proto/gen/tidings/v1/threads.js";
import type { Db } from "../../database/database.js";
import type { Deps } from "./deps.js";
import { deleteFollows, followsOf, IS_CURRENT } from "./follows.js";

const FOLLOWS_PER_COMMIT = 500;
/** All that the default quotas allow. */
const MAX_EXPORTED = 3000;

export async function eraseFollows({ database, transact }: Deps, user: Qualified): Promise<void> {
  const theirs = database.writes.selectFrom("thread_follows").selectAll().where("user", "=", user);
  while (true) {
    const rows = await theirs.limit(FOLLOWS_PER_COMMIT).execute();
    if (rows.length === 0) return;
    await transact(({ db }) => deleteFollows(db, rows));
  }
}

export async function exportFollows(db: Db, user: Qualified): Promise<ThreadFollow[]> {
  const rows = await followsOf(db, user)
    .select(["id", "root_seq", "thread_follows.read_seq"])
    .where(IS_CURRENT)
    .orderBy("followed_at", "desc")
    .limit(MAX_EXPORTED)
    .execute();
  return rows.map(({ id, root_seq, read_seq }) => ({
    conversationId: unqualify(id),
    threadSeq: root_seq,
    following: true,
    readSeq: read_seq,
  }));
}
