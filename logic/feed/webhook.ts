import { descriptors } from "../../common/descriptors.js";
import { jsonWriter } from "../../common/json.js";
import { postWebhook, type Webhook } from "../../common/webhook.js";
import { decode, encode } from "../../common/wire.js";
import { FeedBatch } from "../../proto/gen/tidings/v1/feed.js";
import { NotTaken, type Recipient } from "./reader.js";

const toJson = jsonWriter(descriptors.getMessage("tidings.v1.FeedBatch")!);

export const webhookRecipient = (webhook: Webhook, timeoutMs: number): Recipient => ({
  isGone: false,
  async take(batch) {
    // Writing JSON spoils a message, and the items of a batch may share parts.
    const json = toJson(decode(FeedBatch, encode(FeedBatch, batch)));
    const { ok, status, retryAfterMs } = await postWebhook(webhook, json, { id: batch.ackId, timeoutMs });
    if (!ok) throw new NotTaken(`the webhook answered ${status}`, retryAfterMs);
  },
});
