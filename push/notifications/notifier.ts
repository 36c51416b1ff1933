import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import type { Registry } from "prom-client";
import { REPORT_PAUSE_MS } from "../../common/activity.js";
import type { Bus } from "../../common/bus/bus.js";
import type { Cluster } from "../../common/cluster/cluster.js";
import { Refusal } from "../../common/errors.js";
import type { Logger } from "../../common/logger.js";
import { NotificationRecordBuffer } from "../../common/notification-records.js";
import { DELAY_QUEUES } from "../../common/bus/notify-queues.js";
import { schedule, type Stoppable } from "../../common/async/async.js";
import type { Webhook } from "../../common/http/webhook.js";
import type { AppProviders, NotificationJob } from "../../proto/gen/tidings/internal/v1/notifier.js";
import type { CallLogic } from "../call-logic.js";
import type { Missed, SentBatch } from "../realtime/deliverer.js";
import { sharePartitions } from "../partitions.js";
import { ProviderHealth } from "./provider-health.js";

import { BadgeChanges } from "./badge-changes.js";
import { Debouncer } from "./debouncer.js";
import { JobQueues } from "./job-queues.js";
import { notifyMetrics, type NotifyMetrics } from "./metrics.js";
import { jobsFor } from "./offline-jobs.js";
import { openProviderAccounts } from "./provider-accounts.js";
import { usersIn } from "./pages.js";
import { Sender } from "./sender.js";
import { sharedWebhookIn, type NotifySettings } from "./settings.js";
import { AckHandover } from "./ack-handover.js";
import { consumeDelayQueues, type FindOnline } from "./delay-queue.js";
import { sendTest } from "./test-notification.js";
import { Worker } from "./worker.js";

/** Enough small batches to fill the next page while one page is being sent. */
const BATCHES_PER_QUEUE = 256;
/** Apps' settings live in logic, and change when it restarts. */
const SETTINGS_PAUSE_MS = 5000;
/** If a connect node dies, the messages of this last interval may be notified although they arrived. */
const HANDOVER_PAUSE_MS = 250;
/** A provider that hangs must not hold up a restart. What it has not answered stays in its queue. */
const STOP_TIMEOUT_MS = 3000;
/** More than this wait only while RabbitMQ takes no jobs. */
const MAX_WAITING_BATCHES = 256;
const MAX_HANDOVER_WRITES = 500_000;
const NO_PLATFORMS: readonly string[] = [];

interface NotifierParts {
  settings: NotifySettings;
  cluster: Cluster;
  bus: Bus;
  metrics: Registry;
  log: Logger;
}

/** Sends offline notifications: it queues jobs for the users whom a batch missed, and runs the workers that send them. */
export class Notifier {
  private readonly queues: JobQueues;
  private readonly debouncer = new Debouncer();
  private readonly badgeChanges = new BadgeChanges();
  private readonly handover = new AckHandover((jobs) => this.queues.later(jobs, Date.now()));
  private readonly records = new NotificationRecordBuffer((items) =>
    this.callLogic("records/noteNotifications", { items }),
  );
  private readonly metrics: NotifyMetrics;
  private readonly sharedWebhook?: Webhook;
  private apps: AppProviders[] = [];
  /** The apps that have a provider. */
  private active = new Map<string, AppProviders>();
  /** Resolves when every delayed job so far is safe in its queue. */
  private postponed: Promise<unknown> = Promise.resolve();
  private waitingBatches = 0;
  private handoverJob?: Stoppable;
  private delayQueues?: Stoppable;
  private settingsJob?: Stoppable;
  private recordsJob?: Stoppable;
  private workers: Stoppable[] = [];

  constructor(
    private readonly parts: NotifierParts,
    private readonly callLogic: CallLogic,
    private readonly findOnline: FindOnline,
  ) {
    this.sharedWebhook = sharedWebhookIn(parts.settings);
    this.queues = new JobQueues(parts.bus, parts.log);
    this.metrics = notifyMetrics(parts.metrics);
  }

  /** False while no app has a provider, in which case nobody needs to work out who is offline. */
  get isEnabled(): boolean {
    return this.active.size > 0;
  }

  /** True if so much waits for RabbitMQ that further batches should wait in the outbox instead. */
  get isBackedUp(): boolean {
    return this.waitingBatches >= MAX_WAITING_BATCHES || this.handover.size >= MAX_HANDOVER_WRITES;
  }

  passivePlatformsOf(app: string): readonly string[] {
    return this.active.get(app)?.passivePlatforms ?? NO_PLATFORMS;
  }

  async start(partitions: number): Promise<void> {
    const { bus, log } = this.parts;
    const { queues, findOnline, records } = this;
    await Promise.all([bus.declare(DELAY_QUEUES), this.followSettings(partitions)]);
    this.delayQueues = consumeDelayQueues({ bus, queues, findOnline, records, runTest: (id) => this.runTest(id) });
    this.recordsJob = schedule("report on notifications", REPORT_PAUSE_MS, log, () => records.flush());
    this.handoverJob = schedule("hand pending acks over to connect nodes", HANDOVER_PAUSE_MS, log, () =>
      this.handOverAcks(),
    );
    this.settingsJob = schedule("read the providers' settings", SETTINGS_PAUSE_MS, log, () =>
      this.followSettings(partitions),
    );
  }

  async stop(): Promise<void> {
    // These are not awaited, since they may be waiting for a logic node that has stopped too.
    void this.settingsJob?.stop();
    void this.handoverJob?.stop();
    void this.recordsJob?.stop();
    const stopped = Promise.all([
      this.handOverAcks(),
      this.delayQueues?.stop(),
      ...this.workers.map((workers) => workers.stop()),
    ]);
    const recorded = stopped.then(() => this.records.flush().catch(() => undefined));
    await Promise.race([recorded, sleep(STOP_TIMEOUT_MS)]);
  }

  /** Queues the jobs for those whom a batch missed. Resolves when they are safe in their queues. */
  async notifyFor(sent: SentBatch, misses: Missed[]): Promise<void> {
    const now = Date.now();
    const planned = sent.parts.flatMap((part) => part.planned);
    const corrections = this.badgeChanges.jobsFor(planned, (app) => this.active.get(app)?.badges === true, now);
    if (misses.length === 0 && corrections.size === 0) return;
    const byTime = jobsFor(misses, this.debouncer, (app) => this.active.get(app)?.burstMs, now);
    this.waitingBatches++;
    await this.queue([...byTime, ...corrections]).finally(() => this.waitingBatches--);
    for (const jobs of byTime.values()) this.metrics.queued.inc(usersIn(jobs));
  }

  /** Takes a batch that its connect nodes have confirmed. If one was evicted instead, its users are notified at once. */
  async noteWritten(sent: SentBatch): Promise<void> {
    this.handover.add(sent);
    if ([...sent.links].some(({ isClosed }) => isClosed)) await this.handOverAcks();
  }

  /** Resolves when no message that was confirmed before the call would go unnotified if this node crashed. */
  handOverAcks(): Promise<void> {
    return this.handover.handOverAcks();
  }

  private async runTest(testId: string): Promise<void> {
    try {
      const target = await this.callLogic("notifier/takeTest", { testId });
      const items = await sendTest(this.queues.accountsByApp.get(target.app) ?? [], target);
      await this.callLogic("notifier/finishTest", { testId, items });
    } catch (error) {
      // Logic refuses a test whose caller has stopped waiting.
      if (!(error instanceof Refusal)) throw error;
    }
  }

  private queue(byTime: [dueAt: number, jobs: NotificationJob[]][]): Promise<unknown> {
    const sending = byTime.filter(([dueAt]) => !dueAt).map(([, jobs]) => this.queues.now(jobs));
    const waiting = byTime.filter(([dueAt]) => dueAt).map(([dueAt, jobs]) => this.queues.later(jobs, dueAt));
    // A delayed job of an earlier batch may cover this batch's messages too, so wait for those as well.
    this.postponed = Promise.all([this.postponed, ...waiting]).then(() => undefined);
    return Promise.all([...sending, this.postponed]);
  }

  private async followSettings(partitions: number): Promise<void> {
    const { apps } = await this.callLogic("notifier/getProviders", {});
    if (isDeepStrictEqual(apps, this.apps)) return;
    const accounts = await openProviderAccounts(apps, this.sharedWebhook);
    await this.queues.use(accounts, partitions);
    this.apps = apps;
    this.active = new Map(apps.filter(({ app }) => accounts.has(app)).map((settings) => [settings.app, settings]));
    for (const workers of this.workers) void workers.stop();
    this.workers = this.startWorkers();
  }

  private startWorkers(): Stoppable[] {
    const { callLogic, queues, metrics, records } = this;
    const { bus, cluster, log } = this.parts;
    return [...queues.queuesByAccount].map(([account, partitions]) => {
      const health = new ProviderHealth(this.parts.metrics, account.name, account.url);
      const sender = new Sender(account, { callLogic, queues, metrics, health, records, log });
      const share = sharePartitions(cluster, partitions, (queue) => {
        const worker = new Worker(sender);
        return bus.consume(queue, BATCHES_PER_QUEUE, (received) => worker.handle(queues.read(received)?.jobs ?? []));
      });
      return { stop: () => share.stop().then(() => account.provider.close?.()) };
    });
  }
}
