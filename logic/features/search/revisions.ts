import { eventOf } from "../../core/store/events.js";
import type { Db } from "../../database/database.js";
import { batchesOf, selectEvents, type Range } from "./ranges.js";

/** An event that changed the text of earlier messages: of the one at `seq`, or of all that an erased user wrote. */
export type Revision = { conversation: number } & ({ seq: number } | { erasedId: string });

/** The log says what has changed, so the index also follows an import, and nodes of a release that has no index. */
export async function readRevisions(db: Db, ranges: readonly Range[]): Promise<Revision[]> {
  const revisions: Revision[] = [];
  for (const batch of batchesOf(ranges)) {
    const rows = await selectEvents(db, batch).where("message_id", "is", null).execute();
    for (const { conversation, payload } of rows) {
      // A revision holds no content, so it is never large.
      if (!payload) continue;
      const { edited, recalled, erased } = eventOf({ payload });
      const seq = (edited ?? recalled)?.seq;
      if (seq) revisions.push({ conversation, seq });
      else if (erased) revisions.push({ conversation, erasedId: erased.userId });
    }
  }
  return revisions;
}
