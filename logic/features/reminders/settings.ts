import { z } from "zod";
import { integer, type SettingsOf } from "../../../common/config/settings.js";
import { webhookSecret, webhookUrl } from "../../../common/http/webhook.js";

const DAY_MS = 24 * 3600_000;
export const MAX_AFTER_MS = 7 * DAY_MS;
/** A reminder that could not be sent for this long is dropped. */
export const MAX_OVERDUE_MS = DAY_MS;

export const reminderAppSettings = {
  unreadReminder: z
    .strictObject({
      afterMs: integer(100, MAX_AFTER_MS).describe("How long a message must have been unread."),
      url: webhookUrl().describe("Receives the reminders."),
      secret: webhookSecret().describe("The `whsec_…` key that signs them."),
    })
    .optional()
    .describe("A webhook that is told when a message stays unread, once for each conversation until it is read."),
};

declare module "../../auth/apps.js" {
  interface App extends SettingsOf<typeof reminderAppSettings> {}
}
