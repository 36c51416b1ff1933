import { createLog } from "../common/log.js";
import { readSettings, SettingError } from "../common/settings.js";
import { DatabaseDown } from "../logic/database/database.js";
import { migrate } from "../logic/database/migrate.js";
import { openMysql } from "../logic/database/mysql.js";
import { openSqlite } from "../logic/database/sqlite.js";
import { mysqlSettings, schemaSettings } from "../logic/settings.js";
import { DataFolder } from "./data-folder.js";

/** Migrates the MySQL database if one is set, and otherwise standalone's. */
export async function runMigrate(): Promise<void> {
  const { env } = process;
  const settings = readSettings(schemaSettings, env);
  const isMysql = env.TIDINGS_MYSQL_URL || env.TIDINGS_MYSQL_URL_FILE;
  const database = isMysql
    ? openMysql(readSettings(mysqlSettings, env), createLog("silent"))
    : openSqlite(new DataFolder().make().databasePath);
  try {
    console.log(`The schema is at version ${(await migrate(database, settings)).version}.`);
  } catch (error) {
    throw error instanceof DatabaseDown
      ? new SettingError(`The database cannot be used: ${error.cause.message}`)
      : error;
  } finally {
    await database.close();
  }
}
