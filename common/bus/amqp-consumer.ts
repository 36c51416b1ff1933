import { setTimeout as sleep } from "node:timers/promises";
import type { Channel, ConsumeMessage } from "amqplib";
import { withDeadline, type Stoppable } from "../waiting.js";
import { REDELIVERY_PAUSE_MS } from "./bus.js";

const RESUBSCRIBE_MS = 250;
const CHECK_MS = 3000;
/** RabbitMQ can leave a request about a queue that is starting or going unanswered. */
const ANSWER_MS = 5000;

const answered = <T>(request: Promise<T>) =>
  withDeadline(request, ANSWER_MS, () => new Error("RabbitMQ did not answer"));

export interface Subscription {
  queueName: string;
  window: number;
  /** A channel, once the queue exists. */
  open(): Promise<Channel>;
  handle(message: ConsumeMessage): Promise<void>;
}

/** Keeps one queue consumed. amqplib restores a connection, but not a closed channel or a cancelled consumer. */
export class AmqpConsumer implements Stoppable {
  private readonly unfinished = new Set<Promise<void>>();
  private readonly loop: Promise<void>;
  private isStopping = false;
  private end: ((isRenewal: boolean) => void) | undefined;
  private taken = 0;

  constructor(private readonly subscription: Subscription) {
    this.loop = this.keepSubscribed();
  }

  stop(): Promise<void> {
    this.isStopping = true;
    this.end?.(false);
    return this.loop;
  }

  private async keepSubscribed(): Promise<void> {
    for (let isRenewal = true; !this.isStopping; isRenewal = await this.subscribe().catch(() => false)) {
      if (!isRenewal) await sleep(RESUBSCRIBE_MS);
    }
  }

  /** Resolves when the subscription has ended: with true if that was only to renew it. */
  private async subscribe(): Promise<boolean> {
    const { queueName, window } = this.subscription;
    const channel = await this.subscription.open();
    let end!: (isRenewal: boolean) => void;
    const ended = new Promise<boolean>((resolve) => (this.end = end = resolve));
    channel.on("close", () => end(false));
    const watchdog = this.watch(channel, end);
    try {
      await answered(channel.prefetch(window));
      const { consumerTag } = await answered(
        channel.consume(queueName, (message) => (message ? this.take(channel, message) : end(false))),
      );
      const isRenewal = !this.isStopping && (await ended);
      if (isRenewal) await answered(channel.cancel(consumerTag));
      await Promise.all(this.unfinished);
      return isRenewal;
    } finally {
      clearInterval(watchdog);
      await answered(channel.close());
    }
  }

  /**
   * When a queue is deleted and made again, RabbitMQ 3.10 may never cancel its consumer. One that had just subscribed is
   * no longer counted. One that had just acknowledged is still counted and gets nothing, which looks exactly like a
   * queue that has gone quiet, so a subscription is renewed whenever that happens.
   */
  private watch(channel: Channel, end: (isRenewal: boolean) => void): NodeJS.Timeout {
    const takenAtStart = this.taken;
    let takenAtLastCheck = takenAtStart;
    return setInterval(() => {
      if (this.taken > takenAtStart && this.taken === takenAtLastCheck && this.unfinished.size === 0) return end(true);
      takenAtLastCheck = this.taken;
      channel.checkQueue(this.subscription.queueName).then(
        ({ consumerCount }) => consumerCount === 0 && end(false),
        () => end(false),
      );
    }, CHECK_MS);
  }

  private take(channel: Channel, message: ConsumeMessage): void {
    // Messages that are ignored while stopping go, still in order, to the next consumer.
    if (this.isStopping) return;
    this.taken++;
    const work: Promise<void> = this.subscription
      .handle(message)
      .then(
        () => channel.ack(message),
        () => sleep(REDELIVERY_PAUSE_MS).then(() => channel.nack(message)),
      )
      // The channel has closed, so the message comes again anyway.
      .catch(() => undefined)
      .finally(() => this.unfinished.delete(work));
    this.unfinished.add(work);
  }
}
