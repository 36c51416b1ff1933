import type { Stoppable } from "../waiting.js";
import { decode, encode } from "../wire.js";
import { REDELIVERY_PAUSE_MS, type Bus, type Queue, type Received } from "./bus.js";

const MAX_WAITING_MESSAGES = 100_000;
/** About what a waiting message holds in memory besides its content. */
const ENTRY_BYTES = 512;

interface Consumer {
  window: number;
  unfinished: Set<Promise<void>>;
  handle(received: Received<unknown>): Promise<void>;
}

class MemoryQueue {
  readonly waiting: (Received<unknown> & { handled?: () => void; bytes: number })[] = [];
  waitingBytes = 0;
  readonly consumers = new Set<Consumer>();

  drain(): void {
    for (const consumer of this.consumers) {
      while (consumer.unfinished.size < consumer.window && this.waiting.length > 0) this.hand(consumer);
    }
  }

  takeOldest() {
    const message = this.waiting.shift()!;
    this.waitingBytes -= message.bytes;
    return message;
  }

  private hand(consumer: Consumer): void {
    const message = this.takeOldest();
    const again = () => {
      this.waitingBytes += message.bytes;
      this.waiting.unshift({ ...message, isRedelivered: true });
      this.drain();
    };
    const work: Promise<void> = Promise.resolve(message)
      .then((received) => consumer.handle(received))
      .then(message.handled, () => void setTimeout(again, REDELIVERY_PAUSE_MS).unref())
      .finally(() => {
        consumer.unfinished.delete(work);
        this.drain();
      });
    consumer.unfinished.add(work);
  }
}

/**
 * The bus of a single process. A message in an ordered queue counts as safe only once it is handled, so that the outbox
 * covers a crash. The other queues, and those with `keptBytes`, lose what they hold when the process ends.
 */
export class MemoryBus implements Bus {
  private readonly queues = new Map<string, MemoryQueue>();
  readonly declare = () => Promise.resolve();
  readonly close = () => Promise.resolve();

  publish<T>({ name, codec, isOrdered, keptBytes }: Queue<T>, message: T): Promise<void> {
    const queue = this.queueNamed(name);
    if (keptBytes) {
      // Copied out of Node's pooled buffer, which one waiting message would otherwise keep alive.
      const content = new Uint8Array(encode(codec, message));
      const bytes = content.length + ENTRY_BYTES;
      queue.waiting.push({ read: () => decode(codec, content), isRedelivered: false, bytes });
      for (queue.waitingBytes += bytes; queue.waitingBytes > keptBytes;) queue.takeOldest();
      queue.drain();
      return Promise.resolve();
    }
    if (queue.waiting.length >= MAX_WAITING_MESSAGES) return Promise.reject(new Error(`the queue ${name} is full`));
    return new Promise((handled) => {
      queue.waiting.push({ read: () => message, isRedelivered: false, handled, bytes: 0 });
      queue.drain();
      if (!isOrdered) handled();
    });
  }

  consume<T>({ name }: Queue<T>, window: number, handle: (received: Received<T>) => Promise<void>): Stoppable {
    const queue = this.queueNamed(name);
    const consumer: Consumer = { window, handle, unfinished: new Set() };
    queue.consumers.add(consumer);
    queue.drain();
    return {
      async stop() {
        queue.consumers.delete(consumer);
        await Promise.all(consumer.unfinished);
      },
    };
  }

  private queueNamed(name: string): MemoryQueue {
    if (!this.queues.has(name)) this.queues.set(name, new MemoryQueue());
    return this.queues.get(name)!;
  }
}
