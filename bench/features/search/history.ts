// Writes history straight into a stopped installation's database, SQLite or MySQL.
import assert from "node:assert/strict";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { sql } from "kysely";
import { DATABASE_FILE } from "../../../cli/data-folder.js";
import { privateId, qualify } from "../../../common/ids.js";
import { createLogger } from "../../../common/logger.js";
import { rowOf, type EventRow } from "../../../logic/core/store/events.js";
import { insertAll } from "../../../logic/database/bulk.js";
import type { Database, Db } from "../../../logic/database/database.js";
import { openMysql } from "../../../logic/database/mysql.js";
import { openSqlite } from "../../../logic/database/sqlite.js";
import { readBacklog } from "../../../logic/features/search/backlog.js";
import { Message } from "../../../proto/gen/tidings/v1/event.js";
import type { Installation } from "../support/installation.js";
import { seededRandom, type Corpus } from "./corpus.js";

/** Far above the keys that logic allocates. */
const FIRST_KEY = 1_000_000;
/** More than any conversation's head, so that message ids are unique. */
const IDS_PER_CONVERSATION = 2 ** 21;
const ROWS_PER_COMMIT = 8192;
/** Every conversation's messages are spread over this time, so all of an account's are interleaved. */
const HISTORY_MS = 365 * 24 * 3600_000;
const INDEXING_TIMEOUT_MS = 600_000;
const POLL_MS = 250;
const TABLE_SIZES = {
  mysql: `select table_name as name, data_length + index_length as bytes from information_schema.tables
    where table_schema = database()`,
  sqlite: "select tbl_name as name, pgsize as bytes from dbstat join sqlite_master using (name) where aggregate = true",
};

/** One user's private chats, which have consecutive keys. */
export interface Account {
  userId: string;
  corpus: Corpus;
  firstKey: number;
  heads: number[];
  /** How often each of the corpus's texts was sent. */
  uses: Uint32Array;
}

const peerOf = (userId: string, n: number) => `p${userId.slice(-7)}-${n}`;
export const conversationIdOf = (userId: string, n: number) => privateId(userId, peerOf(userId, n));
export const messagesIn = ({ heads }: Account) => heads.reduce((sum, head) => sum + head, 0);

export class History {
  private nextKey = FIRST_KEY;
  private readonly random = seededRandom(3);
  private readonly now = Date.now();

  constructor(private readonly tidings: Installation) {}

  /** Stops logic for as long as `work` writes. */
  async whileStopped<T>(work: (db: Db) => Promise<T>): Promise<T> {
    const logic = this.tidings.tier("logic")[0]!;
    await logic.stop();
    const result = await this.using(async ({ dialect, writes }) => {
      if (dialect === "sqlite")
        for (const pragma of ["journal_mode", "synchronous"]) await sql.raw(`pragma ${pragma} = off`).execute(writes);
      return work(writes);
    });
    await logic.start();
    return result;
  }

  /** The lengths are spread evenly from half to one and a half times the mean, so that the tails are of every length. */
  async addAccount(db: Db, corpus: Corpus, conversations: number, meanHead: number): Promise<Account> {
    const heads = Array.from({ length: conversations }, (_, n) =>
      Math.round(meanHead * (0.5 + (n + 0.5) / conversations)),
    );
    const userId = `${corpus.name}-${this.nextKey}`;
    const account = { userId, corpus, firstKey: this.nextKey, heads, uses: new Uint32Array(corpus.texts.length) };
    await this.addConversations(db, userId, heads);

    let rows: EventRow[] = [];
    let committed: Promise<void> = Promise.resolve();
    for (const row of this.eventsOf(account)) {
      if (rows.push(row) < ROWS_PER_COMMIT) continue;
      // Each batch is made while the one before it commits.
      const batch = rows;
      rows = [];
      await committed;
      committed = db.transaction().execute((transaction) => insertAll(transaction, "events", batch));
      await sleep(0);
    }
    await committed;
    await insertAll(db, "events", rows);
    return account;
  }

  /** Gives another user a copy of an indexed account's messages, with their index. */
  async addCopy(db: Db, { firstKey, heads }: Account): Promise<void> {
    const shift = this.nextKey - firstKey;
    await this.addConversations(db, `other-${this.nextKey}`, heads);
    const copy = (table: string, columns: string, values = columns) =>
      sql
        .raw(
          `insert into ${table} (conversation, ${columns}) select conversation + ${shift}, ${values} from ${table}
           where conversation between ${firstKey} and ${firstKey + heads.length - 1}`,
        )
        .execute(db);
    const same = "seq, sender, client_id, counts, sent_at, payload";
    await copy("events", `${same}, message_id`, `${same}, message_id + ${shift * IDS_PER_CONVERSATION}`);
    await copy("search_blocks", "seq, oldest_at, newest_at, signature");
    await copy("search_progress", "indexed_seq, followed_seq, dropped_seq, version");
  }

  /** Waits until at most `left` events are not indexed, and says how many those are. */
  waitUntilIndexed(left = 0): Promise<number> {
    const deadline = performance.now() + INDEXING_TIMEOUT_MS;
    return this.using(async ({ reads }) => {
      while (true) {
        const { unindexed } = await readBacklog(reads);
        if (unindexed <= left) return unindexed;
        assert(performance.now() < deadline, "The history was not indexed.");
        await sleep(POLL_MS);
      }
    });
  }

  /** The bytes that the events and the index take, each with its keys. */
  async sizes(): Promise<{ events: number; index: number }> {
    const { rows: tables } = await this.using(async ({ dialect, reads }) => {
      if (dialect === "mysql") await sql`analyze table events, search_blocks, search_progress`.execute(reads);
      return sql.raw<{ name: string; bytes: number }>(TABLE_SIZES[dialect]).execute(reads);
    });
    const sizeOf = (pattern: RegExp) =>
      tables.filter(({ name }) => pattern.test(name)).reduce((sum, { bytes }) => sum + bytes, 0);
    return { events: sizeOf(/^events$/), index: sizeOf(/^search_/) };
  }

  private async using<T>(work: (database: Database) => Promise<T>): Promise<T> {
    const { share, dataDir } = this.tidings;
    const database = share
      ? openMysql({ mysqlUrl: share.rootMysqlUrl }, createLogger("warn"))
      : openSqlite(join(dataDir, DATABASE_FILE));
    return work(database).finally(() => database.close());
  }

  private async addConversations(db: Db, userId: string, heads: number[]): Promise<void> {
    const conversations = heads.map((head, n) => ({
      conversation: this.nextKey + n,
      id: qualify("default", conversationIdOf(userId, n)),
      kind: "private" as const,
      head,
      floor_seq: 0,
      members_seq: 0,
      revised_seq: 0,
      last_message_seq: head,
      member_count: 2,
      active_at: this.timeOf(n, head, head),
      changed_at: this.timeOf(n, head, head),
    }));
    this.nextKey += heads.length;
    const members = conversations.flatMap(({ conversation }, n) =>
      [userId, peerOf(userId, n)].map((id) => ({
        conversation,
        user: qualify("default", id),
        state: "member" as const,
        from_seq: 1,
      })),
    );
    await insertAll(db, "conversations", conversations);
    await insertAll(db, "members", members);
  }

  private timeOf(n: number, head: number, seq: number): number {
    return this.now - Math.round((HISTORY_MS * (head - seq + ((n * 0.618) % 1))) / head);
  }

  private *eventsOf({ userId, corpus, firstKey, heads, uses }: Account): Generator<EventRow> {
    const blank = Message.create({ type: "text" });
    for (const [n, head] of heads.entries()) {
      const conversationId = conversationIdOf(userId, n);
      for (let seq = 1; seq <= head; seq++) {
        const index = Math.floor(this.random() * corpus.texts.length);
        uses[index]!++;
        const messageId = String((firstKey + n) * IDS_PER_CONVERSATION + seq);
        const message = { ...blank, messageId, clientId: String(seq).padStart(8, "0"), text: corpus.texts[index]! };
        const senderId = seq % 2 === 0 ? userId : peerOf(userId, n);
        yield rowOf(firstKey + n, { conversationId, seq, senderId, sentAt: this.timeOf(n, head, seq), message });
      }
    }
  }
}
