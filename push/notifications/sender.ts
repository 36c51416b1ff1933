import { LRUCache } from "lru-cache";
import { addTo } from "../../common/collections.js";
import { qualify } from "../../common/ids.js";
import { statusIn } from "../../common/http/post.js";
import type { Logger } from "../../common/logger.js";
import { heldRecord, type NotificationRecordBuffer, type PushReason } from "../../common/notification-records.js";
import { shortenToBytes } from "../../common/shorten.js";
import type {
  NotificationContent,
  Device,
  NotificationJob,
  SentBadge,
} from "../../proto/gen/tidings/internal/v1/notifier.js";
import type { CallLogic } from "../call-logic.js";
import type { ProviderHealth } from "./provider-health.js";
import type { JobQueues } from "./job-queues.js";
import type { NotifyMetrics } from "./metrics.js";
import type { ProviderAccount } from "./provider-accounts.js";
import { usersIn } from "./pages.js";
import type { Notification } from "./providers/provider.js";

/** With this limit and the backoff below, a provider that stays down is tried for about two hours. */
const MAX_FAILURES = 16;
const FIRST_BACKOFF_MS = 1000;
const MAX_BACKOFF_MS = 15 * 60_000;
const JITTER_SHARE = 0.2;
/** The longest wait that a provider can ask for. After it the notification has expired anyway. */
const MAX_WAIT_MS = 24 * 3600_000;
/** Jobs that are due within this of each other share a batch. */
const DUE_STEP_MS = 100;
const BUSY_WAIT_MS = 500;
/** How many collapse keys are remembered. Forgetting one costs at most a repeated notification. */
const MAX_REMEMBERED = 200_000;
const LOG_PAUSE_MS = 10_000;
const RECORDED_ANSWER_BYTES = 200;

export interface SenderParts {
  callLogic: CallLogic;
  queues: JobQueues;
  metrics: NotifyMetrics;
  health: ProviderHealth;
  records: NotificationRecordBuffer;
  log: Logger;
}

/** Names one conversation on one device. A newer notification with the same key replaces the older one. */
const collapseKeyOf = ({ job, recipient, device }: Notification) =>
  [job.app, job.conversationId, recipient.userId, device?.deviceId].join("\n");

/** The job that would lead to this notification again, or to an earlier message if this one is recalled. */
const jobFor = ({ job, content, recipient, device }: Notification): NotificationJob => ({
  ...job,
  userIds: [recipient.userId],
  toSeq: content.seq,
  deviceId: device?.deviceId ?? "",
});

const sentBadgeOf = ({ job, recipient }: Notification): SentBadge => ({
  user: qualify(job.app, recipient.userId),
  badge: recipient.badge!,
  version: recipient.badgeVersion,
});

/** Sorts urgent messages first, oldest first, and then the others, newest first. */
function urgentFirst(a: NotificationContent, b: NotificationContent): number {
  if (a.urgent !== b.urgent) return a.urgent ? -1 : 1;
  return a.urgent ? a.seq - b.seq : b.seq - a.seq;
}

/** The jobs that a page leaves for later, by their due time. */
class Postponed extends Map<number, NotificationJob[]> {
  private readonly now = Date.now();
  private readonly jitter = 1 + Math.random() * JITTER_SHARE;

  until(dueAt: number, job: NotificationJob): void {
    addTo(this, Math.ceil(dueAt / DUE_STEP_MS) * DUE_STEP_MS, job);
  }

  /** Schedules a retry with backoff. Returns false if the job has failed too often. */
  retry(job: NotificationJob, waitMs = 0): boolean {
    if (job.failures + 1 >= MAX_FAILURES) return false;
    const backoffMs = Math.min(Math.max(waitMs, FIRST_BACKOFF_MS) * 2 ** job.failures, MAX_BACKOFF_MS);
    const pauseMs = Math.min(Math.max(waitMs, backoffMs), MAX_WAIT_MS) * this.jitter;
    this.until(this.now + pauseMs, { ...job, failures: job.failures + 1 });
    return true;
  }
}

/** Turns pages of jobs into one account's notifications. A retry is queued as a job, so logic checks it again. */
export class Sender {
  /** The newest `seq` sent under each collapse key, so that a late job does not replace it with an older message. */
  private readonly newest = new LRUCache<string, number>({ maxSize: MAX_REMEMBERED, sizeCalculation: () => 1 });
  private readonly inFlightKeys = new Set<string>();
  private loggedAt = -Infinity;

  constructor(
    private readonly account: ProviderAccount,
    private readonly parts: SenderParts,
  ) {}

  get pageSize(): number {
    return this.account.provider.pageSize;
  }

  /** Resolves once logic has checked the page and the sending has begun. It never rejects. */
  async start(jobs: NotificationJob[]): Promise<{ sent: Promise<unknown> }> {
    const { callLogic, metrics, log } = this.parts;
    const request = { conversationId: jobs[0]!.conversationId, jobs, provider: this.account.kind };
    try {
      const { contents } = await callLogic("notifier/check", request);
      metrics.checked.inc({ provider: this.account.name }, usersIn(jobs));
      return { sent: this.send(jobs, contents) };
    } catch (error) {
      log.error({ err: error, provider: this.account.name }, "notifications could not be checked");
      const postponed = new Postponed();
      for (const job of jobs) postponed.retry(job);
      return { sent: this.queue(postponed) };
    }
  }

  private async send(jobs: NotificationJob[], contents: NotificationContent[]): Promise<void> {
    const { name: account, provider } = this.account;
    const { callLogic, metrics, health } = this.parts;
    const postponed = new Postponed();
    const chosen = [...this.choose(jobs, contents, postponed)];
    for (const [key] of chosen) this.inFlightKeys.add(key);
    const endTimer = metrics.pageSeconds.startTimer({ provider: account });
    const outcomes = await provider.send(chosen.map(([, notification]) => notification));
    health.record(outcomes);
    if (chosen.length > 0) endTimer();

    const retries = new Postponed();
    const gone: Device[] = [];
    const badges: SentBadge[] = [];
    const counts = { sent: 0, gone: 0, refused: 0, retry: 0, abandoned: 0 };
    chosen.forEach(([key, notification], i) => {
      const { result, answer, waitMs } = outcomes[i]!;
      this.inFlightKeys.delete(key);
      if (result === "sent") {
        const { badgeOnly, seq } = notification.content;
        if (badgeOnly) badges.push(sentBadgeOf(notification));
        else this.newest.set(key, Math.max(seq, this.newest.get(key) ?? 0));
      } else if (result === "gone") {
        gone.push(notification.device!);
      } else {
        this.logFailure(result, answer);
      }
      let counted: keyof typeof counts = result;
      if (result === "retry") {
        const willRetry = retries.retry(jobFor(notification), waitMs);
        if (!willRetry) counted = "abandoned";
      }
      counts[counted]++;
      if (!notification.content.badgeOnly) this.recordAttempt(notification, counted, answer);
    });
    const followUps = [this.queue(postponed), this.queue(retries)];
    if (gone.length > 0) followUps.push(callLogic("notifier/dropDevices", { devices: gone }));
    if (badges.length > 0) followUps.push(callLogic("notifier/noteBadges", { provider: this.account.kind, badges }));
    await Promise.all(followUps);
    for (const [outcome, count] of Object.entries(counts)) metrics.outcomes.inc({ provider: account, outcome }, count);
  }

  /** Chooses at most one notification for each collapse key: the oldest urgent one, or else the newest. */
  private choose(
    jobs: NotificationJob[],
    contents: NotificationContent[],
    postponed: Postponed,
  ): Map<string, Notification> {
    const chosen = new Map<string, Notification>();
    for (const content of contents.toSorted(urgentFirst)) {
      const job = jobs[content.jobIndex]!;
      if (content.notBefore) {
        postponed.until(content.notBefore, {
          ...job,
          toSeq: content.seq,
          userIds: content.recipients.map(({ userId }) => userId),
        });
        continue;
      }
      for (const recipient of content.recipients) {
        // The webhook has no devices, and gets one notification for each user.
        const devices = recipient.devices.length > 0 ? recipient.devices : [undefined];
        for (const device of devices) {
          const notification = { job, content, recipient, device };
          const key = collapseKeyOf(notification);
          const newest = Math.max(this.newest.get(key) ?? 0, chosen.get(key)?.content.seq ?? 0);
          const isOutdated = content.urgent ? content.seq === newest : content.seq <= newest;
          if (isOutdated && !content.badgeOnly) {
            if (content.seq < newest) this.recordSuperseded(notification);
            continue;
          }
          if (chosen.has(key) || this.inFlightKeys.has(key))
            postponed.until(Date.now() + BUSY_WAIT_MS, jobFor(notification));
          else chosen.set(key, notification);
        }
      }
    }
    return chosen;
  }

  private recordAttempt({ job, content, recipient, device }: Notification, outcome: string, answer: string): void {
    const { kind } = this.account;
    // A webhook's body could quote what it was sent. The other providers' say why they refused.
    const isQuoted = kind !== "webhook" && outcome !== "sent";
    this.parts.records.add({
      user: qualify(job.app, recipient.userId),
      conversationId: job.conversationId,
      fromSeq: job.fromSeq,
      toSeq: content.seq,
      provider: kind,
      deviceId: device?.deviceId ?? "",
      outcome,
      answer: shortenToBytes(isQuoted ? answer : statusIn(answer), RECORDED_ANSWER_BYTES),
      attempt: job.failures + 1,
      at: Date.now(),
    });
  }

  private recordSuperseded({ job, content, recipient }: Notification): void {
    const user = qualify(job.app, recipient.userId);
    this.parts.records.add(heldRecord(user, { ...job, toSeq: content.seq }, "SUPERSEDED" satisfies PushReason));
  }

  private queue(postponed: Postponed): Promise<unknown> {
    return Promise.all([...postponed].map(([dueAt, jobs]) => this.parts.queues.later(jobs, dueAt, this.account.name)));
  }

  private logFailure(result: string, answer: string): void {
    if (performance.now() - this.loggedAt < LOG_PAUSE_MS) return;
    this.loggedAt = performance.now();
    this.parts.log.warn({ provider: this.account.name, result, answer }, "a provider did not take a notification");
  }
}
