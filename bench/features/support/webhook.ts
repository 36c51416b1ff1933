import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { Webhook } from "standardwebhooks";
import { LOOPBACK } from "../../../stack/ports.js";

export interface Notification {
  userId: string;
  conversationId: string;
  seq: number;
  text: string;
  badge: number;
}

/**
 * Listens for notifications until this process ends, and gives the settings that send them here. `fail` is told of a bad
 * signature, and of what `take` throws.
 */
export async function startWebhook(take: (notification: Notification) => void, fail: (problem: string) => void) {
  const secret = `whsec_${randomBytes(32).toString("base64")}`;
  const server = createServer((request, response) => {
    text(request)
      .then((body) => new Webhook(secret).verify(body, request.headers as Record<string, string>))
      .then((body) => (body as { notifications: Notification[] }).notifications.forEach(take))
      .catch((error: unknown) => fail(String(error)))
      .finally(() => response.end());
  });
  await once(server.listen(0, LOOPBACK).unref(), "listening");
  const { port } = server.address() as AddressInfo;
  return { TIDINGS_NOTIFY_WEBHOOK_URL: `http://${LOOPBACK}:${port}`, TIDINGS_WEBHOOK_SECRET: secret };
}
