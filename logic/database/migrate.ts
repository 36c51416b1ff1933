import { randomBytes } from "node:crypto";
import { SettingError } from "../../common/settings.js";
import { createFeedTables } from "../feed/tables.js";
import { upsertAll } from "./bulk.js";
import type { Database, Db } from "./database.js";
import { createConversations } from "./migrations/0001-conversations.js";
import { createContentTables } from "./migrations/0002-content.js";
import { createSessionTables } from "./migrations/0003-sessions.js";
import { createDeviceTables } from "./migrations/0004-devices.js";
import { bytesOf, SchemaBuilder } from "./schema-builder.js";

/** The schema's version is how many of these have run. Once released, a migration is never changed. */
const MIGRATIONS: ((schema: SchemaBuilder) => Promise<void>)[] = [
  createConversations,
  createContentTables,
  createSessionTables,
  createDeviceTables,
  createFeedTables,
];

/** What is the same for every node of one installation. */
export interface Installation {
  version: number;
  /** Changes when the database is restored, so that clients know that what they hold may be from another past. */
  epoch: string;
  partitions: number;
  /** Signs and derives what must not be guessed or forged. */
  secret: string;
}

const record = (db: Db, facts: Partial<Installation>) =>
  upsertAll(
    db,
    "installation",
    ["name"],
    Object.entries(facts).map(([name, value]) => ({ name, value: String(value) })),
  );

async function readInstallation(db: Db): Promise<Installation> {
  const rows = await db.selectFrom("installation").selectAll().execute();
  const {
    version = 0,
    epoch = "",
    partitions = 0,
    secret = "",
  } = Object.fromEntries(rows.map((row) => [row.name, row.value]));
  return { version: Number(version), epoch, partitions: Number(partitions), secret };
}

/** Creates or upgrades the schema. It is safe to run twice, or from two machines at once. */
export async function migrate(database: Database, { partitions }: { partitions: number }): Promise<Installation> {
  await database.exclusively(async (db) => {
    const schema = new SchemaBuilder(db, database.dialect);
    await schema.createTable("installation", { columns: { name: bytesOf(64), value: bytesOf(255) }, key: ["name"] });
    const { version, epoch } = await readInstallation(db);
    if (version > MIGRATIONS.length) {
      throw new SettingError(
        `The database has schema version ${version}, and this release knows ${MIGRATIONS.length}. Run a later release.`,
      );
    }
    if (!epoch)
      await record(db, { epoch: randomBytes(8).toString("hex"), partitions, secret: randomBytes(32).toString("hex") });
    for (let done = version; done < MIGRATIONS.length; done++) {
      await MIGRATIONS[done]!(schema);
      await record(db, { version: done + 1 });
    }
  });
  return readInstallation(database.reads);
}
