// Signed POSTs, as Standard Webhooks prescribes.
import { randomUUID } from "node:crypto";
import { Webhook as Signer } from "standardwebhooks";
import { post, type HttpAnswer } from "./post.js";
import { text, url } from "../config/settings.js";

const PREFIX = "whsec_";
/** The least that Standard Webhooks allows. */
const MIN_KEY_BYTES = 24;

/** Under the 100 kB that Express accepts by default. */
const MAX_BODY_BYTES = 96_000;

const keyOf = (secret: string) => Buffer.from(secret.slice(PREFIX.length), "base64");

export const webhookUrl = () =>
  url("http", "https").refine(
    (value) => !URL.canParse(value) || !(new URL(value).username || new URL(value).password),
    {
      error: "must not hold a user or password: the signature authenticates each request",
    },
  );

export const webhookSecret = () =>
  text().refine((value) => /^whsec_[A-Za-z0-9+/]+={0,2}$/.test(value) && keyOf(value).length >= MIN_KEY_BYTES, {
    error: `must be ${PREFIX} and at least ${MIN_KEY_BYTES} bytes in base64; make one with: echo ${PREFIX}$(openssl rand -base64 32)`,
  });

export interface Webhook {
  url: string;
  secret: string;
}

/** Posts `json` once, as `post` does. Give the same `id` when the same body is sent again. */
export function postWebhook(
  { url, secret }: Webhook,
  json: string,
  { id = `msg_${randomUUID()}`, timeoutMs }: { id?: string; timeoutMs?: number } = {},
): Promise<HttpAnswer> {
  const body = Buffer.from(json);
  const now = new Date();
  // The key is passed decoded, since the library's own decoder refuses a secret without padding.
  const signature = new Signer(keyOf(secret), { format: "raw" }).sign(id, now, body);
  const headers = {
    "content-type": "application/json",
    "webhook-id": id,
    "webhook-timestamp": String(Math.floor(now.getTime() / 1000)),
    "webhook-signature": signature,
  };
  return post(url, headers, body, timeoutMs);
}

/** Splits items, each with its JSON, into as few requests as the limit on a body allows. */
export function* inRequests<Item extends { json: string }>(all: Item[]): Generator<Item[]> {
  let items: Item[] = [];
  let bytes = 0;
  for (const item of all) {
    const size = Buffer.byteLength(item.json) + 1;
    if (bytes + size > MAX_BODY_BYTES) {
      yield items;
      items = [];
      bytes = 0;
    }
    items.push(item);
    bytes += size;
  }
  if (items.length > 0) yield items;
}

/** One key signs notifications, the feed and the before-send hook. */
export const webhookSecretSetting = {
  webhookSecret: webhookSecret().optional().describe("The `whsec_…` key that signs webhooks."),
};
