// Unread reminders: a webhook for messages that stay unread. docs/guide/reminders.md says what it promises.
import type { Feature, FeatureInstance, Job } from "../../api/feature.js";
import type { Deps } from "./deps.js";
import { dropBefore, enqueueMessages } from "./queue.js";
import { ReminderSender } from "./reminder-sender.js";
import { MAX_AFTER_MS, MAX_OVERDUE_MS, reminderAppSettings } from "./settings.js";

const PAGE_PAUSE_MS = 100;

/** It also covers apps that were removed, or whose reminders were turned off. */
async function dropOverdue({ apps, database, clock, log }: Deps): Promise<void> {
  for (const { app } of await database.reads.selectFrom("reminder_queue").select("app").distinct().execute()) {
    const afterMs = apps.named(app)?.unreadReminder?.afterMs;
    const dropped = await dropBefore(database.writes, app, clock.now() - (afterMs ?? MAX_AFTER_MS) - MAX_OVERDUE_MS);
    if (dropped > 0 && afterMs) log.error({ app }, "dropped unread reminders that could not be sent for a day");
  }
}

function createReminders(deps: Deps): FeatureInstance {
  const { apps, settings, transact } = deps;
  const reminded = new Set<string>();
  const jobs: Job[] = [
    { name: "drop overdue reminders", pauseMs: settings.retentionPauseMs, run: () => dropOverdue(deps) },
  ];
  for (const app of apps.all) {
    const { name, unreadReminder } = app;
    if (!unreadReminder) continue;
    reminded.add(name);
    const sender = new ReminderSender(deps, app, unreadReminder);
    jobs.push({ name: `send the reminders of app ${name}`, pauseMs: PAGE_PAUSE_MS, run: () => sender.run() });
  }
  return {
    jobs,
    onDeliveries: reminded.size > 0 ? (db, references) => enqueueMessages(db, reminded, references) : undefined,
    eraseUser: (user) => transact(({ db }) => db.deleteFrom("reminders").where("user", "=", user).execute()),
  };
}

export const remindersFeature = {
  appSettings: reminderAppSettings,
  async onPrune(db, conversation, throughSeq) {
    await db.deleteFrom("reminders").where("conversation", "=", conversation).where("seq", "<=", throughSeq).execute();
  },
  create: createReminders,
} satisfies Feature;
