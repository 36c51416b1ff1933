import { createECDH, createPrivateKey } from "node:crypto";
import { z } from "zod";
import { integer, readTextFile, SettingError, text, url, type SettingsOf } from "../../../common/config/settings.js";
import { webhookSecret, webhookUrl } from "../../../common/http/webhook.js";

const HOUR_MS = 3600_000;
export const APNS_PRODUCTION_URL = "https://api.push.apple.com";
export const APNS_SANDBOX_URL = "https://api.sandbox.push.apple.com";

/** A zod transform that applies `read`, and reports its failure as a problem with the setting. */
const readWith =
  <In, Out>(expected: string, read: (value: In) => Out) =>
  (value: In, context: z.RefinementCtx) => {
    try {
      return read(value);
    } catch (error) {
      // A parser's own message is not shown, because it can quote the key.
      context.addIssue(error instanceof SettingError ? error.message : `must be ${expected}`);
      // eslint-disable-next-line @typescript-eslint/no-unsafe-never -- how zod ends a transform that has failed
      return z.NEVER;
    }
  };

function checkKey(pem: string, kind: "prime256v1" | "rsa"): string {
  const key = createPrivateKey(pem);
  if ((key.asymmetricKeyDetails?.namedCurve ?? key.asymmetricKeyType) !== kind) throw new Error("wrong kind of key");
  return key.export({ type: "pkcs8", format: "pem" }) as string;
}

const serviceAccount = z.object({
  project_id: z.string().min(1),
  client_email: z.string().min(1),
  private_key: z.string(),
  token_uri: url("https", "http"),
});

function readServiceAccount(path: string) {
  const account = serviceAccount.parse(JSON.parse(readTextFile("it", path)));
  return {
    key: checkKey(account.private_key, "rsa"),
    projectId: account.project_id,
    clientEmail: account.client_email,
    tokenUrl: account.token_uri,
  };
}

/** The public key of a VAPID private key. */
export function vapidPublicKeyOf(privateKey: string): string {
  const pair = createECDH("prime256v1");
  pair.setPrivateKey(privateKey, "base64url");
  return pair.getPublicKey("base64url");
}

const origin = () => url("https", "http").transform((value) => new URL(value).origin);
const appleId = () => text().regex(/^[A-Z0-9]{10}$/, { error: "must be 10 capital letters or digits" });

const apns = z.strictObject({
  keyFile: text()
    .transform(readWith("Apple's .p8 key", (path) => checkKey(readTextFile("it", path), "prime256v1")))
    .describe("The path of the .p8 key."),
  keyId: appleId().describe("The key's id."),
  teamId: appleId().describe("The developer team's id."),
  topic: text()
    .regex(/^[\w.-]+$/, { error: "must be a bundle id" })
    .describe("The iOS app's bundle id."),
  url: origin().prefault(APNS_PRODUCTION_URL).describe("Where APNs is, for devices that name no environment."),
  sandboxUrl: origin().prefault(APNS_SANDBOX_URL).describe("Where APNs is, for devices that name `sandbox`."),
});

const fcm = z.strictObject({
  serviceAccountFile: text()
    .transform(readWith("a service account's JSON key, as the Firebase console gives it", readServiceAccount))
    .describe("The path of a service account's JSON key."),
  url: origin().prefault("https://fcm.googleapis.com").describe("Where FCM is."),
  dataOnly: z
    .boolean()
    .default(true)
    .describe(
      "Whether Android gets data messages, which the app shows. If not, Android shows them, but FCM keeps only one for a phone that is away.",
    ),
});

const webPush = z.strictObject({
  subject: url("mailto", "https").describe("How a push service can reach you."),
  privateKey: text()
    .regex(/^[\w-]{42}[AEIMQUYcgkosw048]$/, { error: "must be 32 bytes in base64url" })
    .describe("The VAPID private key."),
  origins: z.array(origin()).default([]).describe("Push services to allow besides those of the common browsers."),
});

export const notificationAppSettings = {
  notifications: z
    .strictObject({
      delayMs: integer(0, HOUR_MS).default(0).describe("How long a message that is not urgent waits to be read first."),
      burstMs: integer(0, HOUR_MS)
        .default(2000)
        .describe("The least time between a conversation's notifications. Messages in between collapse into one."),
      previews: z.boolean().default(true).describe("Whether notifications show text, for users who have not chosen."),
      badges: z.boolean().default(true).describe("Whether notifications carry the user's unread total."),
      fallbackText: text().min(1).max(100).default("New message").describe("What a device shows in place of no text."),
      passivePlatforms: z
        .array(text().min(1))
        .default([])
        .describe("Platforms, as in `hello`, whose connections do not keep a user from being notified."),
      webhook: z
        .strictObject({
          url: webhookUrl().describe("Receives the app's notifications."),
          secret: webhookSecret().describe("The `whsec_…` key that signs them."),
        })
        .optional()
        .describe("The app's own webhook, in place of `TIDINGS_NOTIFY_WEBHOOK_URL`."),
      apns: apns.optional().describe("Apple's push service."),
      fcm: fcm.optional().describe("Firebase Cloud Messaging."),
      webPush: webPush.optional().describe("Browsers' push services."),
    })
    .prefault({})
    .describe("Offline notifications: their providers and their timing."),
};

declare module "../../auth/apps.js" {
  interface App extends SettingsOf<typeof notificationAppSettings> {}
}
