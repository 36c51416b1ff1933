import type { AppProviders } from "../../proto/gen/tidings/internal/v1/notifier.js";
import type { App } from "../apps/apps.js";
import { vapidPublicKeyOf } from "./settings.js";

/** What push needs to reach an app's providers. */
export function providersOf({ name, notifications }: App): AppProviders {
  const { burstMs, fallbackText, webhook, apns, fcm, webPush } = notifications;
  return {
    app: name,
    burstMs,
    fallbackText,
    webhook,
    apns: apns && { url: apns.url, key: apns.keyFile, keyId: apns.keyId, teamId: apns.teamId, topic: apns.topic },
    fcm: fcm && { url: fcm.url, ...fcm.serviceAccountFile },
    webPush: webPush && {
      subject: webPush.subject,
      privateKey: webPush.privateKey,
      publicKey: vapidPublicKeyOf(webPush.privateKey),
    },
  };
}
