import type { AppProviders } from "../../../proto/gen/tidings/internal/v1/notifier.js";
import type { App } from "../../auth/apps.js";
import { APNS_PRODUCTION_URL, APNS_SANDBOX_URL, vapidPublicKeyOf } from "./settings.js";

/** What push needs to reach an app's providers. */
export function providersOf({ name, notifications }: App): AppProviders {
  const { burstMs, badges, passivePlatforms, fallbackText, webhook, apns, fcm, webPush } = notifications;
  return {
    app: name,
    burstMs,
    badges,
    passivePlatforms,
    fallbackText,
    webhook,
    apns: apns && {
      url: apns.url,
      // A `url` that is not Apple's sandbox stands for production, as a proxy does.
      productionUrl: apns.url === APNS_SANDBOX_URL ? APNS_PRODUCTION_URL : apns.url,
      sandboxUrl: apns.sandboxUrl,
      key: apns.keyFile,
      keyId: apns.keyId,
      teamId: apns.teamId,
      topic: apns.topic,
    },
    fcm: fcm && { url: fcm.url, dataOnly: fcm.dataOnly, ...fcm.serviceAccountFile },
    webPush: webPush && {
      subject: webPush.subject,
      privateKey: webPush.privateKey,
      publicKey: vapidPublicKeyOf(webPush.privateKey),
    },
  };
}
