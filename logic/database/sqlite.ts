import { once } from "node:events";
import { Worker } from "node:worker_threads";
import {
  Kysely,
  SqliteAdapter,
  SqliteIntrospector,
  SqliteQueryCompiler,
  TupleNode,
  type DataTypeNode,
  type SelectModifierNode,
  type ValueListNode,
} from "kysely";
import { Conflict, connectionOf, DatabaseDown, driverOf, LockTimeout, type Database, type Db } from "./database.js";
import type { Statement, StatementOutcome } from "./sqlite-worker.js";

class Compiler extends SqliteQueryCompiler {
  /** There is one writer at a time, so rows need no locks. */
  protected override visitSelectModifier(node: SelectModifierNode): void {
    if (node.modifier !== "ForUpdate" && node.modifier !== "SkipLocked") super.visitSelectModifier(node);
  }

  /** SQLite would give a VARBINARY column numeric affinity, and turn the id `007` into 7. */
  protected override visitDataType({ dataType }: DataTypeNode): void {
    this.append(dataType.startsWith("varbinary") ? "text" : "integer");
  }

  /** A plain list of tuples makes SQLite scan the table. In this form it uses the key. */
  protected override visitValueList(node: ValueListNode): void {
    if (!node.values[0] || !TupleNode.is(node.values[0])) return super.visitValueList(node);
    this.append("(select * from (values ");
    this.compileList(node.values);
    this.append("))");
  }
}

function errorOf({ error, code }: { error: string; code: unknown }): Error {
  if (/CONSTRAINT_(UNIQUE|PRIMARYKEY)/.test(String(code))) return new Conflict(error);
  if (/BUSY/.test(String(code))) return new LockTimeout();
  return /FULL|IOERR/.test(String(code)) ? new DatabaseDown(new Error(error)) : new Error(error);
}

function openConnection(path: string): Db {
  let worker: Worker | undefined;
  let settle: (outcome: StatementOutcome) => void;
  const connection = connectionOf(async ({ sql, parameters }) => {
    worker ??= new Worker(new URL("sqlite-worker.js", import.meta.url), { workerData: path }).on(
      "message",
      (outcome: StatementOutcome) => settle(outcome),
    );
    const statement: Statement = {
      sql,
      parameters: parameters as unknown[],
      returnsRows: /^(select|with|explain)/.test(sql),
    };
    const outcome = await new Promise<StatementOutcome>((resolve) => {
      settle = resolve;
      worker!.postMessage(statement);
    });
    if ("error" in outcome) throw errorOf(outcome);
    for (const row of outcome.rows) {
      for (const column in row) if (row[column] instanceof ArrayBuffer) row[column] = Buffer.from(row[column]);
    }
    return outcome;
  });

  let free: Promise<void> = Promise.resolve();
  let release: () => void;
  const acquireConnection = async () => {
    const previous = free;
    let releaseMine!: () => void;
    free = new Promise((resolve) => (releaseMine = resolve));
    await previous;
    release = releaseMine;
    return connection;
  };
  const driver = driverOf("begin immediate", {
    acquireConnection,
    releaseConnection: () => Promise.resolve(release()),
    async destroy() {
      await acquireConnection();
      worker?.postMessage(null);
      if (worker) await once(worker, "exit");
    },
  });

  return new Kysely({
    dialect: {
      createDriver: () => driver,
      createAdapter: () => new SqliteAdapter(),
      createQueryCompiler: () => new Compiler(),
      createIntrospector: (db) => new SqliteIntrospector(db),
    },
  });
}

export function openSqlite(path: string): Database {
  const writes = openConnection(path);
  const reads = openConnection(path);
  return {
    dialect: "sqlite",
    writes,
    reads,
    exclusively: (work) => writes.transaction().execute(work),
    onConnectionLost: () => undefined,
    async close() {
      await reads.destroy();
      await writes.destroy();
    },
  };
}
