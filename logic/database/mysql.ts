import {
  BinaryOperationNode,
  Kysely,
  MysqlAdapter,
  MysqlIntrospector,
  MysqlQueryCompiler,
  SelectQueryNode,
  sql,
  TableNode,
  TupleNode,
  type ColumnNode,
  type FromNode,
  type OnConflictNode,
  type QueryResult,
  type ReferenceNode,
} from "kysely";
import mysql, {
  type FieldPacket,
  type Pool,
  type PoolConnection,
  type PoolOptions,
  type ResultSetHeader,
  type RowDataPacket,
} from "mysql2/promise";
import { withDeadline } from "../../common/async/async.js";
import type { Logger } from "../../common/logger.js";
import { Conflict, DatabaseDown, DiskFull, LockTimeout, type Database, type Db } from "./database.js";
import { connectionOptions } from "./mysql-url.js";
import { driverOf, type PooledConnection, type Statement } from "./pipeline.js";

const CONNECTIONS = 8;
const QUERY_TIMEOUT_MS = 15_000;
const CONNECT_TIMEOUT_MS = 3000;
/** The server ends a writing connection that is idle this long, and with it the locks of a frozen node. */
const IDLE_LIMIT_SECONDS = 5;
/** The pool closes idle connections before the server does. */
const POOL_IDLE_MS = 2500;
/** MySQL cuts the result of `group_concat` at 1 KiB by default, and MariaDB at 1 MiB. */
const MAX_CONCAT_BYTES = 16 << 20;

/** A changed row, a duplicate key, a deadlock, and the overflow of `failUnlessFound`. */
const CONFLICTS = new Set([1020, 1062, 1213, 1690]);
const LOCK_WAIT_TIMEOUT = 1205;
/** Too many connections, a Galera node that is not ready, shutdown, a read-only server, a killed query or connection. */
const OUTAGES = new Set([1040, 1047, 1053, 1290, 1317, 1836, 1927, 4031]);
/** A full disk, and a full table, which is how InnoDB reports one. */
const NO_ROOM = new Set([1021, 1114]);
const VAR_STRING = 253;

const isDiskFull = ({ errno }: Error & { errno?: number }) => NO_ROOM.has(errno!);

class Compiler extends MysqlQueryCompiler {
  protected override visitOnConflict({ updates = [] }: OnConflictNode): void {
    this.append("on duplicate key update ");
    this.compileList(updates);
  }

  /** MariaDB takes some 400 times longer to weigh the other indexes of `members` for 999 pairs than to read them. */
  protected override visitFrom(node: FromNode): void {
    super.visitFrom(node);
    const query = this.parentNode!;
    const table = node.froms[0]!;
    const where = SelectQueryNode.is(query) ? query.where?.where : undefined;
    const isByPairs = where && BinaryOperationNode.is(where) && TupleNode.is(where.leftOperand);
    if (isByPairs && TableNode.is(table) && table.table.identifier.name === "members")
      this.append(" force index (primary)");
  }

  protected override visitReference(node: ReferenceNode): void {
    if (node.table?.table.identifier.name !== "excluded") return super.visitReference(node);
    this.append("values(");
    this.visitColumn(node.column as ColumnNode);
    this.append(")");
  }
}

function resultOf(result: RowDataPacket[] | ResultSetHeader, fields: FieldPacket[]): QueryResult<unknown> {
  if (!Array.isArray(result))
    return { rows: [], insertId: BigInt(result.insertId), numAffectedRows: BigInt(result.affectedRows) };
  // Ids are VARBINARY, the only type that compares byte for byte on every server.
  for (const { name, columnType } of fields) {
    if (columnType === VAR_STRING) for (const row of result) row[name] &&= (row[name] as Buffer).toString();
  }
  return { rows: result };
}

/** Outside a stored procedure, an overflow is the portable way to fail on a condition. */
const failUnlessFound = (rows: number) => `set @tidings_guard = 9223372036854775807 + (row_count() <> ${rows})`;

async function runTogether(connection: PoolConnection, statements: Statement[]): Promise<QueryResult<unknown>[]> {
  if (statements.length === 0) return [];
  const texts = statements.flatMap(({ sql, parameters, expectedRows }) => {
    const text = connection.format(sql, parameters);
    return expectedRows === undefined ? text : [text, failUnlessFound(expectedRows)];
  });
  const sql = texts.join(";");
  const timeout = /^(create|alter|drop) /.test(sql) ? undefined : QUERY_TIMEOUT_MS;
  const [results, fields] = await connection.query<RowDataPacket[]>({ sql, timeout });
  if (texts.length === 1) return [resultOf(results, fields)];
  let next = 0;
  return statements.map(({ expectedRows }) => {
    const i = next;
    next += expectedRows === undefined ? 1 : 2;
    return resultOf(results[i] as RowDataPacket[], (fields as unknown as FieldPacket[][] | undefined)?.[i] ?? []);
  });
}

async function runAll(connection: PoolConnection, statements: Statement[]): Promise<QueryResult<unknown>[]> {
  const large = statements.findIndex(({ isLarge }) => isLarge);
  if (large < 0) return runTogether(connection, statements);
  const before = await runTogether(connection, statements.slice(0, large));
  const { sql, parameters } = statements[large]!;
  // The driver's own time-out does not cover the preparing.
  const executed = connection.execute<ResultSetHeader>(sql, parameters as never[]);
  const [result] = await withDeadline(executed, QUERY_TIMEOUT_MS, () => new Error("no answer to an insert"));
  return [...before, resultOf(result, []), ...(await runAll(connection, statements.slice(large + 1)))];
}

async function prepare(connection: PoolConnection, forWrites: boolean): Promise<void> {
  const [galera] = await connection.query<RowDataPacket[]>(
    "show variables where variable_name = 'wsrep_on' and value = 'ON'",
  );
  const variables = [
    // Also turns off NO_BACKSLASH_ESCAPES, under which the driver's escaping would be wrong.
    "sql_mode = 'STRICT_ALL_TABLES'",
    "autocommit = 1",
    "innodb_lock_wait_timeout = 1",
    `group_concat_max_len = ${MAX_CONCAT_BYTES}`,
    ...(forWrites ? [`wait_timeout = ${IDLE_LIMIT_SECONDS}`] : []),
    ...(galera.length > 0 ? ["wsrep_sync_wait = 1"] : []),
  ];
  await connection.query(`set names utf8mb4, session ${variables.join(", session ")}`);
  await connection.query("set session transaction isolation level read committed");
}

function openPool(uri: string, forWrites: boolean, lost: (cause: Error) => void): Db {
  // Made at its first use, because its timer would keep a finished command alive.
  let pool: Pool | undefined;
  const options: PoolOptions = {
    ...connectionOptions(uri),
    connectionLimit: CONNECTIONS,
    connectTimeout: CONNECT_TIMEOUT_MS,
    ...(forWrites && { maxIdle: CONNECTIONS - 1, idleTimeout: POOL_IDLE_MS }),
    multipleStatements: forWrites,
    stringifyObjects: true,
    decimalNumbers: true,
    trace: false,
  };
  const prepared = new WeakSet();

  const down = (cause: Error) => {
    lost(cause);
    return isDiskFull(cause) ? new DiskFull(cause) : new DatabaseDown(cause);
  };
  const translate = (error: Error & { errno?: number; sqlState?: string }, connection: PoolConnection): Error => {
    if (CONFLICTS.has(error.errno!)) return new Conflict(error.message);
    if (error.errno === LOCK_WAIT_TIMEOUT) return new LockTimeout();
    // The server's own message may quote the query, and with it what people wrote.
    if (error.sqlState && !OUTAGES.has(error.errno!) && !isDiskFull(error))
      return new Error(`MySQL error ${error.errno!}: ${error.message.split(" near ")[0]!}`);
    connection.destroy();
    return down(error);
  };

  async function acquire(): Promise<PoolConnection> {
    let connection: PoolConnection | undefined;
    try {
      connection = await (pool ??= mysql.createPool(options)).getConnection();
      if (prepared.has(connection.connection)) return connection;
      await prepare(connection, forWrites);
      prepared.add(connection.connection.once("error", lost));
      return connection;
    } catch (error) {
      connection?.destroy();
      throw down(error as Error);
    }
  }

  async function borrow(): Promise<PooledConnection> {
    const connection = await acquire();
    return {
      run: (statements) =>
        runAll(connection, statements).catch((error: unknown) => Promise.reject(translate(error as Error, connection))),
      release: () => connection.release(),
    };
  }

  const driver = driverOf("begin", borrow, async () => pool?.end().catch(() => undefined));
  return new Kysely({
    dialect: {
      createDriver: () => driver,
      createAdapter: () => new MysqlAdapter(),
      createQueryCompiler: () => new Compiler(),
      createIntrospector: (db) => new MysqlIntrospector(db),
    },
  });
}

export function openMysql(
  { mysqlUrl, mysqlReplicaUrl }: { mysqlUrl: string; mysqlReplicaUrl?: string },
  log: Logger,
): Database {
  const listeners: (() => void)[] = [];
  let loggedAt = -Infinity;
  const report = (cause: Error) => {
    if (performance.now() - loggedAt < 5000) return;
    loggedAt = performance.now();
    log.warn(
      { cause: cause.message },
      isDiskFull(cause) ? "the database's disk is full" : "no connection to the database",
    );
  };
  const lost = (cause: Error) => {
    report(cause);
    for (const forget of listeners) forget();
  };
  const writes = openPool(mysqlUrl, true, lost);
  const reads = openPool(mysqlUrl, false, lost);
  const replica = mysqlReplicaUrl ? openPool(mysqlReplicaUrl, false, report) : undefined;
  const lockName = sql`sha2(concat('tidings schema ', database()), 224)`;

  return {
    dialect: "mysql",
    writes,
    reads,
    replica,
    exclusively: (work) =>
      reads.connection().execute(async (db) => {
        let isHeld = false;
        while (!isHeld) {
          const { rows } = await sql<{ held: number }>`select get_lock(${lockName}, 1) as held`.execute(db);
          isHeld = rows[0]?.held === 1;
        }
        try {
          await work(db);
        } finally {
          await sql`do release_lock(${lockName})`.execute(db);
        }
      }),
    onConnectionLost: (forget) => void listeners.push(forget),
    async close() {
      await Promise.all([writes.destroy(), reads.destroy(), replica?.destroy()]);
    },
  };
}
