import { isId } from "../common/ids.js";
import { readSettings, SettingError } from "../common/settings.js";
import { Apps } from "../logic/apps/apps.js";
import { signToken } from "../logic/apps/tokens.js";
import { credentialSettings } from "../logic/settings.js";
import { DataFolder } from "./data-folder.js";

export function printToken(userId: string, { app: name, ttl }: { app: string; ttl: string }): void {
  if (!isId(userId)) throw new SettingError("A user id is 1 to 128 bytes of UTF-8 without control characters.");
  if (!/^[1-9]\d{0,9}$/.test(ttl)) throw new SettingError("--ttl must be a whole number of seconds.");
  const hasSecret = process.env.TIDINGS_JWT_SECRET || process.env.TIDINGS_JWT_SECRET_FILE;
  const env = hasSecret ? process.env : new DataFolder().make().environment();
  const { jwtSecret, appsFile } = credentialSettings;
  const app = new Apps(readSettings({ jwtSecret, appsFile }, env)).named(name);
  if (!app?.jwtSecret) throw new SettingError(`--app: TIDINGS_APPS_FILE has no app "${name}" with a jwtSecret.`);
  console.log(signToken(app, userId, Number(ttl) * 1000));
}
