// What the providers that reach devices have in common.
import { hash } from "node:crypto";
import { setImmediate as nextTick } from "node:timers/promises";
import { NOTIFICATION_LIFE_MS } from "../../../common/bus/notify-queues.js";
import { shorten } from "../../../common/shorten.js";
import type { Device } from "../../../proto/gen/tidings/internal/v1/notifier.js";
import { shownText, unanswered, type Notification, type Outcome, type Provider } from "./provider.js";

/** Each device takes its own request, and all of a page's requests are in flight together. */
const USERS_PER_PAGE = 200;
/** The longest name, measured as JSON. With two names and the longest ids, every provider still has room for text. */
const NAME_BYTES = 120;

export const LIFE_SECONDS = NOTIFICATION_LIFE_MS / 1000;

export function deviceProvider(sendOne: (notification: Notification, device: Device) => Promise<Outcome>): Provider {
  return {
    pageSize: USERS_PER_PAGE,
    async send(notifications) {
      const outcomes: Promise<Outcome>[] = [];
      for (const notification of notifications) {
        outcomes.push(sendOne(notification, notification.device!).catch(unanswered));
        // Encrypting a whole page in one tick would delay realtime delivery.
        await nextTick();
      }
      return Promise.all(outcomes);
    },
  };
}

/** Names a conversation in 32 URL-safe characters, so that a device shows only its newest notification. */
export const collapseIdOf = ({ job }: Notification) => hash("sha256", job.conversationId, "base64url").slice(0, 32);

/** Google's Web Push keeps only four topics for a browser that is away, so a fifth conversation would displace one. */
export const takesTopics = (endpoint: string) => !/\.google(apis)?\.com$/.test(new URL(endpoint).hostname);

/** What an app needs to open the message. */
export function referenceOf({ job, content }: Notification) {
  return {
    conversationId: job.conversationId,
    seq: content.seq,
    threadSeq: content.threadSeq,
    messageId: content.messageId,
    senderId: content.senderId,
  };
}

export interface TitleAndBody {
  title: string;
  body: string;
}

const shortName = (name: string) => shorten(name, (cut) => Buffer.byteLength(JSON.stringify(cut)) <= NAME_BYTES);

/** The JSON of what `build` makes of a title and a body, with the body cut so that it has at most `maxBytes`. */
export function fitPayload(
  notification: Notification,
  fallbackText: string,
  maxBytes: number,
  build: (shown: TitleAndBody) => object,
): string {
  const { content } = notification;
  const sender = shortName(content.senderName || content.senderId);
  const conversation = shortName(content.conversationName);
  const prefix = conversation && sender && `${sender}: `;
  const jsonWith = (text: string) => JSON.stringify(build({ title: conversation || sender, body: prefix + text }));
  const fits = (text: string) => Buffer.byteLength(jsonWith(text)) <= maxBytes;
  return jsonWith(shorten(shownText(notification) || fallbackText, fits));
}
