import { internalRow, writeRow, type Row } from "../calls/rows.js";
import type { Context } from "../context.js";
import { upsertAll } from "../database/bulk.js";
import { check } from "./check.js";
import { deviceRows, forgetDevices } from "./devices.js";
import { providersOf } from "./providers.js";

export function notificationRows(context: Context): Row[] {
  const { apps, database, transact } = context;
  const providers = { apps: apps.all.map(providersOf) };

  context.erasers.push((backend, userId) => {
    const user = backend.userNamed("userId", userId);
    return transact(async ({ db }) => {
      await forgetDevices(db, user);
      await db.deleteFrom("notification_choices").where("user", "=", user).execute();
    });
  });

  return [
    ...deviceRows(context),

    writeRow(["chat/setNotifications"], async ({ previews }, { user }) => {
      await transact(({ db }) =>
        upsertAll(db, "notification_choices", ["user"], [{ user, previews: previews ? 1 : 0 }]),
      );
      return {};
    }),

    internalRow("notifier/getProviders", () => providers),

    internalRow("notifier/check", async (request) => ({ alerts: await check(database.reads, apps, request) })),
  ];
}
