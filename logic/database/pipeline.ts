// A round trip costs more than most statements, so a transaction holds back those whose results it does not need yet.
import { CompiledQuery, type DatabaseConnection, type Driver, type QueryResult } from "kysely";
import type { Db } from "./database.js";

export type Outcome = QueryResult<unknown>;

/** From here on, what MySQL saves by not parsing values is worth a round trip. */
export const LARGE_STATEMENT_BYTES = 96 << 10;

export interface Statement extends CompiledQuery {
  /** It has many or long values, and one of a few texts, which may be kept prepared. */
  isLarge?: boolean;
  /** Unless it finds this many rows, it fails as a `Conflict`. The adapter checks, so a commit can follow in the same trip. */
  expectedRows?: number;
}

const EMPTY_STATEMENT = CompiledQuery.raw("");

/** Like `CompiledQuery.raw`, which takes several times as long, since it builds and freezes a tree for the text. */
export const rawStatement = (sql: string, parameters: readonly unknown[]): Statement => ({
  query: EMPTY_STATEMENT.query,
  queryId: EMPTY_STATEMENT.queryId,
  sql,
  parameters,
  isLarge: false,
  expectedRows: undefined,
});

/** A connection taken from an adapter's pool. */
export interface PooledConnection {
  /** Runs statements in order, in as few round trips as pays, and stops at the first that fails. */
  run(statements: Statement[]): Promise<Outcome[]>;
  release(): void;
}

interface Deferrable extends Statement {
  /** Marks a statement that may wait. It gets the outcome by the time the transaction has committed. */
  onOutcome?: (outcome: Outcome) => void;
}

const NOTHING_YET: Outcome = { rows: [] };
const ignore = () => undefined;

/** In a transaction, the statement goes with the next one that is awaited, which also gets its error. */
export async function defer(
  db: Db,
  { query, queryId, sql, parameters, isLarge, expectedRows }: Statement,
  onOutcome: (outcome: Outcome) => void = ignore,
): Promise<void> {
  const statement: Deferrable = { query, queryId, sql, parameters, isLarge, expectedRows, onOutcome };
  // `db.executeQuery` would add two layers of promises, for plugins and a log that are not used.
  await db.getExecutor().provideConnection((connection) => connection.executeQuery(statement));
}

class Pipeline implements DatabaseConnection {
  /** Set during a transaction. */
  deferred: Deferrable[] | undefined;

  constructor(readonly connection: PooledConnection) {}

  async executeQuery<Row>(statement: Deferrable): Promise<QueryResult<Row>> {
    if (!statement.onOutcome || !this.deferred) return (await this.flush(statement)) as QueryResult<Row>;
    this.deferred.push(statement);
    return NOTHING_YET as QueryResult<Row>;
  }

  async flush(last: Deferrable): Promise<Outcome> {
    const statements = [...(this.deferred?.splice(0) ?? []), last];
    const outcomes = await this.connection.run(statements);
    statements.forEach(({ onOutcome }, i) => onOutcome?.(outcomes[i]!));
    return outcomes.at(-1)!;
  }

  streamQuery(): never {
    throw new Error("queries are paged, not streamed");
  }
}

export function driverOf(begin: string, borrow: () => Promise<PooledConnection>, destroy: () => Promise<void>): Driver {
  const BEGIN = CompiledQuery.raw(begin);
  const COMMIT = CompiledQuery.raw("commit");
  const ROLLBACK = CompiledQuery.raw("rollback");
  return {
    init: () => Promise.resolve(),
    destroy,
    acquireConnection: async () => new Pipeline(await borrow()),
    releaseConnection(pipeline: Pipeline) {
      pipeline.connection.release();
      return Promise.resolve();
    },
    beginTransaction(pipeline: Pipeline) {
      pipeline.deferred = [BEGIN];
      return Promise.resolve();
    },
    async commitTransaction(pipeline: Pipeline) {
      await pipeline.flush(COMMIT);
      pipeline.deferred = undefined;
    },
    async rollbackTransaction(pipeline: Pipeline) {
      pipeline.deferred = undefined;
      // It fails only when the transaction is already gone, and must not hide the error that led to it.
      await pipeline.flush(ROLLBACK).catch(ignore);
    },
  };
}
