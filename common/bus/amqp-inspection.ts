import { connect, type ChannelModel, type ConfirmChannel } from "amqplib";
import { decode, encode } from "../wire.js";
import type { Queue } from "./bus.js";

/** An operator's look into the queues. Unlike the bus it makes nothing, and fails instead of waiting. */
export class QueueInspector {
  private constructor(
    private readonly connection: ChannelModel,
    private readonly channel: ConfirmChannel,
    private readonly namespace: string,
  ) {}

  static async open({ amqpUrl, namespace }: { amqpUrl: string; namespace: string }): Promise<QueueInspector> {
    // Whatever was under way is rejected with the same error.
    const connection = (await connect(amqpUrl)).on("error", () => undefined);
    return new QueueInspector(
      connection,
      (await connection.createConfirmChannel()).on("error", () => undefined),
      namespace,
    );
  }

  depthOf({ name }: Queue<unknown>): Promise<{ messageCount: number; consumerCount: number }> {
    return this.channel.checkQueue(`${this.namespace}.${name}`);
  }

  /** Visits what a queue holds now. A message stays in it unless `visit` resolves true. */
  async walk<T>(queue: Queue<T>, visit: (message: T) => boolean | Promise<boolean>): Promise<void> {
    const name = `${this.namespace}.${queue.name}`;
    for (let left = (await this.depthOf(queue)).messageCount; left > 0; left--) {
      const message = await this.channel.get(name);
      if (!message) return;
      // RabbitMQ 4 drops a message that was handed back twenty times, so one that stays is put in again as new.
      if (!(await visit(decode(queue.codec, message.content)))) await this.put(name, message.content);
      this.channel.ack(message);
    }
  }

  async publish<T>(queue: Pick<Queue<T>, "name" | "codec">, message: T): Promise<void> {
    const name = `${this.namespace}.${queue.name}`;
    await this.channel.checkQueue(name);
    await this.put(name, encode(queue.codec, message));
  }

  async close(): Promise<void> {
    await this.channel.close();
    await this.connection.close();
  }

  private put(name: string, content: Buffer): Promise<void> {
    this.channel.sendToQueue(name, content, { persistent: true });
    return this.channel.waitForConfirms();
  }
}
