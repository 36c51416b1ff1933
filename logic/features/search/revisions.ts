import { sql } from "kysely";
import type { Db } from "../../database/database.js";
import { batchesOf, readEvents, type Range } from "./ranges.js";

/** An event that changed the text of earlier messages: of the one at `seq`, or of all that an erased user wrote. */
export type Revision = { conversation: number } & ({ seq: number } | { erasedId: string });

/** The log says what has changed, so the index also follows an import, and nodes of a release that has no index. */
export async function readRevisions(db: Db, ranges: readonly Range[]): Promise<Revision[]> {
  const revisions: Revision[] = [];
  for (const batch of batchesOf(ranges)) {
    for (const { conversation, event } of await readEvents(db, batch, sql`message_id is null`)) {
      // A revision holds no content, so it is never too large to be read.
      const { edited, recalled, erased } = event ?? {};
      const seq = (edited ?? recalled)?.seq;
      if (seq) revisions.push({ conversation, seq });
      else if (erased) revisions.push({ conversation, erasedId: erased.userId });
    }
  }
  return revisions;
}
