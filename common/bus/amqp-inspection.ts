import type { ChannelModel, ConfirmChannel } from "amqplib";
import { decode } from "../codec/protobuf.js";
import { connectOnce } from "./amqp-connection.js";
import { amqpNameOf, isMissing, MAX_SPARES } from "./amqp-queues.js";
import type { Queue } from "./bus.js";

/** A channel's error needs no handling, since the pending request is rejected with the same error. */
const ignore = () => undefined;

/** Reads the queues for an operator's command. Unlike the bus, it creates nothing, and it fails instead of waiting. */
export class QueueInspector {
  private returned = 0;

  private constructor(
    private readonly connection: ChannelModel,
    private readonly channel: ConfirmChannel,
    private readonly namespace: string,
  ) {
    channel.on("error", ignore).on("return", () => this.returned++);
  }

  static async open({ amqpUrl, namespace }: { amqpUrl: string; namespace: string }): Promise<QueueInspector> {
    const connection = await connectOnce(amqpUrl);
    return new QueueInspector(connection, await connection.createConfirmChannel(), namespace);
  }

  /** Counts the messages and consumers of the queue and its spares together. */
  async depthOf(queue: Queue<unknown>): Promise<{ messageCount: number; consumerCount: number }> {
    const depth = { messageCount: 0, consumerCount: 0 };
    for (const name of await this.namesOf(queue)) {
      const { messageCount, consumerCount } = await this.channel.checkQueue(name);
      depth.messageCount += messageCount;
      depth.consumerCount += consumerCount;
    }
    return depth;
  }

  /** Visits what a queue and its spares hold now. A message stays unless `visit` resolves true. */
  async walk<T>(queue: Queue<T>, visit: (message: T) => boolean | Promise<boolean>): Promise<void> {
    for (const name of await this.namesOf(queue)) {
      for (let left = (await this.channel.checkQueue(name)).messageCount; left > 0; left--) {
        const message = await this.channel.get(name);
        if (!message) break;
        const isRemoved = await visit(decode(queue.codec, message.content));
        // A nack would count against the delivery limit, so a message that stays is published again as a new one.
        if (!isRemoved) await this.send("", name, message.content);
        this.channel.ack(message);
      }
    }
  }

  /** Publishes to the named queue, or to the spare that replaces it. */
  publish(queueName: string, content: Uint8Array): Promise<void> {
    return this.send(this.namespace, queueName, Buffer.from(content));
  }

  async close(): Promise<void> {
    // RabbitMQ has closed the channel already if a request on it failed.
    await this.channel.close().catch(ignore);
    await this.connection.close();
  }

  private async namesOf(queue: Queue<unknown>): Promise<string[]> {
    const names = [amqpNameOf(this.namespace, queue)];
    for (let index = 1; index <= MAX_SPARES; index++) {
      const name = amqpNameOf(this.namespace, queue, index);
      const channel = (await this.connection.createChannel()).on("error", ignore);
      if (await isMissing(channel, name)) break;
      await channel.close();
      names.push(name);
    }
    return names;
  }

  private async send(exchange: string, key: string, content: Buffer): Promise<void> {
    const returnedBefore = this.returned;
    this.channel.publish(exchange, key, content, { persistent: true, mandatory: true });
    await this.channel.waitForConfirms();
    if (this.returned > returnedBefore) throw new Error(`there is no queue ${key}`);
  }
}
