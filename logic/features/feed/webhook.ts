import { descriptors } from "../../../common/codec/descriptors.js";
import { jsonWriter } from "../../../common/codec/json.js";
import { decode, encode } from "../../../common/codec/protobuf.js";
import { Dependencies, probeOf } from "../../../common/dependencies.js";
import { postWebhook, type Webhook } from "../../../common/http/webhook.js";
import { FeedBatch } from "../../../proto/gen/tidings/v1/feed.js";
import type { App } from "../../auth/apps.js";
import type { Deps } from "./deps.js";
import { NotConfirmed, type FeedSink } from "./reader.js";

const toJson = jsonWriter(descriptors.getMessage("tidings.v1.FeedBatch")!);

async function post(webhook: Webhook, batch: FeedBatch, timeoutMs: number): Promise<void> {
  // The batch is copied, because `toJson` changes its argument, and the items may share objects.
  const json = toJson(decode(FeedBatch, encode(FeedBatch, batch)));
  const { ok, status, retryAfterMs } = await postWebhook(webhook, json, { id: batch.ackId, timeoutMs });
  if (!ok) throw new NotConfirmed(`the webhook answered ${status}`, retryAfterMs);
}

export const feedDependency = ({ name }: App) => `feed webhook of app ${name}`;

/** A sink that posts each batch to the app's webhook. `tidings status` shows its failures. */
export function webhookSink({ metrics }: Deps, app: App, webhook: Webhook): FeedSink {
  const dependency = Dependencies.of(metrics).named(feedDependency(app), probeOf(webhook.url));
  return { isGone: false, send: (batch) => dependency.watch(post(webhook, batch, app.feedTimeoutMs)) };
}
