// Many rows in few statements.
import { sql, type Expression, type Insertable, type SqlBool } from "kysely";
import { chunks } from "../../common/collections.js";
import type { Db } from "./database.js";
import type { Tables } from "./tables.js";

/** From 1,000 values on, MariaDB turns an IN list into a join. SQLite takes 32,766 parameters. */
const ROWS_PER_STATEMENT = 999;

export async function selectInChunks<Key, Row>(
  keys: readonly Key[],
  select: (keys: Key[]) => { execute(): Promise<Row[]> },
) {
  const rows: Row[] = [];
  for (const chunk of chunks(keys, ROWS_PER_STATEMENT)) rows.push(...(await select(chunk).execute()));
  return rows;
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

export async function insertAll<Name extends keyof Tables>(
  db: Db,
  table: Name,
  rows: Insertable<Tables[Name]>[],
): Promise<void> {
  for (const chunk of chunks(rows, ROWS_PER_STATEMENT)) await db.insertInto(table).values(chunk).execute();
}

/** Inserts rows. Where the `key` exists, it sets the rows' other columns, and leaves the table's remaining ones alone. */
export async function upsertAll<Name extends keyof Tables>(
  db: Db,
  table: Name,
  key: (keyof Tables[Name] & string)[],
  rows: Insertable<Tables[Name]>[],
): Promise<void> {
  const others = Object.keys(rows[0] ?? {}).filter((column) => !(key as string[]).includes(column));
  const updates = Object.fromEntries(others.map((column) => [column, sql.ref(`excluded.${column}`)]));
  for (const chunk of chunks(rows, ROWS_PER_STATEMENT)) {
    await db
      .insertInto(table)
      .values(chunk)
      .onConflict((conflict) => conflict.columns(key as never).doUpdateSet(updates as never))
      .execute();
  }
}
