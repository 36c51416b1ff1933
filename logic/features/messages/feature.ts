// Messages: sending, editing, recalling, reactions, pins, mentions, typing signals and history.
import type { Feature } from "../../api/feature.js";
import type { Moderators } from "../moderation/moderator.js";
import type { Streams } from "../streams/streams.js";
import type { Deps } from "./deps.js";
import { editHandlers } from "./edit.js";
import { historyHandlers } from "./history.js";
import { mentionWrites, pruneMentions } from "./mentions.js";
import { pinHandlers } from "./pins.js";
import { pruneReactions, reactionWrites } from "./reaction-index.js";
import { reactionSweepJob } from "./reaction-sweep.js";
import { reactionHandlers } from "./reactions.js";
import { recallHandlers } from "./recall.js";
import { sendHandlers, type AdmitReply } from "./send.js";
import { messageAppSettings } from "./settings.js";
import { typingHandlers } from "./typing.js";

export const messagesFeature = {
  appSettings: messageAppSettings,
  onContentChange(change) {
    const mentions = mentionWrites(change);
    const reactions = reactionWrites(change);
    if (mentions && reactions) return [...mentions, ...reactions];
    return mentions ?? reactions;
  },
  async onPrune(db, conversation, throughSeq) {
    await pruneReactions(db, conversation, throughSeq);
    await pruneMentions(db, conversation, throughSeq);
  },
  create: (
    deps: Deps,
    { moderators, streams, admitReply }: { moderators: Moderators; streams: Streams; admitReply: AdmitReply },
  ) => ({
    handlers: [
      ...sendHandlers(deps, moderators, streams, admitReply),
      ...editHandlers(deps, moderators),
      ...recallHandlers(deps),
      ...reactionHandlers(deps),
      ...pinHandlers(deps),
      ...typingHandlers(deps),
      ...historyHandlers(deps),
    ],
    jobs: [reactionSweepJob(deps)],
  }),
} satisfies Feature;
