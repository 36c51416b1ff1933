import { randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import { sql } from "kysely";
import { SettingError } from "../../common/config/settings.js";
import type { Logger } from "../../common/logger.js";
import { DatabaseDown, type Database, type Db } from "./database.js";
import { noteFirstRelease } from "./first-release.js";
import { beginEpoch, readInstallationMeta, writeInstallationMeta, type InstallationMeta } from "./installation.js";
import { createFirstTables } from "./migrations/0001-first-release.js";
import { extendFirstTables } from "./migrations/0002-second-release.js";
import { addFeatureTables } from "./migrations/0003-features/index.js";
import { bytesOf, SchemaBuilder } from "./schema-builder.js";

export interface Migration {
  /** The oldest release that still works while and after it runs. One that only adds repeats its predecessor's. */
  oldestRelease: string;
  run: (schema: SchemaBuilder) => Promise<void>;
}

/** The schema's version is how many of these have run. Once released, a migration is never changed. */
export const MIGRATIONS: Migration[] = [
  { oldestRelease: "0.1.0", run: createFirstTables },
  { oldestRelease: "0.1.0", run: extendFirstTables },
  { oldestRelease: "0.1.0", run: addFeatureTables },
];

const PACKAGE = new URL(import.meta.url.replace(/(dist\/)?logic\/database\/[^/]+$/, "package.json"));
export const RELEASE = (JSON.parse(readFileSync(PACKAGE, "utf8")) as { version: string }).version;

/** What is the same for every node of one installation. */
export interface Installation {
  version: number;
  /** Changes when the database is restored, so that clients drop what they hold. */
  epoch: string;
  partitions: number;
  /** Signs and derives what must not be guessed or forged. */
  secret: string;
}

interface MigrateOptions {
  partitions: number;
  /** No server is using the database, so the migration can break none. */
  allStopped?: boolean;
}

const isBefore = (release: string, other: string) => release.localeCompare(other, "en", { numeric: true }) < 0;

/** A schema that is newer than this release is used as it is, if it allows that. */
function requireUsable({ version, oldestRelease }: InstallationMeta): void {
  if (!oldestRelease || !isBefore(RELEASE, oldestRelease)) return;
  throw new SettingError(
    `The database (schema version ${version}) needs release ${oldestRelease} or later, and this is ${RELEASE}. ` +
      "Run a later release, or restore a backup from before the upgrade.",
  );
}

function requireRollingUpgrade({ servingRelease }: InstallationMeta, { oldestRelease }: Migration): void {
  if (!servingRelease || !isBefore(servingRelease, oldestRelease)) return;
  throw new SettingError(
    `This upgrade would break the servers of release ${servingRelease}: the new schema needs ${oldestRelease} or later. ` +
      "Roll that release out first, or stop every logic node and run: tidings migrate --all-stopped",
  );
}

/** Creates or upgrades the schema. It is safe to run twice, or from two machines at once. */
export async function migrate(
  database: Database,
  { partitions, allStopped }: MigrateOptions,
  migrations = MIGRATIONS,
): Promise<Installation> {
  await database.exclusively(async (db) => {
    const schema = new SchemaBuilder(db, database.dialect);
    await schema.createTable("installation", { columns: { name: bytesOf(64), value: bytesOf(255) }, key: ["name"] });
    const meta = await readInstallationMeta(db);
    requireUsable(meta);
    if (!meta.epoch) {
      await writeInstallationMeta(db, { partitions: String(partitions), secret: randomBytes(32).toString("hex") });
      await beginEpoch(db);
    }
    let version = Number(meta.version ?? 0);
    const pending = migrations.slice(version);
    if (!allStopped) for (const migration of pending) requireRollingUpgrade(meta, migration);
    for (const { oldestRelease, run } of pending) {
      // First, so that a migration that is cut short already keeps out those whom it would break.
      // Stored data may have raised it further already.
      if (!isBefore(oldestRelease, meta.oldestRelease ?? "")) await writeInstallationMeta(db, { oldestRelease });
      await run(schema);
      await writeInstallationMeta(db, { version: String(++version) });
    }
  });
  const meta = await readInstallationMeta(database.reads);
  return {
    version: Number(meta.version),
    epoch: meta.epoch!,
    partitions: Number(meta.partitions),
    secret: meta.secret!,
  };
}

/** The metadata of a database that this release can use, for commands that must not make a schema where there is none. */
export async function requireSchema(db: Db): Promise<InstallationMeta> {
  const meta = await readInstallationMeta(db).catch((error: unknown) => {
    if (error instanceof DatabaseDown) throw error;
    throw new SettingError(`This is not a database of Tidings: ${(error as Error).message}`);
  });
  requireUsable(meta);
  return meta;
}

export function requireImportFinished({ filling }: InstallationMeta): void {
  if (filling) throw new SettingError("The database holds only a part of an export. Run `tidings import` on it again.");
}

/** The settings under which MySQL acknowledges a commit that a power cut can still undo. */
async function nonDurableSettings(db: Db): Promise<string[]> {
  const { rows } = await sql<{ flush: number; binlog: number; sync: number }>`
    select @@innodb_flush_log_at_trx_commit as flush, @@log_bin as binlog, @@sync_binlog as sync`.execute(db);
  const { flush, binlog, sync } = rows[0]!;
  return [
    ...(flush === 0 || flush === 2 ? [`innodb_flush_log_at_trx_commit=${flush}`] : []),
    ...(binlog && sync !== 1 ? [`sync_binlog=${sync}`] : []),
  ];
}

/** What a server does to its database when it starts. */
export async function prepareForServing(database: Database, { partitions }: MigrateOptions, log: Logger) {
  const { dialect, writes, reads } = database;
  // Standalone holds its folder alone.
  const installation = await migrate(database, { partitions, allStopped: dialect === "sqlite" });
  const meta = await readInstallationMeta(reads);
  requireImportFinished(meta);
  // Its retention may have deleted events, which takes no lease.
  if (meta.servingRelease === "0.1.0") await noteFirstRelease(writes, Date.now());
  // A restart writes nothing here, so that it works on a full disk.
  if (meta.servingRelease !== RELEASE) await writeInstallationMeta(writes, { servingRelease: RELEASE });
  for (const setting of dialect === "mysql" ? await nonDurableSettings(reads) : []) {
    log.warn(
      { setting },
      "the database does not flush on commit, so a crash can lose acknowledged messages; set it to 1",
    );
  }
  return installation;
}
