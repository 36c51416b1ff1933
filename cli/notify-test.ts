import { readSettings, SettingError } from "../common/config/settings.js";
import { isId } from "../common/ids.js";
import { createLogger } from "../common/logger.js";
import type { App } from "../logic/auth/apps.js";
import { credentialSettings } from "../logic/auth/settings.js";
import { DatabaseDown } from "../logic/database/database.js";
import { openMysql } from "../logic/database/mysql.js";
import { mysqlSettings } from "../logic/database/settings.js";
import { openSqlite } from "../logic/database/sqlite.js";
import { loadTestTarget } from "../logic/features/deliveries/test-notification.js";
import { providersOf } from "../logic/features/notifications/providers.js";
import { readApps } from "../logic/settings.js";
import type { TestTarget } from "../proto/gen/tidings/internal/v1/notifier.js";
import { openProviderAccounts } from "../push/notifications/provider-accounts.js";
import { notifySettings, sharedWebhookIn } from "../push/notifications/settings.js";
import { sendTest } from "../push/notifications/test-notification.js";
import { DataFolder } from "./data-folder.js";
import { usesMysql } from "./database.js";

const { env } = process;
const isCluster = usesMysql();

function appNamed(name: string): App {
  const { jwtSecret, appsFile } = credentialSettings;
  const settings = readSettings({ jwtSecret, appsFile }, isCluster ? env : new DataFolder().make().environment());
  const app = readApps(settings).named(name);
  if (!app) throw new SettingError(`--app: TIDINGS_APPS_FILE has no app "${name}".`);
  return app;
}

async function targetOf(app: App, userId: string): Promise<TestTarget> {
  const database = isCluster
    ? openMysql(readSettings(mysqlSettings, env), createLogger("silent"))
    : openSqlite(new DataFolder().databasePath);
  try {
    return await loadTestTarget(database.reads, app, userId);
  } catch (error) {
    const { message } = error instanceof DatabaseDown ? error.cause : (error as Error);
    throw new SettingError(`The devices cannot be read: ${message}. Run this with the server's settings.`);
  } finally {
    await database.close();
  }
}

/**
 * Sends straight from this process, without the rules or the queues, and stores nothing. It fails unless every send
 * succeeds.
 */
export async function runNotifyTest(userId: string, options: { app: string }): Promise<void> {
  if (!isId(userId)) throw new SettingError("A user id is 1 to 128 bytes of UTF-8 without control characters.");
  const app = appNamed(options.app);
  const sharedWebhook = sharedWebhookIn(readSettings(notifySettings, env));
  const accountsByApp = await openProviderAccounts([providersOf(app)], sharedWebhook);
  const accounts = accountsByApp.get(app.name);
  if (!accounts) {
    throw new SettingError(
      `The app "${app.name}" has no provider. Set TIDINGS_NOTIFY_WEBHOOK_URL, or its notifications in TIDINGS_APPS_FILE.`,
    );
  }

  // A webhook needs no device, and so no database.
  const needsDevices = accounts.some(({ kind }) => kind !== "webhook");
  const target = needsDevices ? await targetOf(app, userId) : { app: app.name, userId, providers: [] };
  const attempts = await sendTest(accounts, target);
  for (const { provider } of accounts) provider.close?.();
  for (const { provider, deviceId, result, answer } of attempts) {
    if (result === "noDevice") console.log(`${provider}: this user has registered no device`);
    else console.log(`${provider}${deviceId && ` (${deviceId})`}: ${result}: ${answer}`);
  }
  const made = attempts.filter(({ result }) => result !== "noDevice");
  if (made.length === 0 || made.some(({ result }) => result !== "sent")) process.exitCode = 1;
}
