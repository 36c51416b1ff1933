import type { Codec } from "../codec/protobuf.js";
import type { Stoppable } from "../async/async.js";

export interface Queue<T> {
  name: string;
  codec: Codec<T>;
  /** If true, only one consumer at a time gets the queue's messages, so that they are handled in order. */
  isOrdered: boolean;
  /**
   * The bus publishes this message whenever others may be lost or stuck, as when it finds the queue missing or dead.
   */
  afterLoss?: T;
  /** If true, no node consumes the queue. Only an operator's command reads it. */
  isUnconsumed?: boolean;
  /** If set, the queue never refuses: past this size it drops its oldest messages. */
  dropOldestAfterBytes?: number;
}

export interface Received<T> {
  /** Throws if the message cannot be decoded. */
  read(): T;
  isRedelivered: boolean;
  /** The message was redelivered so often that it must become a dead letter now, or the bus may drop it. */
  isExhausted?: boolean;
}

/** Carries messages at least once, in the order published by one node to one queue. */
export interface Bus {
  /** Creates the queues, now and whenever they are found missing. It retries until it succeeds. */
  declare(queues: Queue<unknown>[]): Promise<void>;
  /** Resolves once the message is safe without its publisher. Rejects soon when that cannot be promised. */
  publish<T>(queue: Queue<T>, message: T): Promise<void>;
  /** Only an in-memory bus has this. What its consumers published is safe from a crash once this resolves. */
  checkpoint?(): Promise<void>;
  /**
   * Starts `handle` for each message in order, with up to `window` unfinished. A message whose handler rejects comes
   * again after a pause. Stopping waits for the unfinished ones.
   */
  consume<T>(queue: Queue<T>, window: number, handle: (received: Received<T>) => Promise<void>): Stoppable;
  /**
   * Visits what a queue with no consumer holds now, and removes each message for which `visit` resolves true. One
   * process's walks take turns. With over `maxMessages`, it visits none and rejects with `QueueTooLong`.
   */
  walk<T>(queue: Queue<T>, maxMessages: number, visit: (message: T) => Promise<boolean>): Promise<void>;
  close(): Promise<void>;
}

export class QueueTooLong extends Error {}

export const REDELIVERY_PAUSE_MS = 1000;
