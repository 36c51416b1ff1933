import type { Feature, FeatureInstance } from "./api/feature.js";
import type { Core } from "./core/core.js";
import { attachmentsFeature } from "./features/attachments/feature.js";
import { broadcastFeature } from "./features/broadcast/feature.js";
import { conversationsFeature } from "./features/conversations/feature.js";
import { deletionFeature } from "./features/deletion/feature.js";
import { deliveriesFeature } from "./features/deliveries/feature.js";
import { explainFeature } from "./features/explain/feature.js";
import { feedFeature } from "./features/feed/feature.js";
import { forwardingFeature } from "./features/forwarding/feature.js";
import { jobsFeature } from "./features/jobs/feature.js";
import { lobbiesFeature } from "./features/lobbies/feature.js";
import { lookupFeature } from "./features/lookup/feature.js";
import { membersFeature } from "./features/members/feature.js";
import { messagesFeature } from "./features/messages/feature.js";
import { moderationFeature } from "./features/moderation/feature.js";
import { notificationsFeature } from "./features/notifications/feature.js";
import { operatorsFeature } from "./features/operators/feature.js";
import { overviewFeature } from "./features/overview/feature.js";
import { presenceFeature } from "./features/presence/feature.js";
import { privacyFeature } from "./features/privacy/feature.js";
import { pushApiFeature } from "./features/push-api/feature.js";
import { quotasFeature } from "./features/quotas/feature.js";
import { remindersFeature } from "./features/reminders/feature.js";
import { reportsFeature } from "./features/reports/feature.js";
import { findReportedFile, findReports } from "./features/reports/report-rows.js";
import { retentionFeature } from "./features/retention/feature.js";
import { searchFeature } from "./features/search/feature.js";
import { sessionsFeature } from "./features/sessions/feature.js";
import { streamsFeature } from "./features/streams/feature.js";
import { syncFeature } from "./features/sync/feature.js";
import { threadsFeature } from "./features/threads/feature.js";
import { usersFeature } from "./features/users/feature.js";

/** Every feature of logic. Hooks run in this order, so an erasure signs the user out first. */
export const FEATURES = {
  sessions: sessionsFeature,
  jobs: jobsFeature,
  quotas: quotasFeature,
  threads: threadsFeature,
  moderation: moderationFeature,
  attachments: attachmentsFeature,
  forwarding: forwardingFeature,
  streams: streamsFeature,
  messages: messagesFeature,
  conversations: conversationsFeature,
  sync: syncFeature,
  members: membersFeature,
  lobbies: lobbiesFeature,
  users: usersFeature,
  reports: reportsFeature,
  broadcast: broadcastFeature,
  lookup: lookupFeature,
  operators: operatorsFeature,
  overview: overviewFeature,
  privacy: privacyFeature,
  search: searchFeature,
  retention: retentionFeature,
  deletion: deletionFeature,
  pushApi: pushApiFeature,
  presence: presenceFeature,
  notifications: notificationsFeature,
  reminders: remindersFeature,
  deliveries: deliveriesFeature,
  explain: explainFeature,
  feed: feedFeature,
} satisfies Record<string, Feature>;

export const CONTENT_HOOKS = Object.values<Feature>(FEATURES).flatMap(({ onContentChange }) => onContentChange ?? []);

/** A feature that is in `FEATURES` and not here does not compile. */
export function createFeatures(core: Core): FeatureInstance[] {
  const jobs = jobsFeature.create(core);
  const quotas = quotasFeature.create(core);
  // Many features use these two as they use the core's services.
  const services = { ...core, storedJobs: jobs.storedJobs, quotas: quotas.quotas };
  const moderation = moderationFeature.create(core);
  const attachments = attachmentsFeature.create({ ...core, findReportedFile });
  const streams = streamsFeature.create(core, moderation);
  const conversations = conversationsFeature.create(core);
  const threads = threadsFeature.create(services);
  const explain = explainFeature.create(core);
  const instances: Record<keyof typeof FEATURES, FeatureInstance> = {
    sessions: sessionsFeature.create(core, moderation),
    jobs,
    quotas,
    threads,
    moderation,
    attachments,
    forwarding: forwardingFeature.create({
      ...core,
      createUpload: moderation.wrapHandler!(attachments.createUpload),
      copyFile: attachments.copyFile,
    }),
    streams,
    messages: messagesFeature.create(services, {
      moderators: moderation.moderators,
      streams: streams.streams,
      admitReply: threads.admitReply,
    }),
    conversations,
    sync: syncFeature.create(core, conversations),
    members: membersFeature.create(services),
    lobbies: lobbiesFeature.create(services),
    users: usersFeature.create(services),
    reports: reportsFeature.create(core),
    broadcast: broadcastFeature.create(core),
    lookup: lookupFeature.create(core),
    operators: operatorsFeature.create(core),
    overview: overviewFeature.create(core),
    privacy: privacyFeature.create(services),
    search: searchFeature.create(core),
    retention: retentionFeature.create(services),
    deletion: deletionFeature.create(services),
    pushApi: pushApiFeature.create(core),
    presence: presenceFeature.create(core),
    notifications: notificationsFeature.create(core, { ...conversations, ...explain }),
    reminders: remindersFeature.create(core),
    deliveries: deliveriesFeature.create(core),
    explain,
    feed: feedFeature.create({ ...core, findReports }),
  };
  return Object.values(instances);
}
