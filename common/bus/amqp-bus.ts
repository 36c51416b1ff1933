import { setTimeout as sleep } from "node:timers/promises";
import type { Channel, ConsumeMessage, Options } from "amqplib";
import type { Registry } from "prom-client";
import { Dependencies } from "../dependencies.js";
import type { Logger } from "../logger.js";
import { coalesce, waitFor, withDeadline, type Stoppable } from "../async/async.js";
import { KeyedMutex } from "../async/keyed-mutex.js";
import { decode, encode } from "../codec/protobuf.js";
import { AmqpConnection } from "./amqp-connection.js";
import { AmqpConsumer } from "./amqp-consumer.js";
import { Failover } from "./amqp-failover.js";
import { QueueInspector } from "./amqp-inspection.js";
import { AmqpPublisher } from "./amqp-publisher.js";
import { amqpNameOf, declareQueue, hasDeliveryLimit, isMissing, MAX_SPARES } from "./amqp-queues.js";
import { QueueTooLong, type Bus, type Queue, type Received } from "./bus.js";

const REQUEST_TIMEOUT_MS = 10_000;
/** A walk publishes, so a RabbitMQ alarm would otherwise block it, and every later one. */
const WALK_TIMEOUT_MS = 15_000;
const CLOSE_TIMEOUT_MS = 1000;
/**
 * A new queue refuses messages for a moment, so its announcement is awaited. A dead queue must not block a node's
 * start.
 */
const ANNOUNCE_TIMEOUT_MS = 2000;
/** RabbitMQ 4 may drop a message after 21 deliveries. This lower limit leaves a few for making it a dead letter. */
const MAX_REDELIVERIES = 15;

/** A probe has no content, so that a consumer of release 0.1.0 decodes it as an empty batch and ignores it. */
const PROBE = { content: Buffer.alloc(0), options: { type: "probe", expiration: 60_000 } };

function receivedOf<T>({ codec }: Queue<T>, { content, fields, properties }: ConsumeMessage): Received<T> {
  return {
    read: () => decode(codec, content),
    isRedelivered: fields.redelivered,
    isExhausted: Number(properties.headers?.["x-delivery-count"]) > MAX_REDELIVERIES,
  };
}

/** Durable quorum queues behind one topic exchange. */
export class AmqpBus implements Bus {
  private readonly publishing: AmqpConnection;
  /** The connection for declaring queues and bindings. It never publishes, so a RabbitMQ alarm does not block it. */
  private readonly declaring: AmqpConnection;
  private readonly publisher: AmqpPublisher;
  private readonly ensuring = new Map<string, Promise<void>>();
  private readonly announcers = new Map<string, () => Promise<void>>();
  private readonly walks = new KeyedMutex();

  constructor(
    private readonly url: string,
    private readonly namespace: string,
    private readonly metrics: Registry,
    private readonly log: Logger,
  ) {
    this.publishing = new AmqpConnection(url, log);
    this.declaring = new AmqpConnection(url, log);
    this.publisher = new AmqpPublisher(this.publishing, namespace);
  }

  async declare(queues: Queue<unknown>[]): Promise<void> {
    await waitFor("RabbitMQ", this.log, () =>
      Promise.all([this.publishing.requireConnected(), ...queues.map((queue) => this.ensure(queue))]),
    );
  }

  publish<T>(queue: Queue<T>, message: T): Promise<void> {
    const content = encode(queue.codec, message);
    const sent = this.send(queue, content);
    return queue.isUnconsumed ? sent.catch((error: unknown) => this.putInSpare(queue, content, error)) : sent;
  }

  consume<T>(queue: Queue<T>, window: number, handle: (received: Received<T>) => Promise<void>): Stoppable {
    const nameOf = (index: number) => amqpNameOf(this.namespace, queue, index);
    const consume = (index: number, onMessage: (isProbe: boolean) => void) =>
      new AmqpConsumer({
        url: this.url,
        queueName: nameOf(index),
        window,
        prepare: () => this.ensure(queue, index),
        subscribed: () => this.announcePossibleDrop(queue, nameOf(index)),
        handle(message) {
          const isProbe = message.properties.type === PROBE.options.type;
          onMessage(isProbe);
          return isProbe ? Promise.resolve() : handle(receivedOf(queue, message));
        },
      });
    return new Failover(
      {
        consume,
        isBrokerUp: () => this.declaring.isUp && this.publishing.isUp,
        exists: async (index) => !(await this.withChannel((channel) => isMissing(channel, nameOf(index)))),
        make: (index) => this.ensure(queue, index),
        probe: (index) =>
          index === undefined
            ? this.send(queue, PROBE.content, PROBE.options)
            : this.publisher.put(nameOf(index), PROBE.content, PROBE.options),
        bind: (index) => this.bindOnly(queue, index),
        announceLoss: () => void this.announceLoss(queue),
        dependency: () => Dependencies.of(this.metrics).named(`RabbitMQ queue ${nameOf(0)}`),
      },
      this.log.child({ queue: queue.name }),
    );
  }

  walk<T>(queue: Queue<T>, maxMessages: number, visit: (message: T) => Promise<boolean>): Promise<void> {
    return this.walks.run(queue.name, undefined, async () => {
      const inspector = await QueueInspector.open({ amqpUrl: this.url, namespace: this.namespace });
      const walk = async () => {
        if ((await inspector.depthOf(queue)).messageCount > maxMessages) throw new QueueTooLong();
        await inspector.walk(queue, visit);
      };
      try {
        await withDeadline(walk(), WALK_TIMEOUT_MS, () => new Error("RabbitMQ did not answer"));
      } finally {
        // Closing puts back a message that was taken, and fails if RabbitMQ has closed the connection itself.
        await withDeadline(inspector.close(), CLOSE_TIMEOUT_MS, () => new Error("not closed")).catch(() => undefined);
      }
    });
  }

  async close(): Promise<void> {
    await Promise.all([this.publishing.close(), this.declaring.close()]);
  }

  private async send(queue: Queue<unknown>, content: Buffer, options?: Options.Publish): Promise<void> {
    while (true) {
      const wasRouted = await this.confirmed(queue.name, this.publisher.route(queue.name, content, options));
      if (wasRouted) return;
      // No queue is bound to the key, so the queue or its binding was lost.
      await this.ensure(queue);
      await this.bind(queue, 0);
      void this.announceLoss(queue);
    }
  }

  /** A queue without a consumer has nobody to choose its spare, so the publisher uses the first spare that works. */
  private async putInSpare(queue: Queue<unknown>, content: Buffer, error: unknown): Promise<void> {
    for (let index = 1; index <= MAX_SPARES && this.publishing.isUp; index++) {
      const name = amqpNameOf(this.namespace, queue, index);
      await this.ensure(queue, index);
      if (await this.confirmed(name, this.publisher.put(name, content)).catch(() => false)) return;
    }
    throw error;
  }

  private confirmed(destination: string, publishing: Promise<boolean>): Promise<boolean> {
    return withDeadline(publishing, REQUEST_TIMEOUT_MS, () => {
      // A dead queue may be blocking the channel, so replace the channel. During an alarm that would not help.
      if (this.publishing.isUp) this.publisher.reset(destination);
      return new Error("RabbitMQ did not confirm in time");
    });
  }

  /** Publishes the queue's `afterLoss` message, and retries until RabbitMQ confirms it. */
  private async announceLoss(queue: Queue<unknown>): Promise<void> {
    if (!queue.afterLoss) return;
    const announce =
      this.announcers.get(queue.name) ??
      coalesce(() => waitFor("RabbitMQ", this.log, () => this.publish(queue, queue.afterLoss)));
    this.announcers.set(queue.name, announce);
    await announce();
  }

  /**
   * A queue with a delivery limit may drop a message when a consumer disconnects, without telling the next consumer.
   */
  private async announcePossibleDrop(queue: Queue<unknown>, name: string): Promise<void> {
    if (!queue.afterLoss) return;
    const mayHaveDropped = await this.withChannel((channel) => hasDeliveryLimit(channel, name, queue));
    if (mayHaveDropped) void this.announceLoss(queue);
  }

  private ensure(queue: Queue<unknown>, index = 0): Promise<void> {
    const name = amqpNameOf(this.namespace, queue, index);
    const work = this.ensuring.get(name) ?? this.make(queue, index, name).finally(() => this.ensuring.delete(name));
    this.ensuring.set(name, work);
    return work;
  }

  /**
   * Creates and binds a missing queue. An existing queue's binding stays as it is, since a spare may be replacing it.
   */
  private async make(queue: Queue<unknown>, index: number, name: string): Promise<void> {
    const needsCreating = await this.withChannel((channel) => isMissing(channel, name));
    if (!needsCreating) return;
    try {
      await this.withChannel((channel) => declareQueue(channel, name, queue));
      if (index === 0) await this.bind(queue, 0);
    } finally {
      // Announce after a failure too. The queue may have been created, and the next attempt would then announce
      // nothing.
      await Promise.race([this.announceLoss(queue), sleep(ANNOUNCE_TIMEOUT_MS, undefined, { ref: false })]);
    }
  }

  private bind(queue: Queue<unknown>, index: number): Promise<void> {
    return this.withChannel(async (channel) => {
      await channel.assertExchange(this.namespace, "topic");
      await channel.bindQueue(amqpNameOf(this.namespace, queue, index), this.namespace, queue.name);
    });
  }

  private async bindOnly(queue: Queue<unknown>, index: number): Promise<void> {
    await this.bind(queue, index);
    await this.withChannel(async (channel) => {
      for (let other = 0; other <= MAX_SPARES; other++) {
        if (other !== index)
          await channel.unbindQueue(amqpNameOf(this.namespace, queue, other), this.namespace, queue.name);
      }
    });
    this.publisher.reset(queue.name);
  }

  private withChannel<T>(use: (channel: Channel) => Promise<T>): Promise<T> {
    const work = this.declaring
      .channel((model) => model.createChannel())
      // Closing fails if RabbitMQ has already closed the channel because of an error.
      .then((channel) => use(channel).finally(() => channel.close().catch(() => undefined)));
    return withDeadline(work, REQUEST_TIMEOUT_MS, () => new Error("RabbitMQ did not answer"));
  }
}
