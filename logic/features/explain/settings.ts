import { integer, type SettingsOf } from "../../../common/config/settings.js";

export const explainSettings = {
  recordKeepMs: integer(0)
    .default(3 * 24 * 3600_000)
    .describe("How long users' connections, refusals and notifications are recorded, for `explain`. 0 records none."),
};

declare module "../../core/settings.js" {
  interface LogicSettings extends SettingsOf<typeof explainSettings> {}
}
