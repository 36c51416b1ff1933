// Streams: messages whose text grows piece by piece, such as a bot's answer. They are saved about once a second.
import type { Feature, FeatureInstance } from "../../api/feature.js";
import type { Moderators } from "../moderation/moderator.js";
import { abandonedStreamsJob } from "./abandoned.js";
import type { Deps } from "./deps.js";
import { OpenStreams } from "./open-streams.js";
import { streamAppSettings, streamSettings } from "./settings.js";
import { pruneStreamRows, streamWrites } from "./stream-rows.js";
import { Streams } from "./streams.js";

const SAVE_PAUSE_MS = 1000;

export const streamsFeature = {
  settings: streamSettings,
  appSettings: streamAppSettings,
  onContentChange: streamWrites,
  onPrune: pruneStreamRows,
  create(deps: Deps, { moderators }: { moderators: Moderators }): FeatureInstance & { streams: Streams } {
    const open = new OpenStreams(deps, moderators);
    const streams = new Streams(deps, moderators, open);
    return {
      streams,
      handlers: streams.handlers,
      jobs: [
        { name: "save streamed messages", pauseMs: SAVE_PAUSE_MS, run: () => open.saveProgress() },
        abandonedStreamsJob(deps, open),
      ],
      stop: () => open.handOver(),
      overlay: (view, event) => streams.overlay(view, event),
    };
  },
} satisfies Feature;
