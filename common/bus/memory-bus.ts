import { groupBy } from "../collections.js";
import type { Stoppable } from "../async/async.js";
import { KeyedMutex } from "../async/keyed-mutex.js";
import { decode, encode } from "../codec/protobuf.js";
import { QueueTooLong, REDELIVERY_PAUSE_MS, type Bus, type Queue, type Received } from "./bus.js";

const MAX_WAITING_MESSAGES = 100_000;
/** How much a queue without a consumer keeps for the operator. */
const MAX_UNCONSUMED_BYTES = 16 << 20;
/** About what a waiting message holds in memory besides its content. */
const ENTRY_BYTES = 512;

export interface StoredMessage {
  queue: string;
  content: Uint8Array;
}

/** Keeps messages across a restart. After a crash it holds its state of some moment since the last flush began. */
export interface QueueStore {
  /** Gives what was kept, oldest first. It is called once, before anything else. */
  load(): Promise<StoredMessage[]>;
  add(message: StoredMessage): void;
  remove(message: StoredMessage): void;
  flush(): Promise<void>;
}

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
      while (consumer.unfinished.size < consumer.window && this.waiting.length > 0) this.deliverOldest(consumer);
    }
  }

  take(index = 0) {
    const message = index === 0 ? this.waiting.shift()! : this.waiting.splice(index, 1)[0]!;
    this.waitingBytes -= message.bytes;
    return message;
  }

  private deliverOldest(consumer: Consumer): void {
    const message = this.take();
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
 * covers a crash. Queues with `dropOldestAfterBytes` or no consumer are kept in the store, as of the last checkpoint.
 * The other queues lose their messages when the process ends.
 */
export class MemoryBus implements Bus {
  private readonly queues = new Map<string, MemoryQueue>();
  private readonly walks = new KeyedMutex();
  /** The messages that the store held at the start, by queue. Each queue's are taken out when it is declared. */
  private restored?: Promise<Map<string, StoredMessage[]>>;

  /** `beforeCheckpoint` lets consumers publish the messages that they hold only in memory. */
  constructor(
    private readonly store?: QueueStore,
    private readonly beforeCheckpoint?: () => Promise<void>,
  ) {}

  async declare(queues: Queue<unknown>[]): Promise<void> {
    if (!this.store) return;
    this.restored ??= this.store.load().then((all) => groupBy(all, ({ queue }) => queue));
    const restored = await this.restored;
    for (const queue of queues) {
      for (const stored of restored.get(queue.name) ?? []) this.enqueueStored(queue, stored);
      restored.delete(queue.name);
    }
  }

  async checkpoint(): Promise<void> {
    await this.beforeCheckpoint?.();
    await this.store?.flush();
  }

  async close(): Promise<void> {
    await this.store?.flush();
  }

  publish<T>(target: Queue<T>, message: T): Promise<void> {
    const { name, codec, isOrdered, dropOldestAfterBytes, isUnconsumed } = target;
    if (dropOldestAfterBytes || isUnconsumed) {
      // Copied out of Node's pooled buffer, which one waiting message would otherwise keep alive.
      const stored = { queue: name, content: new Uint8Array(encode(codec, message)) };
      this.store?.add(stored);
      this.enqueueStored(target, stored);
      return Promise.resolve();
    }
    const queue = this.queueNamed(name);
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

  walk<T>({ name }: Queue<T>, maxMessages: number, visit: (message: T) => Promise<boolean>): Promise<void> {
    return this.walks.run(name, undefined, async () => {
      const queue = this.queueNamed(name);
      if (queue.waiting.length > maxMessages) throw new QueueTooLong();
      for (const message of [...queue.waiting]) {
        const isRemoved = await visit(message.read() as T);
        const index = isRemoved ? queue.waiting.indexOf(message) : -1;
        if (index >= 0) queue.take(index).handled?.();
      }
      await this.store?.flush();
    });
  }

  private enqueueStored<T>(
    { name, codec, dropOldestAfterBytes = MAX_UNCONSUMED_BYTES }: Queue<T>,
    stored: StoredMessage,
  ): void {
    const queue = this.queueNamed(name);
    const bytes = stored.content.length + ENTRY_BYTES;
    const handled = () => this.store?.remove(stored);
    queue.waiting.push({ read: () => decode(codec, stored.content), isRedelivered: false, handled, bytes });
    queue.waitingBytes += bytes;
    while (queue.waitingBytes > dropOldestAfterBytes) queue.take().handled?.();
    queue.drain();
  }

  private queueNamed(name: string): MemoryQueue {
    if (!this.queues.has(name)) this.queues.set(name, new MemoryQueue());
    return this.queues.get(name)!;
  }
}
