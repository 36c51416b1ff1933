import { once } from "node:events";
import { Worker } from "node:worker_threads";
import {
  Kysely,
  SqliteAdapter,
  SqliteIntrospector,
  SqliteQueryCompiler,
  TupleNode,
  ValueListNode,
  type BinaryOperationNode,
  type DataTypeNode,
  type SelectModifierNode,
  type ValueNode,
} from "kysely";
import { Pool } from "../../common/async/pool.js";
import { Conflict, DatabaseDown, DiskFull, LockTimeout, type Database, type Db } from "./database.js";
import { driverOf, type PooledConnection } from "./pipeline.js";
import type { Statement, WorkerData, WorkerReply } from "./sqlite-worker.js";

/** With only one, every read would wait for the slowest. They open only when reads overlap. */
const READ_CONNECTIONS = 3;

class Compiler extends SqliteQueryCompiler {
  /** There is one writer at a time, so rows need no locks. */
  protected override visitSelectModifier(node: SelectModifierNode): void {
    if (node.modifier !== "ForUpdate" && node.modifier !== "SkipLocked") super.visitSelectModifier(node);
  }

  /** SQLite would give BINARY and VARBINARY numeric affinity, and turn the id `007` into 7. */
  protected override visitDataType({ dataType }: DataTypeNode): void {
    if (dataType === "binary") this.append("blob");
    else this.append(dataType.startsWith("varbinary") ? "text" : "integer");
  }

  /**
   * A plain list of tuples makes SQLite scan the table. As a subquery it uses the key, but judges every column by the
   * first one's affinity: only with a text first, and cast, does it use both the key's texts and its numbers.
   */
  protected override visitBinaryOperation(node: BinaryOperationNode): void {
    const { leftOperand: columns, rightOperand: list } = node;
    if (!TupleNode.is(columns) || !ValueListNode.is(list)) return super.visitBinaryOperation(node);
    const isText = (list.values[0] as TupleNode).values.map((each) => typeof (each as ValueNode).value === "string");
    const order = [...isText.keys()].sort((a, b) => Number(isText[b]) - Number(isText[a]));
    const selected = order.map((index) => (isText[index] ? `cast(column${index + 1} as text)` : `column${index + 1}`));
    this.visitTuple({ ...columns, values: order.map((index) => columns.values[index]!) });
    this.append(` in (select ${selected.join()} from (values `);
    this.compileList(list.values);
    this.append("))");
  }
}

function errorOf({ error, code }: { error: string; code: unknown }): Error {
  if (/CONSTRAINT_(UNIQUE|PRIMARYKEY)|CHANGED/.test(String(code))) return new Conflict(error);
  if (/BUSY/.test(String(code))) return new LockTimeout();
  if (/FULL|IOERR_SHMSIZE/.test(String(code))) return new DiskFull(new Error(error));
  return /IOERR/.test(String(code)) ? new DatabaseDown(new Error(error)) : new Error(error);
}

/** A connection, in a thread that starts at its first use. */
function openConnection(workerData: WorkerData) {
  let worker: Worker | undefined;
  let settle: (reply: WorkerReply) => void;

  const run: PooledConnection["run"] = async (statements) => {
    worker ??= new Worker(new URL("sqlite-worker.js", import.meta.url), { workerData }).on(
      "message",
      (reply: WorkerReply) => settle(reply),
    );
    const reply = await new Promise<WorkerReply>((resolve) => {
      settle = resolve;
      worker!.postMessage(
        statements.map(({ sql, parameters, expectedRows }): Statement => ({ sql, parameters, expectedRows })),
      );
    });
    if ("error" in reply) throw errorOf(reply);
    for (const row of reply.flatMap(({ rows }) => rows)) {
      for (const column in row) if (row[column] instanceof ArrayBuffer) row[column] = Buffer.from(row[column]);
    }
    return reply;
  };

  async function close(): Promise<void> {
    worker?.postMessage(null);
    if (worker) await once(worker, "exit");
  }
  return { run, close };
}

function openPool(workerData: WorkerData, size: number): Db {
  const connections = Array.from({ length: size }, () => openConnection(workerData));
  const pool = new Pool([...connections]);

  async function borrow(): Promise<PooledConnection> {
    const connection = await pool.take();
    return { run: connection.run, release: () => pool.put(connection) };
  }

  const driver = driverOf("begin immediate", borrow, async () => {
    await Promise.all(connections.map(() => pool.take()));
    for (const connection of connections) await connection.close();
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

/**
 * Only the process that has claimed the data folder may use `writes`. SQLite before 3.51.3, as libsql has it, can
 * corrupt the database when one connection checkpoints while another writes or checkpoints.
 */
export function openSqlite(path: string): Database {
  const writes = openPool({ path, isReadOnly: false }, 1);
  const reads = openPool({ path, isReadOnly: true }, READ_CONNECTIONS);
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
