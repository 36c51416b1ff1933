// Loads what the rules need to know about the users of some notification jobs, in a fixed number of queries.
import { isFromTheFuture } from "../../../common/clock.js";
import { groupBy } from "../../../common/collections.js";
import { parseConversationRef, qualify, type Qualified } from "../../../common/ids.js";
import type { Device, NotificationJob } from "../../../proto/gen/tidings/internal/v1/notifier.js";
import type { App, Apps } from "../../auth/apps.js";
import { bannedAmong } from "../../auth/bans.js";
import type { ConversationState } from "../../core/model/state.js";
import { viewOf, type View } from "../../core/reader/conversation-reader.js";
import type { Span } from "../../core/reader/timeline.js";
import { loadMemberRows, loadStates } from "../../core/store/conversations.js";
import { selectInChunks } from "../../database/bulk.js";
import type { Db } from "../../database/database.js";
import { firstUnreadSeq } from "../conversations/unread.js";
import { findFollowsIn, threadsOf } from "../threads/followers.js";
import { isAllowedEndpoint } from "./device-tokens.js";
import { loadDevices } from "./devices.js";
import type { OfflineRecipient } from "./rules.js";

const NOBODY: readonly string[] = [];
/** How many events of a job are searched, for example for a mention of someone who muted the conversation. */
const MAX_EVENTS_SEARCHED = 10_000;

export type Reachable = OfflineRecipient & { user: Qualified; devices: Device[] };

/** A notification job, with those of its users whom the provider can reach. */
export interface NotificationTarget {
  index: number;
  job: NotificationJob;
  app: App;
  state: ConversationState;
  users: Reachable[];
}

/** The first event that a member may see, and has neither read nor hidden. */
export const firstWantedSeq = (view: View) => Math.max(firstUnreadSeq(view), view.row!.hidden_below_seq);

/** The events of a job among which a message is looked for. */
export function searchedSpan(job: NotificationJob, state: ConversationState): Span {
  const toSeq = Math.min(job.toSeq || Infinity, Math.max(state.lastMessageSeq, state.lastReplySeq));
  return { fromSeq: Math.max(job.fromSeq, toSeq - MAX_EVENTS_SEARCHED), toSeq };
}

async function loadUserFacts(db: Db, users: Qualified[]) {
  const [choices, blocks, banned, signOuts] = await Promise.all([
    selectInChunks(users, (chunk) => db.selectFrom("notification_choices").selectAll().where("user", "in", chunk)),
    selectInChunks(users, (chunk) =>
      db
        .selectFrom("list_items")
        .select(["user", "id"])
        .where("user", "in", chunk)
        .where("list", "=", "blocks")
        .where("removed", "=", 0),
    ),
    bannedAmong(db, users),
    selectInChunks(users, (chunk) =>
      db
        .selectFrom("revocations")
        .select(["user", "signed_out_at"])
        .where("user", "in", chunk)
        .where("device_id", "=", ""),
    ),
  ]);
  return {
    previews: new Map(choices.map((row) => [row.user, row.previews === 1])),
    blocks: groupBy(blocks, (row) => row.user),
    banned,
    signOuts: new Map(
      signOuts.filter((row) => !isFromTheFuture(row.signed_out_at)).map((row) => [row.user, row.signed_out_at]),
    ),
  };
}

/** The jobs' users who have a device with the provider. It runs first, because most of a large group have none. */
export async function findReachable(
  db: Db,
  apps: Apps,
  jobs: NotificationJob[],
  provider: string,
  isChosen: (job: NotificationJob) => unknown,
) {
  const needsDevice = provider !== "webhook";
  const everyone = needsDevice
    ? jobs.filter(isChosen).flatMap(({ app, userIds }) => userIds.map((id) => qualify(app, id)))
    : [];
  const registered = await loadDevices(db, [...new Set(everyone)], provider);
  return jobs.flatMap((job, index) => {
    const app = apps.named(job.app);
    if (!app || !isChosen(job)) return [];
    const isWanted = ({ deviceId, token }: Device) =>
      (!job.deviceId || deviceId === job.deviceId) && (provider !== "webpush" || isAllowedEndpoint(app, token));
    const found = job.userIds
      .map((userId) => {
        const user = qualify(app.name, userId);
        return { userId, user, devices: registered.get(user)?.filter(isWanted) ?? [] };
      })
      .filter(({ devices }) => devices.length > 0 || !needsDevice);
    return found.length > 0 ? [{ index, job, app, found }] : [];
  });
}

export async function loadTargets(
  db: Db,
  apps: Apps,
  jobs: NotificationJob[],
  provider: string,
): Promise<NotificationTarget[]> {
  const reachable = await findReachable(db, apps, jobs, provider, ({ badgeOnly }) => !badgeOnly);
  const states = await loadStates(
    db,
    reachable.map(({ job }) => parseConversationRef(job.app, job.conversationId)),
  );
  const [rows, { previews, blocks, banned, signOuts }] = await Promise.all([
    loadMemberRows(
      db,
      reachable.flatMap(({ found }, i) => found.map(({ userId }) => [states[i]!, userId] as const)),
    ),
    loadUserFacts(db, [...new Set(reachable.flatMap(({ found }) => found.map(({ user }) => user)))]),
  ]);

  const follows = await findFollowsIn(
    db,
    reachable.map(({ job, found }, i) => ({
      state: states[i]!,
      span: searchedSpan(job, states[i]!),
      users: found.map(({ user }) => user),
    })),
  );

  let next = 0;
  return reachable.map(({ index, job, app, found }, i) => {
    const state = states[i]!;
    const users = found.map(({ userId, user, devices }): Reachable => {
      const row = rows[next++];
      const view = row?.state === "member" && row.to_seq === 0 ? viewOf(state, userId, row) : undefined;
      return {
        userId,
        user,
        devices,
        isMember: view !== undefined,
        isBanned: banned.has(user),
        readSeq: row?.read_seq ?? 0,
        firstUnreadSeq: view ? firstWantedSeq(view) : Infinity,
        signedOutAt: signOuts.get(user) ?? 0,
        isMuted: row?.muted === 1,
        blockedIds: blocks.get(user)?.map(({ id }) => id) ?? NOBODY,
        previews: previews.get(user),
        threads: view && follows[i] && threadsOf(view, follows[i].get(user)),
      };
    });
    return { index, job, app, state, users };
  });
}
