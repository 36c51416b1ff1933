// What an export carries, and how each column is written in JSON. The migrations say which tables there are.
import { DummyDriver, Kysely, sql, SqliteAdapter, SqliteIntrospector, SqliteQueryCompiler } from "kysely";
import { descriptors } from "../../common/codec/descriptors.js";
import { isObject, jsonReader, jsonWriter } from "../../common/codec/json.js";
import { asBuffer, decode, encode, type Codec } from "../../common/codec/protobuf.js";
import { ConversationMeta } from "../../proto/gen/tidings/internal/v1/stored.js";
import { Event, ThreadSummary } from "../../proto/gen/tidings/v1/event.js";
import { Report, SetWordFilterRequest } from "../../proto/gen/tidings/v1/moderation.js";
import { AuditEntry } from "../../proto/gen/tidings/v1/operators.js";
import { Profile } from "../../proto/gen/tidings/v1/people.js";
import { ListItem } from "../../proto/gen/tidings/v1/sync.js";
import { MIGRATIONS } from "../database/migrate.js";
import { NUMBER, SchemaBuilder, type Column, type TableShape } from "../database/schema-builder.js";
import type { Tables } from "../database/tables.js";
import { refuse, type Line } from "./line-file.js";

/** The tables that an export leaves out, and why. It carries all others. */
export const TRANSIENT: Partial<Record<keyof Tables, string>> = {
  installation: "Each database has its own epoch and partitions. The secret is in the export's first line.",
  outbox: "It holds deliveries to connections that the move ends. Clients catch up by syncing.",
  feed_turns: "It names nodes of the old installation.",
  pending_acks: "It names nodes of the old installation, and connections that the move ends.",
  notification_jobs: "It holds standalone's queues, which a cluster keeps in RabbitMQ.",
  operator_sessions: "Operators sign in to the new installation afresh.",
  pairs: "It holds only locks, and a commit makes a missing row again.",
  erasures: "It only makes it quicker to erase a user again.",
  profile_pauses: "It delays announcements to connections that the move ends.",
  badges: "The next notification writes a user's row again.",
  user_activity: "It is a short record of what happened at the old installation.",
  notification_records: "It is a short record of what happened at the old installation.",
  just_erased: "It guards against late reports from the old installation's nodes.",
  search_blocks: "The new installation indexes the log itself.",
  search_progress: "The new installation indexes the log itself.",
  inboxes: "The new installation indexes its large accounts itself.",
  inbox_entries: "The new installation indexes its large accounts itself.",
};

/** How one column is written in JSON, and read back. */
interface ColumnCodec {
  toJson(stored: never): string;
  fromJson(json: unknown, name: string): unknown;
  /** It is past 2^53, so the database must hand it over as text. */
  isWide?: boolean;
}

function protobuf<Message extends object>(codec: Codec<Message>, typeName: string): ColumnCodec {
  const type = descriptors.getMessage(`tidings.${typeName}`)!;
  const [read, write] = [jsonReader(type), jsonWriter(type)];
  return {
    toJson: (stored: Uint8Array) => write(decode(codec, stored)),
    fromJson: (json, name) =>
      isObject(json) ? encode(codec, read(json) as Message) : refuse(`${name} must be an object.`),
  };
}

const plain = (what: string, fits: (json: unknown) => boolean): ColumnCodec => ({
  toJson: JSON.stringify,
  fromJson: (json, name) => (fits(json) ? json : refuse(`${name} must be ${what}.`)),
});

const BASE64 = plain("base64", (json) => typeof json === "string" && !/[^\w+/=-]/.test(json));

const SPECIAL_CODECS: Record<string, ColumnCodec> = {
  "audit.payload": protobuf(AuditEntry, "v1.AuditEntry"),
  "conversations.details": protobuf(ConversationMeta, "internal.v1.ConversationMeta"),
  "events.payload": protobuf(Event, "v1.Event"),
  "events.message_id": {
    ...plain("a string of digits", (json) => typeof json === "string" && /^\d{1,19}$/.test(json)),
    isWide: true,
  },
  // The entries that it vouches for are left out.
  "members.indexed_in": { toJson: () => "0", fromJson: () => 0 },
  "list_items.payload": protobuf(ListItem, "v1.ListItem"),
  "reports.payload": protobuf(Report, "v1.Report"),
  "threads.summary": protobuf(ThreadSummary, "v1.ThreadSummary"),
  "thread_events.summary": protobuf(ThreadSummary, "v1.ThreadSummary"),
  "word_filters.payload": protobuf(SetWordFilterRequest, "v1.SetWordFilterRequest"),
  "users.profile": protobuf(Profile, "v1.Profile"),
};

function codecOf({ type }: Column): ColumnCodec {
  if (typeof type !== "string") {
    return {
      toJson: (stored: Uint8Array) => `"${asBuffer(stored).toString("base64")}"`,
      fromJson: (json, name) => Buffer.from(BASE64.fromJson(json, name) as string, "base64"),
    };
  }
  const maxBytes = Number(/^varbinary\((\d+)/.exec(type)?.[1]);
  return maxBytes
    ? plain(
        `text of at most ${maxBytes} bytes`,
        (json) => typeof json === "string" && Buffer.byteLength(json) <= maxBytes,
      )
    : plain("a whole number", Number.isSafeInteger);
}

export class ExportedTable {
  readonly key: string[];
  private readonly columns: (Column & { name: string; codec: ColumnCodec })[];

  constructor(
    readonly name: string,
    { columns, key }: TableShape,
  ) {
    this.key = key === "serial" ? ["id"] : key;
    this.columns = Object.entries({ ...(key === "serial" && { id: NUMBER }), ...columns }).map(([column, shape]) => ({
      ...shape,
      name: column,
      codec: SPECIAL_CODECS[`${name}.${column}`] ?? codecOf(shape),
    }));
  }

  get selection() {
    return this.columns.map(({ name, codec }) =>
      (codec.isWide ? sql`cast(${sql.ref(name)} as char)` : sql.ref(name)).as(name),
    );
  }

  lineOf(row: Line): string {
    const values = this.columns.map(
      ({ name, codec }) => `"${name}":${row[name] === null ? "null" : codec.toJson(row[name] as never)}`,
    );
    return `{"type":"row","table":"${this.name}","values":{${values.join()}}}\n`;
  }

  rowOf(values: unknown): Line {
    if (!isObject(values)) refuse("values must be an object.");
    const row: Line = {};
    for (const { name, isNullable, isAdded, fallback = null, codec } of this.columns) {
      const value = values[name];
      if (isAdded && value === undefined) row[name] = fallback;
      else row[name] = isNullable && value === null ? null : codec.fromJson(value, name);
    }
    for (const name in values) if (!Object.hasOwn(row, name)) refuse(`${this.name} has no column ${name}.`);
    return row;
  }
}

/** Runs the migrations on no database, to learn what they make. */
export async function exportedTables(): Promise<Map<string, ExportedTable>> {
  const nowhere = new Kysely<Tables>({
    dialect: {
      createDriver: () => new DummyDriver(),
      createAdapter: () => new SqliteAdapter(),
      createQueryCompiler: () => new SqliteQueryCompiler(),
      createIntrospector: (db) => new SqliteIntrospector(db),
    },
  });
  const schema = new SchemaBuilder(nowhere, "sqlite");
  for (const { run } of MIGRATIONS) await run(schema);
  const exported = [...schema.shapes].filter(([name]) => !(name in TRANSIENT));
  return new Map(exported.map(([name, shape]) => [name, new ExportedTable(name, shape)]));
}
