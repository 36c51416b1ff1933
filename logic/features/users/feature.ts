// Users: profiles, friendships and blocks.
import type { Feature } from "../../api/feature.js";
import type { Deps } from "./deps.js";
import { relationshipHandlers } from "./friends-and-blocks.js";
import { announcementJob } from "./profile-announcements.js";
import { readProfiles } from "./profile-rows.js";
import { eraseProfile, profileHandlers } from "./profiles.js";
import { watchProfilesHandler } from "./watch-profiles.js";

export const usersFeature = {
  create: (deps: Deps) => ({
    handlers: [...profileHandlers(deps), watchProfilesHandler(deps), ...relationshipHandlers(deps)],
    jobs: [announcementJob(deps)],
    // The profile goes before the `erased` events, on which clients read it again.
    eraseUser: (user) => deps.transact((transaction) => eraseProfile(transaction, user)),
    exportUser: async (user) => ({ profile: (await readProfiles(deps.database.reads, [user]))[0] }),
  }),
} satisfies Feature;
