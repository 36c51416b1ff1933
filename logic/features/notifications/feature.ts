// Notifications: users' devices and choices, and the rules that push asks about before it notifies an offline user.
import type { Qualified } from "../../../common/ids.js";
import type { Feature } from "../../api/feature.js";
import { OWN_QUERIES } from "../../api/costs.js";
import { command, internal, type Handler } from "../../api/handler.js";
import { upsertAll } from "../../database/bulk.js";
import type { Db } from "../../database/database.js";
import { check, type OnHeld } from "./check.js";
import type { BadgeDeps, Deps } from "./deps.js";
import { deviceHandlers, removeDevices } from "./devices.js";
import { providersOf } from "./providers.js";
import { notificationAppSettings } from "./settings.js";
import { deleteBadges, ShownBadges } from "./shown-badges.js";
import { notifyUnacknowledged, savePendingAcks, sweepPendingAcks } from "./unacknowledged.js";

const SWEEP_PAUSE_MS = 1000;

interface Others extends Pick<BadgeDeps, "inboxes"> {
  /** Each check has a listener of its own. */
  newHeldListener: () => OnHeld;
}

function notificationHandlers(deps: Deps & Others): Handler[] {
  const { apps, transact, clock } = deps;
  const providers = { apps: apps.all.map(providersOf) };
  const badges = new ShownBadges(deps);

  return [
    ...deviceHandlers(deps),

    command(["chat/setNotifications"], OWN_QUERIES, async ({ previews }, { user }) => {
      await transact(({ db }) =>
        upsertAll(db, "notification_choices", ["user"], [{ user, previews: previews ? 1 : 0 }]),
      );
      return {};
    }),

    internal("notifier/getProviders", () => providers),

    internal("notifier/check", async (request) => {
      const { jobs, provider } = request;
      const contents = await check(deps, request, clock.now(), deps.newHeldListener());
      await badges.record(jobs, contents, provider);
      return { contents: [...contents, ...(await badges.corrections(jobs, provider))] };
    }),

    internal("notifier/noteBadges", async (request) => {
      await badges.recordSent(request);
      return {};
    }),

    internal("internal/noteUnacknowledged", async ({ items }) => {
      await notifyUnacknowledged(deps, items);
      return {};
    }),

    internal("notifier/savePendingAcks", async (request) => {
      await savePendingAcks(deps, request);
      return {};
    }),
  ];
}

async function eraseUser(db: Db, user: Qualified): Promise<void> {
  await removeDevices(db, user);
  await deleteBadges(db, user);
  await db.deleteFrom("notification_choices").where("user", "=", user).execute();
}

async function exportUser(db: Db, user: Qualified) {
  const devices = await db
    .selectFrom("devices")
    .select(["device_id as deviceId", "provider", "token", "p256dh", "auth", "environment"])
    .where("user", "=", user)
    .execute();
  const choice = await db.selectFrom("notification_choices").selectAll().where("user", "=", user).executeTakeFirst();
  return { devices, notificationPreviews: choice && choice.previews === 1 };
}

export const notificationsFeature = {
  appSettings: notificationAppSettings,
  create: (deps: Deps, { inboxes, newHeldListener }: Others) => ({
    handlers: notificationHandlers({ ...deps, inboxes, newHeldListener }),
    jobs: [
      {
        name: "notify the pending acks of ended connect nodes",
        pauseMs: SWEEP_PAUSE_MS,
        run: () => sweepPendingAcks(deps),
      },
    ],
    eraseUser: (user) => deps.transact(({ db }) => eraseUser(db, user)),
    exportUser: (user) => exportUser(deps.database.reads, user),
  }),
} satisfies Feature;
