// The backend's event feed. docs/guide/feed.md says what it promises.
import { Counter, Gauge } from "prom-client";
import { encode } from "../../../common/codec/protobuf.js";
import { Refusal } from "../../../common/errors.js";
import { FeedBatch } from "../../../proto/gen/tidings/v1/feed.js";
import type { Feature, FeatureInstance, Job } from "../../api/feature.js";
import { grpcStatusOf, metadataOf } from "../../api/grpc.js";
import type { App } from "../../auth/apps.js";
import { Backlog } from "./backlog.js";
import type { Deps } from "./deps.js";
import { destinationOf } from "./destination.js";
import { Follower, type FollowCall } from "./follower.js";
import { createLeaseRow } from "./lease.js";
import { FeedReader, type FeedSink } from "./reader.js";
import { recordEvents } from "./recording.js";
import { DEFAULT_KEEP_MS, feedAppSettings, feedSettings } from "./settings.js";
import { feedStatusHandler } from "./status.js";
import { webhookSink } from "./webhook.js";

/** How long an item waits, at most, in a feed that had caught up. */
const POLL_MS = 100;
/** The limit for one app on one node. One follower gets the feed, and the others stand by. */
const MAX_FOLLOWERS = 64;

/** Drops items older than `feedKeepMs`, also of apps that were removed or whose feed was turned off. */
async function dropOverdue(deps: Deps, items: Counter<"app" | "outcome">, ages: Gauge<"app">): Promise<void> {
  const { apps, database, log } = deps;
  for (const { app } of await database.reads.selectFrom("feed_turns").select("app").execute()) {
    const backlog = new Backlog(deps, app);
    const lost = await backlog.dropBefore(deps.clock.now() - (apps.named(app)?.feedKeepMs ?? DEFAULT_KEEP_MS));
    items.inc({ app, outcome: "dropped" }, lost);
    if (lost > 0) log.error({ app, lost }, "dropped feed items that went unconfirmed for longer than feedKeepMs");
    const oldestAt = await backlog.oldestAt();
    ages.set({ app }, oldestAt ? (Date.now() - oldestAt) / 1000 : 0);
  }
}

function createFeed(deps: Deps): FeatureInstance {
  const { apps, settings, credentials, database, metrics, log } = deps;
  const items = new Counter({
    name: "tidings_logic_feed_items_total",
    help: "Feed items that a backend confirmed, or that were dropped.",
    labelNames: ["app", "outcome"],
    registers: [metrics],
  });
  const ages = new Gauge({
    name: "tidings_logic_feed_oldest_seconds",
    help: "The age of the oldest unconfirmed feed item, when it was last looked at.",
    labelNames: ["app"],
    registers: [metrics],
  });
  const readers = new Set<FeedReader>();
  const addReader = (app: App, sink: FeedSink) => readers.add(new FeedReader(deps, app.name, sink, items));

  function follow(call: FollowCall): void {
    try {
      const app = credentials.ofBackend(metadataOf(call, "authorization"));
      if (destinationOf(app, settings) !== "stream") {
        throw new Refusal("NOT_CONFIGURED", "This app's feed is not streamed. Set TIDINGS_FEED_STREAM, or feedStream.");
      }
      if ([...readers].filter((reader) => reader.app === app.name).length >= MAX_FOLLOWERS) {
        throw new Refusal("OVERLOADED", `This app has ${MAX_FOLLOWERS} followers on this node. Close one.`);
      }
      addReader(app, new Follower(call, app.feedTimeoutMs, log));
    } catch (error) {
      call.emit("error", grpcStatusOf(error, log));
    }
  }
  const followed = new Set<string>();
  for (const app of apps.all) {
    const destination = destinationOf(app, settings);
    if (!destination) continue;
    followed.add(app.name);
    if (destination !== "stream") addReader(app, webhookSink(deps, app, destination));
  }
  const pollReader = async (reader: FeedReader) => {
    const isActive = await reader.poll();
    if (!isActive) readers.delete(reader);
  };
  const pollReaders = () => Promise.all([...readers].map(pollReader));
  const jobs: Job[] = [
    { name: "drop overdue feed items", pauseMs: settings.retentionPauseMs, run: () => dropOverdue(deps, items, ages) },
  ];
  if (followed.size > 0) jobs.push({ name: "read the feed", pauseMs: POLL_MS, run: pollReaders });

  return {
    handlers: [feedStatusHandler(deps)],
    jobs,
    addGrpcServices(grpc) {
      const serialize = (batch: FeedBatch) => encode(FeedBatch, batch);
      grpc.register("/tidings.v1.Feed/Follow", follow, serialize, (bytes) => bytes, "bidi");
    },
    async start() {
      for (const app of followed) await createLeaseRow(database.writes, app);
    },
    onDeliveries: followed.size > 0 ? (db, references) => recordEvents(db, followed, references) : undefined,
  };
}

export const feedFeature = {
  settings: feedSettings,
  appSettings: feedAppSettings,
  create: createFeed,
} satisfies Feature;
