// Runs SQLite's blocking calls away from the event loop. One statement at a time comes in, and its outcome goes back.
import { parentPort, workerData } from "node:worker_threads";
import Sqlite from "libsql";
import { LRUCache } from "lru-cache";

export interface Statement {
  sql: string;
  parameters: unknown[];
  returnsRows: boolean;
}

export type StatementOutcome =
  { rows: Record<string, unknown>[]; insertId?: bigint; numAffectedRows?: bigint } | { error: string; code: unknown };

const db = new Sqlite(workerData as string);
db.exec(`
  pragma busy_timeout = 5000;
  pragma journal_mode = wal;
  pragma synchronous = full;
  pragma cache_size = -65536;
  pragma wal_autocheckpoint = 8000;
  pragma secure_delete = fast`);

const statements = new LRUCache<string, Sqlite.Statement>({
  maxSize: 1 << 21,
  sizeCalculation: (_statement, sql) => sql.length,
  memoMethod: (sql) => db.prepare(sql),
});

function run({ sql, parameters, returnsRows }: Statement): StatementOutcome {
  const statement = statements.memo(sql);
  // libsql binds a number as a real, and takes only a Buffer as a blob.
  const values = parameters.map((value) =>
    value instanceof Uint8Array
      ? Buffer.from(value.buffer, value.byteOffset, value.length)
      : Number.isInteger(value)
        ? BigInt(value as number)
        : value,
  );
  if (returnsRows) return { rows: statement.all(values) as Record<string, unknown>[] };
  const { changes, lastInsertRowid } = statement.run(values);
  return { rows: [], insertId: BigInt(lastInsertRowid), numAffectedRows: BigInt(changes) };
}

parentPort!.on("message", (statement: Statement | null) => {
  if (!statement) {
    db.close();
    return parentPort!.close();
  }
  try {
    parentPort!.postMessage(run(statement));
  } catch (error) {
    statements.delete(statement.sql);
    parentPort!.postMessage({ error: (error as Error).message, code: (error as { code?: unknown }).code });
  }
});
