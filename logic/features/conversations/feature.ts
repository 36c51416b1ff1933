// Conversations: a user's conversation list, unread counts, read marks, receipts and preferences.
import type { Feature } from "../../api/feature.js";
import { deliveredHandlers } from "./delivered.js";
import type { Deps } from "./deps.js";
import { outdateEntries } from "./inbox.js";
import { Inboxes } from "./inboxes.js";
import { listHandlers } from "./list.js";
import { preferenceHandlers } from "./preferences.js";
import { readStateHandlers } from "./read-state.js";
import { pruneRemovals, removalWrites } from "./removals.js";
import { conversationAppSettings, conversationSettings } from "./settings.js";

export const conversationsFeature = {
  settings: conversationSettings,
  appSettings: conversationAppSettings,
  onContentChange: removalWrites,
  async onPrune(db, conversation, throughSeq) {
    await pruneRemovals(db, conversation, throughSeq);
    await outdateEntries(db, conversation);
  },
  create(deps: Deps) {
    const inboxes = new Inboxes(deps);
    return {
      inboxes,
      handlers: [
        ...listHandlers(deps, inboxes),
        ...readStateHandlers(deps),
        ...preferenceHandlers(deps),
        ...deliveredHandlers(deps),
      ],
      jobs: inboxes.jobs,
    };
  },
} satisfies Feature;
