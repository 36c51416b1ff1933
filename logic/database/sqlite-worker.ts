// Runs SQLite's blocking calls away from the event loop. Statements come in, and their outcomes go back.
import { parentPort, workerData } from "node:worker_threads";
import Sqlite from "libsql";
import { LRUCache } from "lru-cache";

export interface Statement {
  sql: string;
  parameters: readonly unknown[];
  expectedRows?: number;
}

interface StatementOutcome {
  rows: Record<string, unknown>[];
  insertId?: bigint;
  numAffectedRows?: bigint;
}

export interface WorkerData {
  path: string;
  isReadOnly: boolean;
}

export type WorkerReply = StatementOutcome[] | { error: string; code: unknown };

/** Frequent checkpoints are short. With only the automatic ones, one send in fifty waited long under a light load. */
const COMMITS_PER_CHECKPOINT = 64;
/** Each user's list entry changes pages of its own, so a step that changes many members is checkpointed at once. */
const LIST_ITEMS_PER_CHECKPOINT = 100;
/** A large value has pages of its own too. */
const LARGE_VALUE_BYTES = 2048;
const LARGE_BYTES_PER_CHECKPOINT = 512 << 10;
/** All since the last checkpoint. */
let commits = 0;
let listItems = 0;
let largeBytes = 0;

/** A reader's cache is emptied by every commit, so a large one would only hold memory. */
const CACHE_KIB = { writer: 64 << 10, reader: 8 << 10 };

const { path, isReadOnly } = workerData as WorkerData;
const db = new Sqlite(path);
db.exec(`
  pragma busy_timeout = 5000;
  pragma journal_mode = wal;
  pragma synchronous = full;
  pragma cache_size = -${isReadOnly ? CACHE_KIB.reader : CACHE_KIB.writer};
  pragma wal_autocheckpoint = 32000;
  pragma secure_delete = on;
  pragma query_only = ${isReadOnly}`);

const statements = new LRUCache<string, Sqlite.Statement>({
  maxSize: 1 << 21,
  sizeCalculation: (_statement, sql) => sql.length,
  // Any error ends the transaction anyway, and this spares SQLite a copy of every page that the statement changes.
  memoMethod: (sql) => db.prepare(sql.replace(/^(insert|update) /, "$1 or rollback ")),
});

/** libsql binds a number as a real, and takes only a Buffer as a blob. */
function bindable(value: unknown): unknown {
  if (value instanceof Uint8Array) return Buffer.from(value.buffer, value.byteOffset, value.length);
  return Number.isInteger(value) ? BigInt(value as number) : value;
}

function bytesOfLarge(values: unknown[]): number {
  let bytes = 0;
  for (const value of values) if (value instanceof Buffer && value.length >= LARGE_VALUE_BYTES) bytes += value.length;
  return bytes;
}

function run({ sql, parameters, expectedRows }: Statement): StatementOutcome {
  const statement = statements.memo(sql);
  const values = parameters.map(bindable);
  if (/^\s*(select|with|explain|pragma)\s/.test(sql))
    return { rows: statement.all(values) as Record<string, unknown>[] };
  const { changes, lastInsertRowid } = statement.run(values);
  if (sql.startsWith('insert into "list_items"')) listItems += changes;
  // Each commit's outbox row is deleted soon, and the next rows use its pages again.
  if (!sql.startsWith("insert into outbox")) largeBytes += bytesOfLarge(values);
  if (changes !== (expectedRows ?? changes)) throw Object.assign(new Error("a row has changed"), { code: "CHANGED" });
  return { rows: [], insertId: BigInt(lastInsertRowid), numAffectedRows: BigInt(changes) };
}

function checkpointIfDue(): void {
  commits++;
  const hasManyPages = listItems >= LIST_ITEMS_PER_CHECKPOINT || largeBytes >= LARGE_BYTES_PER_CHECKPOINT;
  if (commits < COMMITS_PER_CHECKPOINT && !hasManyPages) return;
  commits = 0;
  listItems = 0;
  largeBytes = 0;
  db.exec("pragma wal_checkpoint(passive)");
}

parentPort!.on("message", (batch: Statement[] | null) => {
  if (!batch) {
    db.close();
    return parentPort!.close();
  }
  try {
    if (!isReadOnly && batch[0]!.sql === "begin immediate") checkpointIfDue();
    parentPort!.postMessage(batch.map(run));
  } catch (error) {
    // libsql may leave a failed statement unreset.
    for (const { sql } of batch) statements.delete(sql);
    parentPort!.postMessage({ error: (error as Error).message, code: (error as { code?: unknown }).code });
  }
});
