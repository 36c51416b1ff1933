import { setTimeout as sleep } from "node:timers/promises";
import type { Channel, ConfirmChannel, ConsumeMessage } from "amqplib";
import type { Log } from "../log.js";
import { waitFor, withDeadline, type Stoppable } from "../waiting.js";
import { decode, encode } from "../wire.js";
import { AmqpConnection } from "./amqp-connection.js";
import { REDELIVERY_PAUSE_MS, type Bus, type Queue, type Received } from "./bus.js";

const CONFIRM_DEADLINE_MS = 10_000;
const MAX_UNCONFIRMED_BYTES = 64 << 20;
/** A full queue refuses, and the outbox keeps the rest. */
const MAX_QUEUE_BYTES = 1 << 30;
const CLOSE_DEADLINE_MS = 2000;
const RESUBSCRIBE_MS = 250;
const CONSUMER_CHECK_MS = 3000;
const NOT_FOUND = 404;

/** amqplib never settles a close that the end of its connection interrupts. */
const closeChannel = (channel: Channel) =>
  withDeadline(channel.close(), CLOSE_DEADLINE_MS, () => new Error("the channel did not close"));

interface Publisher {
  channel: ConfirmChannel;
  /** Messages that reached no queue. RabbitMQ returns each, and then confirms it all the same. */
  returned: Set<unknown>;
}

/** Durable quorum queues behind one topic exchange. Consuming has its own connection, which an alarm does not block. */
export class AmqpBus implements Bus {
  private readonly publishing: AmqpConnection;
  private readonly consuming: AmqpConnection;
  private publisher?: Promise<Publisher>;
  private readonly ensuring = new Map<string, Promise<void>>();
  private unconfirmedBytes = 0;
  private lastMessageId = 0;

  constructor(
    url: string,
    private readonly namespace: string,
    private readonly log: Log,
  ) {
    this.publishing = new AmqpConnection(url, log);
    this.consuming = new AmqpConnection(url, log);
  }

  async declare(queues: Queue<unknown>[]): Promise<void> {
    await waitFor("RabbitMQ", this.log, () => Promise.all(queues.map((queue) => this.ensure(queue, this.publishing))));
  }

  async publish<T>(queue: Queue<T>, message: T): Promise<void> {
    if (this.publishing.isBlocked || this.unconfirmedBytes > MAX_UNCONFIRMED_BYTES) {
      throw new Error("RabbitMQ is not taking messages");
    }
    const content = encode(queue.codec, message);
    this.unconfirmedBytes += content.length;
    const confirmed = this.send(queue, content).finally(() => (this.unconfirmedBytes -= content.length));
    await withDeadline(confirmed, CONFIRM_DEADLINE_MS, () => new Error("RabbitMQ did not confirm in time"));
  }

  consume<T>(queue: Queue<T>, window: number, handle: (received: Received<T>) => Promise<void>): Stoppable {
    const unfinished = new Set<Promise<void>>();
    const stopping = new AbortController();
    const isStopping = () => stopping.signal.aborted;

    const take = (channel: Channel, message: ConsumeMessage) => {
      const received = { read: () => decode(queue.codec, message.content), isRedelivered: message.fields.redelivered };
      const work: Promise<void> = handle(received)
        .then(
          () => channel.ack(message),
          () => sleep(REDELIVERY_PAUSE_MS).then(() => channel.nack(message)),
        )
        // The channel has closed, so the message comes again anyway.
        .catch(() => undefined)
        .finally(() => unfinished.delete(work));
      unfinished.add(work);
    };

    // amqplib restores the connection, but not a closed channel or a consumer that the server cancelled.
    const subscribe = async () => {
      await this.ensure(queue, this.consuming);
      const channel = await this.consuming.channel((model) => model.createChannel());
      let end!: () => void;
      const ended = new Promise<void>((resolve) => (end = resolve));
      channel.on("close", end);
      stopping.signal.addEventListener("abort", end);
      // A subscription to a queue that is just being deleted succeeds, and then hears nothing, not even a cancel.
      const watchdog = setInterval(() => {
        channel
          .checkQueue(this.nameOf(queue))
          .then(({ consumerCount }) => (consumerCount > 0 ? undefined : end()), end);
      }, CONSUMER_CHECK_MS);
      try {
        await channel.prefetch(window);
        // Messages that are ignored while stopping go, still in order, to the next consumer.
        await channel.consume(this.nameOf(queue), (message) =>
          message ? isStopping() || take(channel, message) : end(),
        );
        if (!isStopping()) await ended;
        await Promise.all(unfinished);
      } finally {
        clearInterval(watchdog);
        stopping.signal.removeEventListener("abort", end);
        await closeChannel(channel);
      }
    };

    const loop = (async () => {
      while (!isStopping()) {
        await subscribe().catch(() => undefined);
        if (!isStopping()) await sleep(RESUBSCRIBE_MS);
      }
    })();
    return {
      stop() {
        stopping.abort();
        return loop;
      },
    };
  }

  async close(): Promise<void> {
    await Promise.all([this.publishing.close(), this.consuming.close()]);
  }

  private nameOf(queue: Queue<unknown>): string {
    return `${this.namespace}.${queue.name}`;
  }

  private async send(queue: Queue<unknown>, content: Buffer): Promise<void> {
    const { channel, returned } = await (this.publisher ??= this.openPublisher());
    const messageId = String(++this.lastMessageId);
    await new Promise<void>((resolve, reject) => {
      const options = { persistent: true, mandatory: true, messageId };
      channel.publish(this.namespace, queue.name, content, options, (error: Error | null) =>
        error ? reject(error) : resolve(),
      );
    });
    if (!returned.delete(messageId)) return;
    await this.ensure(queue, this.publishing);
    await this.send(queue, content);
  }

  private async openPublisher(): Promise<Publisher> {
    try {
      const channel = await this.publishing.channel((model) => model.createConfirmChannel());
      const returned = new Set<unknown>();
      channel.on("return", (message: ConsumeMessage) => returned.add(message.properties.messageId));
      channel.on("close", () => (this.publisher = undefined));
      await channel.assertExchange(this.namespace, "topic");
      return { channel, returned };
    } catch (error) {
      this.publisher = undefined;
      throw error;
    }
  }

  private ensure(queue: Queue<unknown>, connection: AmqpConnection): Promise<void> {
    const work =
      this.ensuring.get(queue.name) ?? this.make(queue, connection).finally(() => this.ensuring.delete(queue.name));
    this.ensuring.set(queue.name, work);
    return work;
  }

  private async make(queue: Queue<unknown>, connection: AmqpConnection): Promise<void> {
    const name = this.nameOf(queue);
    const open = () => connection.channel((model) => model.createConfirmChannel());
    let channel = await open();
    const isMissing = await channel.checkQueue(name).then(
      () => false,
      (error: unknown) => (error as { code?: number }).code === NOT_FOUND || Promise.reject(error as Error),
    );
    if (isMissing) {
      // The failed check closed its channel.
      channel = await open();
      await channel.assertQueue(name, {
        arguments: {
          "x-queue-type": "quorum",
          "x-single-active-consumer": queue.isOrdered,
          "x-max-length-bytes": queue.keptBytes ?? MAX_QUEUE_BYTES,
          "x-overflow": queue.keptBytes ? "drop-head" : "reject-publish",
        },
      });
      if (queue.whenMade) channel.sendToQueue(name, encode(queue.codec, queue.whenMade), { persistent: true });
      await channel.waitForConfirms();
    }
    await channel.assertExchange(this.namespace, "topic");
    await channel.bindQueue(name, this.namespace, queue.name);
    await closeChannel(channel);
  }
}
