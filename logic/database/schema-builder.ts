import {
  sql,
  type ColumnDataType,
  type ColumnDefinitionBuilder,
  type CreateTableBuilder,
  type Expression,
} from "kysely";
import type { Database, Db } from "./database.js";

export interface Column {
  type: ColumnDataType | Expression<unknown>;
  isNullable?: boolean;
  /** Its default value. */
  fallback?: string | number;
  /** It came after its table, so older rows and exports lack it. */
  isAdded?: boolean;
}

/** A string that compares byte for byte. */
export const bytesOf = (length: number): Column => ({ type: `varbinary(${length})` });
export const ID = bytesOf(128);
/** An app's name, a slash and an id. */
export const USER = bytesOf(161);
/** Long enough for a qualified private id whose users are all escapes. */
export const CONVERSATION_ID = bytesOf(810);
export const NUMBER: Column = { type: "bigint" };
export const ZERO: Column = { type: "bigint", fallback: 0 };
export const FLAG: Column = { type: "smallint", fallback: 0 };
export const BLOB: Column = { type: sql`longblob` };
export const nullable = (column: Column): Column => ({ ...column, isNullable: true });

export interface TableShape {
  columns: Record<string, Column>;
  /** `serial` adds an auto-incremented `id` as the key. */
  key: string[] | "serial";
  unique?: Record<string, string[]>;
  indexes?: Record<string, string[]>;
  /** Most rows have 1 to 4 KB. Stored by its key, each would take a whole page of SQLite's. */
  hasLargeRows?: boolean;
}

function constrain(builder: ColumnDefinitionBuilder, { isNullable, fallback }: Column): ColumnDefinitionBuilder {
  const required = isNullable ? builder : builder.notNull();
  return fallback === undefined ? required : required.defaultTo(fallback);
}

/** MySQL cannot roll a schema change back, so each step may be run again after a migration that was cut short. */
export class SchemaBuilder {
  /** The tables that it has been asked for. */
  readonly shapes = new Map<string, TableShape>();

  constructor(
    readonly db: Db,
    private readonly dialect: Database["dialect"],
  ) {}

  async createTable(name: string, shape: TableShape): Promise<void> {
    this.shapes.set(name, shape);
    const { columns, key, unique = {}, indexes = {} } = shape;
    let table: CreateTableBuilder<string, string> = this.db.schema.createTable(name).ifNotExists();
    if (key === "serial") table = table.addColumn("id", "bigint", (column) => column.primaryKey().autoIncrement());
    for (const [columnName, column] of Object.entries(columns))
      table = table.addColumn(columnName, column.type, (builder) => constrain(builder, column));
    if (key !== "serial") table = table.addPrimaryKeyConstraint(`${name}_key`, key);
    if (this.dialect === "mysql") table = table.modifyEnd(sql`engine = InnoDB row_format = dynamic`);
    else if (key !== "serial" && !shape.hasLargeRows) table = table.modifyEnd(sql`without rowid`);
    await table.execute();
    for (const [index, parts] of Object.entries(unique)) await this.createIndex(name, index, parts, true);
    for (const [index, parts] of Object.entries(indexes)) await this.createIndex(name, index, parts, false);
  }

  /** The column is nullable or has a default, because existing rows and older releases give it no value. */
  async addColumn(table: string, name: string, column: Column): Promise<void> {
    if (!column.isNullable && column.fallback === undefined)
      throw new Error(`the added column ${table}.${name} must be nullable or have a default`);
    this.reshape(table, name, { ...column, isAdded: true });
    const alter = this.db.schema
      .alterTable(table)
      .addColumn(name, column.type, (builder) => constrain(builder, column));
    await alter.execute().catch((error: unknown) => {
      if (!/duplicate column name/i.test(String(error))) throw error;
    });
  }

  /** SQLite enforces no length, so there it changes only the shape. */
  async widenColumn(table: string, name: string, column: Column): Promise<void> {
    this.reshape(table, name, column);
    if (this.dialect === "sqlite") return;
    await this.db.schema
      .alterTable(table)
      .modifyColumn(name, column.type, (builder) => constrain(builder, column))
      .execute();
  }

  async createIndex(table: string, index: string, columns: string[], isUnique: boolean): Promise<void> {
    const name = `${table}_${index}`;
    const builder = this.db.schema.createIndex(name).on(table).columns(columns);
    await (isUnique ? builder.unique() : builder).execute().catch((error: unknown) => {
      if (!/Duplicate key name|already exists/.test(String(error))) throw error;
    });
  }

  private reshape(table: string, name: string, column: Column): void {
    // There is no shape if an earlier run made the table.
    const shape = this.shapes.get(table);
    if (!shape) return;
    const columns = { ...shape.columns, [name]: { ...shape.columns[name], ...column } };
    this.shapes.set(table, { ...shape, columns });
  }
}
