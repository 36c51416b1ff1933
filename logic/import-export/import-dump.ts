// Fills a new database with the rows of an export, exactly as they were.
import { addTo } from "../../common/collections.js";
import { SettingError } from "../../common/config/settings.js";
import { hasAbout, unqualify, type Qualified } from "../../common/ids.js";
import { insertAll } from "../database/bulk.js";
import { Conflict, type Database, type Db } from "../database/database.js";
import { excludeFirstRelease } from "../database/first-release.js";
import { beginEpoch, readInstallationMeta, writeInstallationMeta } from "../database/installation.js";
import { MIGRATIONS, requireImportFinished } from "../database/migrate.js";
import type { Tables } from "../database/tables.js";
import { parseLine, refuse, type Line, type LineFile, type Progress } from "./line-file.js";
import { exportedTables, type ExportedTable } from "./tables.js";

/** A commit is one packet to MySQL, in which bytes take two characters each. MariaDB accepts 16 MiB by default. */
export const BYTES_PER_COMMIT = 1 << 20;

export function isExport(file: LineFile): boolean {
  for (const [bytes] of file.lines()) {
    const text = bytes.toString().trim();
    if (text) return /"type"\s*:\s*"export"/.test(text);
  }
  return false;
}

function tableOf(tables: Map<string, ExportedTable>, { type, table }: Line): ExportedTable {
  if (type !== "row") refuse("An export has only lines of type row between its first and its last.");
  return tables.get(table as string) ?? refuse(`There is no table ${JSON.stringify(table)}.`);
}

function checkHeader(file: LineFile, line: Line, number: number): string {
  // Migrations only add, so an older export can be read: what it lacks takes its default.
  if (!MIGRATIONS.some((_migration, i) => line.schema === i + 1)) {
    const source = `schema version ${String(line.schema)} (release ${String(line.release)})`;
    file.stopAt(
      number,
      `It is of ${source}, and this release reads up to ${MIGRATIONS.length}. Import it with that release.`,
    );
  }
  return /^[\da-f]{64}$/.exec(String(line.secret))?.[0] ?? refuse("secret must be 64 hexadecimal digits.");
}

/** Checks every line before any is stored. */
function check(file: LineFile, tables: Map<string, ExportedTable>, progress: Progress) {
  const found = { secret: "", rows: 0, hasEnd: false, lastNumber: 0 };
  file.check(progress, (line, number) => {
    const isFirst = found.lastNumber === 0;
    found.lastNumber = number;
    if (isFirst) found.secret = checkHeader(file, line, number);
    else if (found.hasEnd) refuse("It comes after the export's end.");
    else if (line.type === "end") {
      found.hasEnd = true;
      if (line.rows !== found.rows)
        refuse(`The export had ${String(line.rows)} rows, and this file has ${found.rows}.`);
    } else {
      found.rows++;
      tableOf(tables, line).rowOf(line.values);
    }
  });
  if (!found.hasEnd) file.stopAt(found.lastNumber, "The export is cut short here: it has no line of type end.");
  return found;
}

async function requireEmpty(db: Db, tables: Iterable<string>): Promise<void> {
  for (const name of tables) {
    const any = db.selectFrom(name as keyof Tables).selectAll();
    if (await any.limit(1).executeTakeFirst()) {
      throw new SettingError(
        `The database is not empty (see its table ${name}). An export goes into a new one, on which no server has run.`,
      );
    }
  }
}

export async function importDump(database: Database, file: LineFile, progress: Progress): Promise<string> {
  const tables = await exportedTables();
  const { secret, rows: total } = check(file, tables, progress);
  const progressKey = `imported ${file.digest}` as const;
  const meta = await readInstallationMeta(database.reads);
  const doneBefore = Number(meta[progressKey] ?? 0);
  if (meta.filling !== file.digest) {
    if (meta[progressKey]) return "This file is imported already.";
    requireImportFinished(meta);
    await requireEmpty(database.reads, tables.keys());
    await writeInstallationMeta(database.writes, { filling: file.digest });
  }

  const batch = new Map<string, Line[]>();
  let done = 0;
  let bytes = 0;
  const commit = async (lastNumber: number, isLast: boolean) => {
    const transaction = database.writes.transaction().execute(async (db) => {
      for (const [table, rows] of batch) await insertAll(db, table as keyof Tables, rows as never[]);
      if (batch.get("conversations")?.some(({ id }) => hasAbout(unqualify(id as Qualified))))
        await excludeFirstRelease(db);
      await writeInstallationMeta(db, { [progressKey]: String(done), ...(isLast && { filling: "", secret }) });
      // The old server may have gone on after the export, so what clients hold may be of another past.
      if (isLast) await beginEpoch(db);
    });
    await transaction.catch((error: unknown) => {
      if (!(error instanceof Conflict)) throw error;
      throw new SettingError(`${file.path}: a row up to line ${lastNumber} is stored already: ${error.message}`);
    });
    batch.clear();
    bytes = 0;
    progress("Importing", done, total);
  };
  for (const [text, number] of file.lines()) {
    const line = parseLine(text);
    if (line?.type === "end") await commit(number, true);
    if (line?.type !== "row") continue;
    done++;
    if (done <= doneBefore) continue;
    const table = tableOf(tables, line);
    addTo(batch, table.name, table.rowOf(line.values));
    bytes += text.length;
    if (bytes >= BYTES_PER_COMMIT) await commit(number, false);
  }
  return `Imported ${total} rows${doneBefore ? `, of which an earlier run had stored ${doneBefore}` : ""}.`;
}
