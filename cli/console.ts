// `tidings console`: writes to the database itself, so it needs no API key, and can give a role in all apps.
import { readSettings, SettingError } from "../common/config/settings.js";
import { isId } from "../common/ids.js";
import type { Db } from "../logic/database/database.js";
import { MIGRATIONS, requireSchema } from "../logic/database/migrate.js";
import type { OperatorRole } from "../logic/features/operators/roles.js";
import { ALL_APPS, createLink, signOutOperator } from "../logic/features/operators/sessions.js";
import { consoleUrlOf } from "./console-url.js";
import { withDatabase } from "./database.js";
import { COMMAND_SETTINGS } from "./settings.js";
import { readAppsHere } from "./token.js";

export interface ConsoleOptions {
  role: OperatorRole;
  app?: string;
  signOut?: boolean;
}

async function printLink(db: Db, name: string, { role, app = ALL_APPS }: ConsoleOptions): Promise<void> {
  const { consoleUrl, host, adminPort, privateTlsCertFile } = COMMAND_SETTINGS.logic;
  const settings = readSettings({ consoleUrl, host, adminPort, privateTlsCertFile }, process.env);
  console.log((await createLink(db, consoleUrlOf(settings), { name, role, app })).url);
}

export async function runConsole(name: string, options: ConsoleOptions): Promise<void> {
  const { app } = options;
  if (!isId(name)) throw new SettingError("A name is 1 to 128 bytes of UTF-8 without control characters.");
  if (app !== undefined && !readAppsHere().named(app))
    throw new SettingError(`--app: TIDINGS_APPS_FILE has no app "${app}".`);
  await withDatabase(
    (folder) => folder.requireDatabase(),
    async ({ reads, writes }) => {
      if (Number((await requireSchema(reads)).version) < MIGRATIONS.length)
        throw new SettingError("The database is of an older release. Start this release's server on it first.");
      if (!options.signOut) return printLink(writes, name, options);
      const count = await signOutOperator(writes, name, app ? [app] : undefined);
      console.log(`Signed ${name} out. Sessions and links that ended: ${count}.`);
    },
  );
}
