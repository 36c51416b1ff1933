import { signToken } from "../backend/sign-token.js";
import { readSettings, SettingError } from "../common/config/settings.js";
import { isId } from "../common/ids.js";
import { DEFAULT_APP, type App, type Apps } from "../logic/auth/apps.js";
import { credentialSettings } from "../logic/auth/settings.js";
import { readApps } from "../logic/settings.js";
import { DataFolder } from "./data-folder.js";

/** The apps, with their secrets from the environment or else from standalone's data folder. */
export function readAppsHere(): Apps {
  const hasSecret = process.env.TIDINGS_JWT_SECRET || process.env.TIDINGS_JWT_SECRET_FILE;
  const env = hasSecret ? process.env : new DataFolder().make().environment();
  return readApps(readSettings({ ...credentialSettings, apiKey: credentialSettings.apiKey.optional() }, env));
}

/** An app that can sign tokens. */
export function findApp(name: string): App {
  const app = readAppsHere().named(name);
  if (!app?.jwtSecret) throw new SettingError(`--app: TIDINGS_APPS_FILE has no app "${name}" with a jwtSecret.`);
  return app;
}

export const tokenFor = ({ name, jwtSecret }: App, userId: string, expiresInMs: number) =>
  signToken({ secret: jwtSecret!, userId, app: name === DEFAULT_APP ? undefined : name, expiresInMs });

export function printToken(userId: string, { app, ttl }: { app: string; ttl: string }): void {
  if (!isId(userId)) throw new SettingError("A user id is 1 to 128 bytes of UTF-8 without control characters.");
  if (!/^[1-9]\d{0,9}$/.test(ttl)) throw new SettingError("--ttl must be a whole number of seconds.");
  console.log(tokenFor(findApp(app), userId, Number(ttl) * 1000));
}
