import type { Stoppable } from "../waiting.js";
import { REDELIVERY_PAUSE_MS, type Bus, type Queue, type Received } from "./bus.js";

const MAX_WAITING_MESSAGES = 100_000;

interface Consumer {
  window: number;
  unfinished: Set<Promise<void>>;
  handle(received: Received<unknown>): Promise<void>;
}

class MemoryQueue {
  readonly waiting: (Received<unknown> & { handled?: () => void })[] = [];
  readonly consumers = new Set<Consumer>();

  drain(): void {
    for (const consumer of this.consumers) {
      while (consumer.unfinished.size < consumer.window && this.waiting.length > 0) this.hand(consumer);
    }
  }

  private hand(consumer: Consumer): void {
    const message = this.waiting.shift()!;
    const again = () => {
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
 * covers a crash. The other queues lose what they hold when the process ends.
 */
export class MemoryBus implements Bus {
  private readonly queues = new Map<string, MemoryQueue>();
  readonly declare = () => Promise.resolve();
  readonly close = () => Promise.resolve();

  publish<T>({ name, isOrdered }: Queue<T>, message: T): Promise<void> {
    const queue = this.queueNamed(name);
    return new Promise((handled, reject) => {
      if (queue.waiting.length >= MAX_WAITING_MESSAGES) return reject(new Error(`the queue ${name} is full`));
      queue.waiting.push({ read: () => message, isRedelivered: false, handled });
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
