import { integer, url, type SettingsOf } from "../../../common/config/settings.js";

const HOUR_MS = 3_600_000;
const DAY_MS = 24 * HOUR_MS;

export const operatorSettings = {
  consoleUrl: url("http", "https")
    .optional()
    .describe(
      "Where operators' browsers reach the admin port, for sign-in links. By default from the host and the port.",
    ),
  consoleSessionMs: integer(1000, 30 * DAY_MS)
    .default(12 * HOUR_MS)
    .describe("How long an operator stays signed in to the console."),
};

export const operatorAppSettings = {
  auditKeepMs: integer(1000, 3650 * DAY_MS)
    .default(365 * DAY_MS)
    .describe("How long the audit trail keeps an entry."),
  auditMaxEntries: integer(1, 10_000_000)
    .default(500_000)
    .describe("How many entries of each kind the audit trail keeps."),
};

declare module "../../core/settings.js" {
  interface LogicSettings extends SettingsOf<typeof operatorSettings> {}
}

declare module "../../auth/apps.js" {
  interface App extends SettingsOf<typeof operatorAppSettings> {}
}
