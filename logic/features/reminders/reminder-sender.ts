import { Dependencies, probeOf, type Dependency } from "../../../common/dependencies.js";
import { inRequests, postWebhook } from "../../../common/http/webhook.js";
import type { NotificationJob } from "../../../proto/gen/tidings/internal/v1/notifier.js";
import type { App } from "../../auth/apps.js";
import { upsertAll } from "../../database/bulk.js";
import type { Tables } from "../../database/tables.js";
import { decideAll, readSenderNames, shownTextOf, type Decided } from "../notifications/check.js";
import { loadTargets } from "../notifications/recipients.js";
import { findCandidates, type Candidates } from "./candidates.js";
import type { Deps } from "./deps.js";
import { dequeue, readDue } from "./queue.js";

const FIRST_BACKOFF_MS = 1000;
const MAX_BACKOFF_MS = 5 * 60_000;

/** A reminder is late by up to a twentieth of its wait. A busy group's members are gone through once in that time. */
const pauseFor = (afterMs: number) => Math.min(afterMs / 20, 30_000);

interface Reminder {
  json: string;
  row: Omit<Tables["reminders"], "sent_at">;
}

function reminderOf(
  { target, user, event, mentioned, previews }: Decided,
  senderName: string,
  lastSeq: number,
): Reminder {
  const { app, state } = target;
  const { message, seq, senderId, sentAt } = event;
  const json = JSON.stringify({
    // It comes from what was before the reminder, so it is the same whichever message a repeat names.
    id: `${state.key}-${user.firstUnreadSeq}-${lastSeq}:${user.userId}`,
    app: app.name,
    userId: user.userId,
    conversationId: state.ref.id,
    conversationName: state.settings.name,
    seq,
    messageId: message.messageId,
    sentAt,
    senderId,
    senderName,
    type: message.type,
    text: previews ? shownTextOf(message) : "",
    mentioned,
  });
  return {
    json,
    row: {
      conversation: state.key,
      user: user.user,
      seq,
      thread_seq: message.alsoToTimeline ? 0 : (message.threadSeq ?? 0),
    },
  };
}

/** Sends one app's reminders. A message leaves the queue only after its reminders were taken, so a crash loses none. */
export class ReminderSender {
  private readonly webhook: Dependency;
  private failures = 0;
  private nextRunAt = 0;

  constructor(
    private readonly deps: Deps,
    private readonly app: App,
    private readonly settings: NonNullable<App["unreadReminder"]>,
  ) {
    const name = `reminder webhook of app ${app.name}`;
    this.webhook = Dependencies.of(deps.metrics).named(name, probeOf(settings.url));
  }

  /** Takes one page of what is due, on the one node that owns this app's reminders. */
  async run(): Promise<void> {
    const { database, clock, owns } = this.deps;
    const { name } = this.app;
    const { afterMs } = this.settings;
    if (performance.now() < this.nextRunAt || !owns(`reminders of ${name}`)) return;
    const { ids, ranges, isFull } = await readDue(database.reads, name, clock.now() - afterMs);
    for await (const candidates of findCandidates(database.reads, name, ranges)) {
      for (const request of inRequests(await this.decide(candidates))) await this.send(request);
    }
    await dequeue(database.writes, ids);
    if (!isFull) this.nextRunAt = performance.now() + pauseFor(afterMs);
  }

  private async decide({ jobs, lastSeqOf }: Candidates): Promise<Reminder[]> {
    const { database, apps, clock } = this.deps;
    const db = database.reads;
    const [targets, erasing] = await Promise.all([loadTargets(db, apps, jobs, "webhook"), this.findErasing(jobs)]);
    for (const target of targets) {
      // Unlike a notification, a reminder does not go to a device, so a sign-out does not stop it.
      const users = target.users.filter(({ userId }) => !erasing.has(userId));
      target.users = users.map((user) => ({ ...user, signedOutAt: 0 }));
    }
    const rules = { delayMs: 0, previews: this.app.notifications.previews, lifeMs: Infinity };
    const decided = await decideAll(db, targets, () => rules, clock.now());
    const nameOf = await readSenderNames(db, decided);
    return decided.map((each) => reminderOf(each, nameOf(each), lastSeqOf(each.target.state.key, each.user.user)));
  }

  /** The users whose erasure has begun, and may not have reached these conversations yet. */
  private async findErasing(jobs: NotificationJob[]): Promise<Set<string>> {
    const userIds = jobs.flatMap((job) => job.userIds);
    const rows = await this.deps.database.reads
      .selectFrom("jobs")
      .select("subject")
      .where("app", "=", this.app.name)
      .where("kind", "=", "erase")
      .where("subject", "in", userIds)
      .execute();
    return new Set(rows.map(({ subject }) => subject));
  }

  private async send(reminders: Reminder[]): Promise<void> {
    await this.webhook.watch(this.post(`{"reminders":[${reminders.map(({ json }) => json).join()}]}`));
    const rows = reminders.map(({ row }) => ({ ...row, sent_at: Date.now() }));
    await this.deps.transact(({ db }) => upsertAll(db, "reminders", ["conversation", "user"], rows));
  }

  private async post(body: string): Promise<void> {
    let waitMs = FIRST_BACKOFF_MS * 2 ** this.failures;
    try {
      const { ok, status, retryAfterMs = 0 } = await postWebhook(this.settings, body);
      waitMs = Math.max(waitMs, retryAfterMs);
      if (!ok) throw new Error(`the webhook answered ${status}`);
      this.failures = 0;
    } catch (error) {
      this.failures++;
      this.nextRunAt = performance.now() + Math.min(waitMs, MAX_BACKOFF_MS);
      throw error;
    }
  }
}
