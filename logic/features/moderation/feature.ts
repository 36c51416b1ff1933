// Moderation: each app's word filter and before-send hook, which judge all that one user writes for another.
import type { Feature, FeatureInstance } from "../../api/feature.js";
import type { Deps } from "./deps.js";
import { guard } from "./guard.js";
import { Moderators } from "./moderator.js";
import { readWordFilterHandlers } from "./read-word-filter.js";
import { setWordFilterHandler } from "./set-word-filter.js";
import { moderationAppSettings, moderationSettings } from "./settings.js";
import { WordFilters } from "./word-filters.js";

export const moderationFeature = {
  settings: moderationSettings,
  appSettings: moderationAppSettings,
  create(deps: Deps): FeatureInstance & { moderators: Moderators } {
    const filters = new WordFilters(deps);
    const moderators = new Moderators(deps, filters);
    return {
      moderators,
      handlers: [setWordFilterHandler(deps), ...readWordFilterHandlers(deps, filters)],
      jobs: filters.jobs,
      start: () => filters.renew(),
      wrapHandler: (handler) => guard(handler, moderators, filters),
    };
  },
} satisfies Feature;
