import type { Bus, Queue, Received } from "../../common/bus/bus.js";
import { notifyQueue, delayQueueFor } from "../../common/bus/notify-queues.js";
import { hashOf } from "../../common/cluster/rendezvous.js";
import { addTo } from "../../common/collections.js";
import type { Logger } from "../../common/logger.js";
import { waitFor } from "../../common/async/async.js";
import type { NotificationJob, NotificationBatch } from "../../proto/gen/tidings/internal/v1/notifier.js";
import type { ProviderAccount } from "./provider-accounts.js";
import { pagesOf } from "./pages.js";

/** Keeps a batch small, and with it what a consumer's window holds. */
const USERS_PER_BATCH = 1000;

/** Publishes jobs to their queues. Each call retries until the bus has confirmed. */
export class JobQueues {
  /** Each app's accounts. Empty when no provider is configured. */
  accountsByApp = new Map<string, ProviderAccount[]>();
  /**
   * Each account's partition queues, followed by its queue for crowds. One node consumes each, which keeps jobs in
   * order.
   */
  queuesByAccount = new Map<ProviderAccount, Queue<NotificationBatch>[]>();

  constructor(
    private readonly bus: Bus,
    private readonly log: Logger,
  ) {}

  async use(accountsByApp: Map<string, ProviderAccount[]>, partitions: number): Promise<void> {
    const parts = [...Array(partitions).keys(), "crowd"];
    const queuesByAccount = new Map(
      [...accountsByApp.values()]
        .flat()
        .map((account) => [account, parts.map((part) => notifyQueue(`${account.name}.${part}`, true))]),
    );
    await this.bus.declare([...queuesByAccount.values()].flat());
    this.accountsByApp = accountsByApp;
    this.queuesByAccount = queuesByAccount;
  }

  /** Queues jobs for sending: to the named account, or else to every account of each job's app. */
  now(jobs: NotificationJob[], accountName = ""): Promise<unknown> {
    const shares = new Map<Queue<NotificationBatch>, NotificationJob[]>();
    for (const job of jobs) {
      for (const account of this.accountsByApp.get(job.app) ?? []) {
        if (accountName && accountName !== account.name) continue;
        const queues = this.queuesByAccount.get(account)!;
        const partitions = queues.length - 1;
        const queue = job.crowd ? queues[partitions]! : queues[hashOf(job.conversationId) % partitions]!;
        addTo(shares, queue, job);
      }
    }
    return Promise.all([...shares].map(([queue, share]) => this.publish(queue, share, 0, "")));
  }

  /** Puts jobs in a delay queue until `dueAt`. */
  later(jobs: NotificationJob[], dueAt: number, accountName = ""): Promise<unknown> {
    return this.publish(delayQueueFor(dueAt - Date.now()), jobs, Math.ceil(dueAt), accountName);
  }

  /** A batch that cannot be decoded is dropped, since it would only come again. */
  read(received: Received<NotificationBatch>): NotificationBatch | undefined {
    try {
      return received.read();
    } catch (error) {
      this.log.error({ err: error }, "dropped a notification batch that cannot be read");
      return undefined;
    }
  }

  private publish(
    queue: Queue<NotificationBatch>,
    all: NotificationJob[],
    dueAt: number,
    account: string,
  ): Promise<unknown> {
    return Promise.all(
      pagesOf(all, USERS_PER_BATCH).map((jobs) =>
        waitFor("RabbitMQ", this.log, () =>
          this.bus.publish(queue, { jobs, dueAt, queuedAt: Date.now(), account, testId: "" }),
        ),
      ),
    );
  }
}
