import { integer, text, url, type SettingsOf } from "../../../common/config/settings.js";

/** The most that S3 takes in one PUT. */
const MAX_OBJECT_BYTES = 5 * 2 ** 30;
const DAY_MS = 86_400_000;

export const attachmentSettings = {
  maxAttachmentBytes: integer(1, MAX_OBJECT_BYTES)
    .default(100 << 20)
    .describe("The largest attachment."),
  maxPhotoPixels: integer(1)
    .default(2 ** 26)
    .describe("The largest photo or avatar, as width times height. Decoding one takes up to 8 bytes for each pixel."),
  maxUnsentUploads: integer(1).default(100).describe("Uploads that one user has begun and not yet sent."),
  attachmentsDir: text()
    .optional()
    .describe("The folder for attachments, which all logic nodes must share. Standalone has one in its data folder."),
  diskReserveBytes: integer(0)
    .default(2 ** 30)
    .describe("Uploads are refused when they would leave less than this free on the disk of the attachments' folder."),
  s3Url: url("https", "http")
    .optional()
    .describe("Keeps attachments in an S3-compatible store: the bucket's URL, with an optional path as a prefix."),
  s3Region: text().default("us-east-1").describe("The bucket's region."),
  s3AccessKeyId: text()
    .optional()
    .describe(
      "The id of a key that may put, get and delete the bucket's objects. Without one, AWS's usual sources are tried, such as an IAM role.",
    ),
  s3SecretAccessKey: text().optional().describe("That key's secret."),
  s3SessionToken: text().optional().describe("That key's session token, if it is a temporary one."),
};

export const attachmentAppSettings = {
  uploadLifeMs: integer(1000, 7 * DAY_MS)
    .default(3_600_000)
    .describe("An upload that is not sent within this time is removed."),
  downloadLinkMs: integer(1000, 7 * DAY_MS)
    .default(900_000)
    .describe("How long a download link works."),
};

declare module "../../core/settings.js" {
  interface LogicSettings extends SettingsOf<typeof attachmentSettings> {}
}

declare module "../../auth/apps.js" {
  interface App extends SettingsOf<typeof attachmentAppSettings> {}
}
