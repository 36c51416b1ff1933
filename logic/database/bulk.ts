// Many rows in few statements.
import { sql, type CompiledQuery, type DialectAdapter, type Expression, type Insertable, type SqlBool } from "kysely";
import { batched } from "../../common/async/batched.js";
import { chunks } from "../../common/collections.js";
import type { Db } from "./database.js";
import { defer, LARGE_STATEMENT_BYTES, rawStatement } from "./pipeline.js";
import type { Tables } from "./tables.js";

/** From 1,000 values on, MariaDB turns an IN list into a join. */
const KEYS_PER_SELECT = 999;
/** MariaDB's time to plan a list of tuples grows faster than its length: 499 took 40 times as long as 100. */
const TUPLES_PER_SELECT = 100;
/** Few enough that SQLite keeps a prepared statement for every length. They all go in one round trip anyway. */
const ROWS_PER_SMALL_INSERT = 128;
const ROWS_PER_LARGE_INSERT = 1024;
/** About what a value costs besides its bytes. */
const VALUE_BYTES = 16;
/** A packet over 16 MiB closes a MariaDB connection. */
const BYTES_PER_INSERT = 1 << 20;

export async function selectInChunks<Key, Row>(
  keys: readonly Key[],
  select: (keys: Key[]) => { execute(): Promise<Row[]> },
) {
  const rows: Row[] = [];
  for (const chunk of chunks(keys, Array.isArray(keys[0]) ? TUPLES_PER_SELECT : KEYS_PER_SELECT))
    rows.push(...(await select(chunk).execute()));
  return rows;
}

/** Makes a query for one item from a query for many. Calls that come together, on one pool, share a round trip. */
export function batchedQuery<Item, Result>(forMany: (db: Db, items: Item[]) => Promise<Result[]>) {
  const byPool = new WeakMap<Db, (item: Item) => Promise<Result>>();
  return (db: Db, item: Item): Promise<Result> => {
    if (!byPool.has(db))
      byPool.set(
        db,
        batched((items) => forMany(db, items)),
      );
    return byPool.get(db)!(item);
  };
}

/** `(a, b) in ((1, 2), (3, 4))`, in a form for which every server uses the key. */
export const tuplesIn = (columns: string[], tuples: readonly (readonly unknown[])[]): Expression<SqlBool> => ({
  expressionType: undefined,
  toOperationNode: () => ({
    kind: "BinaryOperationNode",
    leftOperand: { kind: "TupleNode", values: columns.map((column) => sql.ref(column).toOperationNode()) },
    operator: { kind: "OperatorNode", operator: "in" },
    rightOperand: {
      kind: "ValueListNode",
      values: tuples.map((tuple) => ({
        kind: "TupleNode",
        values: tuple.map((value) => ({ kind: "ValueNode", value })),
      })),
    },
  }),
});

type Template = [start: string, end: string];

/** For each dialect, the text before and after the values of each kind of statement that `writeRows` has compiled. */
const templates = new WeakMap<DialectAdapter, Map<string, Template>>();

function templateOf(db: Db, kind: string, tuple: string, compile: () => CompiledQuery): Template {
  const { adapter } = db.getExecutor();
  if (!templates.has(adapter)) templates.set(adapter, new Map());
  const known = templates.get(adapter)!;
  if (!known.has(kind)) known.set(kind, compile().sql.split(tuple) as Template);
  return known.get(kind)!;
}

/** The query builder takes several microseconds a row, so it compiles one row once, and that row's text is repeated. */
async function writeRows<Row extends object>(
  db: Db,
  kind: string,
  rows: Row[],
  compileOne: (row: Row) => CompiledQuery,
): Promise<void> {
  if (rows.length === 0) return;
  const columns = Object.keys(rows[0]!) as (keyof Row)[];
  const tuple = `(${"?, ".repeat(columns.length - 1)}?)`;
  const [start, end] = templateOf(db, `${kind}: ${columns.join()}`, tuple, () => compileOne(rows[0]!));
  // A null counts as a blob column, since another row may have bytes there.
  const blobs = columns.filter((column) => typeof rows[0]![column] === "object");
  const sizes = rows.map((row) =>
    blobs.reduce(
      (bytes, column) => bytes + ((row[column] as Uint8Array | null)?.length ?? 0),
      columns.length * VALUE_BYTES,
    ),
  );
  for (let next = 0; next < rows.length;) {
    const { count, isLarge } = nextInsert(sizes, next);
    const parameters: unknown[] = [];
    const stop = next + count;
    for (; next < stop; next++) for (const column of columns) parameters.push(rows[next]![column]);
    const text = start + `${tuple},`.repeat(count - 1) + tuple + end;
    await defer(db, { ...rawStatement(text, parameters), isLarge });
  }
}

/** A large insert has a power of two of rows, so that few texts need preparing. */
function nextInsert(sizes: number[], first: number): { count: number; isLarge: boolean } {
  let count = 0;
  let bytes = 0;
  while (first + count < sizes.length && count < ROWS_PER_LARGE_INSERT && bytes < BYTES_PER_INSERT) {
    bytes += sizes[first + count]!;
    count++;
  }
  const isLarge = bytes >= LARGE_STATEMENT_BYTES;
  return { count: isLarge ? 2 ** Math.floor(Math.log2(count)) : Math.min(count, ROWS_PER_SMALL_INSERT), isLarge };
}

/** Every row must have the same columns, and plain values. In a transaction the statements are deferred. */
export const insertAll = <Name extends keyof Tables>(db: Db, table: Name, rows: Insertable<Tables[Name]>[]) =>
  writeRows(db, table, rows, (row) => db.insertInto(table).values(row).compile());

/** Like `insertAll`. Where the `key` exists, it sets the rows' other columns, and leaves the table's remaining ones alone. */
export function upsertAll<Name extends keyof Tables>(
  db: Db,
  table: Name,
  key: (keyof Tables[Name] & string)[],
  rows: Insertable<Tables[Name]>[],
): Promise<void> {
  return writeRows(db, `${table} by ${key.join()}`, rows, (row) => {
    const others = Object.keys(row).filter((column) => !(key as string[]).includes(column));
    const updates = Object.fromEntries(others.map((column) => [column, sql.ref(`excluded.${column}`)]));
    const insert = db.insertInto(table).values(row);
    return insert.onConflict((conflict) => conflict.columns(key).doUpdateSet(updates as never)).compile();
  });
}
