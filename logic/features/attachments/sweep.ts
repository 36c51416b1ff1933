import { chunks } from "../../../common/collections.js";
import { DiskFull } from "../../database/database.js";
import type { Deps } from "./deps.js";
import { removeUploadFiles, type FileStore } from "./store.js";
import { discardUploads } from "./upload-rows.js";

const UPLOADS_PER_SWEEP = 500;
const REMOVALS_AT_ONCE = 20;
/** By then, a send that was decided just before its upload expired has reached the database. */
const LATE_SEND_MS = 3000;

/** Removes expired and discarded uploads. The file goes before its row, so that a crash leaves no orphan file. */
async function removeUploads(deps: Deps, store: FileStore, now: number): Promise<void> {
  const { reads, writes } = deps.database;
  const due = reads.selectFrom("uploads").select("id").where("due_at", "<=", now).orderBy("due_at");
  const rows = await due.limit(UPLOADS_PER_SWEEP).execute();
  const ownIds = rows.map(({ id }) => id).filter((id) => deps.owns(id));
  for (const ids of chunks(ownIds, REMOVALS_AT_ONCE)) {
    // `due_at` is checked again, because an upload may have been sent since it was read.
    await discardUploads(writes).where("id", "in", ids).where("due_at", "<=", now).execute();
    const claimed = writes.selectFrom("uploads").select("id").where("id", "in", ids).where("state", "=", "discarded");
    const gone = (await claimed.execute()).map(({ id }) => id);
    await Promise.all(gone.map((id) => removeUploadFiles(store, id)));
    if (gone.length > 0) await writes.deleteFrom("uploads").where("id", "in", gone).execute();
  }
}

/** Makes room without writing to the database. The rows go in a later sweep. */
export async function removeFiles(store: FileStore, uploads: { id: string }[]): Promise<void> {
  for (const some of chunks(uploads, REMOVALS_AT_ONCE))
    await Promise.all(some.map(({ id }) => removeUploadFiles(store, id)));
}

async function removeExpiredFiles({ database }: Deps, store: FileStore, now: number): Promise<void> {
  const expired = database.writes
    .selectFrom("uploads")
    .select("id")
    .where("due_at", "<=", now - LATE_SEND_MS);
  let page: { id: string }[] = [];
  do {
    const afterId = page.at(-1)?.id ?? "";
    page = await expired.where("id", ">", afterId).orderBy("id").limit(UPLOADS_PER_SWEEP).execute();
    await removeFiles(store, page);
  } while (page.length === UPLOADS_PER_SWEEP);
}

export async function sweepUploads(deps: Deps, store: FileStore): Promise<void> {
  const now = deps.clock.now();
  try {
    await removeUploads(deps, store, now);
  } catch (error) {
    if (error instanceof DiskFull) await removeExpiredFiles(deps, store, now);
    throw error;
  }
}
