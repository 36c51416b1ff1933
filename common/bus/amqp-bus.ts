import type { ConfirmChannel, ConsumeMessage } from "amqplib";
import type { Log } from "../log.js";
import { waitFor, withDeadline, type Stoppable } from "../waiting.js";
import { decode, encode } from "../wire.js";
import { AmqpConnection } from "./amqp-connection.js";
import { AmqpConsumer } from "./amqp-consumer.js";
import type { Bus, Queue, Received } from "./bus.js";

const CONFIRM_DEADLINE_MS = 10_000;
const MAX_UNCONFIRMED_BYTES = 64 << 20;
/** A full queue refuses, and the outbox keeps the rest. */
const MAX_QUEUE_BYTES = 1 << 30;
const NOT_FOUND = 404;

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
  /** Queues that were missing, and whose `whenMade` is not yet confirmed. A queue that is still starting refuses it. */
  private readonly unannounced = new Set<string>();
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
    return new AmqpConsumer({
      queueName: this.nameOf(queue),
      window,
      open: () =>
        this.ensure(queue, this.consuming).then(() => this.consuming.channel((model) => model.createChannel())),
      handle: ({ content, fields }) =>
        handle({ read: () => decode(queue.codec, content), isRedelivered: fields.redelivered }),
    });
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
      this.ensuring.get(queue.name) ??
      withDeadline(
        this.make(queue, connection),
        CONFIRM_DEADLINE_MS,
        () => new Error("RabbitMQ did not make a queue in time"),
      ).finally(() => this.ensuring.delete(queue.name));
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
      this.unannounced.add(name);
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
    }
    if (queue.whenMade && this.unannounced.has(name)) {
      channel.sendToQueue(name, encode(queue.codec, queue.whenMade), { persistent: true });
      await channel.waitForConfirms();
    }
    this.unannounced.delete(name);
    await channel.assertExchange(this.namespace, "topic");
    await channel.bindQueue(name, this.namespace, queue.name);
    await channel.close();
  }
}
