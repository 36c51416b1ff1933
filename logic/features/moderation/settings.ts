import { z } from "zod";
import { integer, text, type SettingsOf } from "../../../common/config/settings.js";
import { webhookSecretSetting, webhookUrl } from "../../../common/http/webhook.js";

const action = () => z.enum(["mask", "refuse"], { error: "must be mask or refuse" }).default("mask");
/** The maximum leaves time to commit before the call itself times out. */
const deadline = () => integer(10, 10_000).default(2000);

const OPTIONAL_QUESTIONS = [
  "react",
  "requestFriend",
  "createGroup",
  "createRoom",
  "updateConversation",
  "updateProfile",
  "createUpload",
  "hello",
] as const;
/** A method that the before-send hook is asked about only if its app wants that. */
export type OptionalQuestion = (typeof OPTIONAL_QUESTIONS)[number];
const questions = () =>
  z.array(z.enum(OPTIONAL_QUESTIONS, { error: `must be among ${OPTIONAL_QUESTIONS.join(", ")}` }));

export const moderationSettings = {
  wordFilterFile: text().optional().describe("The `default` app's forbidden words: a text file with one on each line."),
  wordFilterAllowedFile: text().optional().describe("Exceptions to those words: a file of the same form."),
  wordFilterAction: action().describe("What happens to a message with such a word: `mask` or `refuse`."),
  beforeSendUrl: webhookUrl()
    .optional()
    .describe("Is asked about each of the `default` app's messages and edits, and may refuse or rewrite it."),
  beforeSendTimeoutMs: deadline().describe("How long that hook has to answer."),
  beforeSendAlsoAbout: text()
    .transform((names) => names.split(",").map((name) => name.trim()))
    .pipe(questions())
    .optional()
    .describe("Other methods that the hook is asked about, with commas between them, such as `react,updateProfile`."),
  ...webhookSecretSetting,
};

export const moderationAppSettings = {
  wordFilter: z
    .strictObject({ file: z.string().min(1), allowedFile: z.string().min(1).optional(), action: action() })
    .optional()
    .describe(
      "The `file` of forbidden words and the `allowedFile` of exceptions, both relative to this file, and the `action`: `mask` or `refuse`.",
    ),
  beforeSend: z
    .strictObject({ url: webhookUrl(), timeoutMs: deadline(), alsoAbout: questions().default([]) })
    .optional()
    .describe(
      "The `url` that is asked about each message and edit and the methods in `alsoAbout`, and its `timeoutMs`.",
    ),
  streamsMaySkipHook: z
    .boolean()
    .default(false)
    .describe("Lets users stream messages although the before-send hook sees only how a stream opens."),
  ...webhookSecretSetting,
};

declare module "../../core/settings.js" {
  interface LogicSettings extends SettingsOf<typeof moderationSettings> {}
}

declare module "../../auth/apps.js" {
  interface App extends SettingsOf<typeof moderationAppSettings> {}
}
