// What the reader needs to know of threads. The feature `threads` writes these tables.
import { sql } from "kysely";
import { decode } from "../../../common/codec/protobuf.js";
import { chunks } from "../../../common/collections.js";
import { ThreadSummary } from "../../../proto/gen/tidings/v1/event.js";
import { selectInChunks, tuplesIn } from "../../database/bulk.js";
import type { Db } from "../../database/database.js";
import type { EventKey } from "./events.js";

declare module "../../database/tables.js" {
  interface Tables {
    /** A root that has had a reply. `newest_seq` and `newest_at` repeat the summary's last reply, for queries. */
    threads: { conversation: number; root_seq: number; newest_seq: number; newest_at: number; summary: Uint8Array };
    /** A reply, or an event that changed one, with the thread's summary after it. `counts` marks an unrecalled reply. */
    thread_events: {
      conversation: number;
      root_seq: number;
      seq: number;
      sender: string;
      counts: Flag;
      summary: Uint8Array;
    };
    /** Consecutive events that are only in threads. The timeline is all the rest, so a plain send needs no row. */
    thread_runs: { conversation: number; from_seq: number; to_seq: number; min_root_seq: number };
  }
}

/** Well within SQLite's limit on the terms of a union. */
const ROOTS_PER_UNION = 100;

/** Threads' summaries, by their root. */
export class Summaries {
  private readonly byRoot = new Map<string, ThreadSummary>();

  /** The present summaries of those of these messages that have had a reply. */
  static async load(db: Db, roots: readonly EventKey[]): Promise<Summaries> {
    const summaries = new Summaries();
    const rows = await selectInChunks(roots, (chunk) =>
      db
        .selectFrom("threads")
        .select(["conversation", "root_seq", "summary"])
        .where(tuplesIn(["conversation", "root_seq"], chunk)),
    );
    summaries.addRows(rows);
    return summaries;
  }

  /** The summaries as they were at each root's `atSeq`. */
  static async loadAsOf(db: Db, roots: readonly (readonly [...EventKey, atSeq: number])[]): Promise<Summaries> {
    const summaries = await Summaries.load(
      db,
      roots.map(([conversation, rootSeq]) => [conversation, rootSeq]),
    );
    const changed = roots.filter(([key, rootSeq, atSeq]) => (summaries.get(key, rootSeq)?.changedSeq ?? 0) > atSeq);
    for (const some of chunks(changed, ROOTS_PER_UNION)) {
      const terms = some.map(
        ([key, rootSeq, atSeq]) => sql`select * from (select conversation, root_seq, summary from thread_events
          where conversation = ${key} and root_seq = ${rootSeq} and seq <= ${atSeq} order by seq desc limit 1) as earlier`,
      );
      const { rows } = await sql<SummaryRow>`${sql.join(terms, sql` union all `)}`.execute(db);
      for (const [key, rootSeq] of some) summaries.byRoot.delete(`${key} ${rootSeq}`);
      summaries.addRows(rows);
    }
    return summaries;
  }

  get(conversation: number, rootSeq: number): ThreadSummary | undefined {
    return this.byRoot.get(`${conversation} ${rootSeq}`);
  }

  set(conversation: number, rootSeq: number, summary: ThreadSummary): void {
    this.byRoot.set(`${conversation} ${rootSeq}`, summary);
  }

  private addRows(rows: SummaryRow[]): void {
    for (const row of rows) this.set(row.conversation, row.root_seq, decode(ThreadSummary, row.summary));
  }
}

interface SummaryRow {
  conversation: number;
  root_seq: number;
  summary: Uint8Array;
}
