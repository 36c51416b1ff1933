import { z } from "zod";
import type { SettingsOf } from "../../../common/config/settings.js";

export const searchSettings = {
  searchIndex: z
    .stringbool({ error: "must be true or false" })
    .default(true)
    .describe("Keeps an index for `search`. Without it, a search reads the messages, and needs far more pages."),
};

declare module "../../core/settings.js" {
  interface LogicSettings extends SettingsOf<typeof searchSettings> {}
}
