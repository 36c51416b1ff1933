import type { Event } from "../../../proto/gen/tidings/v1/event.js";
import type { Page } from "../../../proto/gen/tidings/v1/messages.js";
import { backoffMs, RETRY } from "../link/backoff.js";

/** The most events that wait for an earlier one. Any more are dropped, and fetched in their turn. */
const MAX_EARLY_EVENTS = 1000;
/** Enough of the last events to bring an answer up to date that was overtaken on its way. */
const RECENT_EVENTS = 200;

export interface LogPorts {
  /** Waits before a gap is fetched, since most close by themselves. */
  pause(extraMs: number): Promise<void>;
  /** The events after `afterSeq`, or nothing if the user may no longer read them. */
  fetch(afterSeq: number, headSeq: number): Promise<Page | undefined>;
  deliver(event: Event): void;
  skipped(fromSeq: number, toSeq: number): void;
  failed(error: unknown): void;
}

/** Takes one conversation's events in any order, any number of times, and delivers each once and in order. */
export class Log {
  /** The last event that was delivered or skipped. Nothing is delivered before `start` sets it. */
  cursor: number | undefined;
  /** The last event that is known to exist. */
  head = 0;
  readonly #early = new Map<number, Event>();
  #recent: Event[] = [];
  #isFilling = false;
  #isStopped = false;

  constructor(private readonly ports: LogPorts) {}

  /** The first event that has arrived and waits to be delivered. */
  get firstWaiting(): number {
    return Math.min(...this.#early.keys());
  }

  start(afterSeq: number): void {
    this.cursor = afterSeq;
    this.add([]);
  }

  /** Ends it for good: a page that is still on its way is ignored. */
  stop(): void {
    this.#isStopped = true;
  }

  add(events: Event[]): void {
    for (const event of events) {
      this.head = Math.max(this.head, event.seq);
      if (event.seq - 1 === this.cursor) this.#deliver(event);
      else if (event.seq > (this.cursor ?? 0) && this.#early.size < MAX_EARLY_EVENTS) this.#early.set(event.seq, event);
    }
    for (let next; this.cursor !== undefined && (next = this.#early.get(this.cursor + 1));) this.#deliver(next);
    this.expect(this.head);
  }

  /** Events up to `seq` exist: fetches those that do not arrive. */
  expect(seq: number): void {
    this.head = Math.max(this.head, seq);
    if (this.#isFilling || !this.#isBelow(this.head)) return;
    this.#isFilling = true;
    this.#fill().catch((error: unknown) => this.ports.failed(error));
  }

  skipTo(seq: number): void {
    if (!this.#isBelow(seq)) return;
    const fromSeq = this.cursor! + 1;
    this.cursor = seq;
    this.#recent = [];
    for (const early of this.#early.keys()) if (early <= seq) this.#early.delete(early);
    this.ports.skipped(fromSeq, seq);
    this.add([]);
  }

  /** The events delivered after `seq`, or nothing if they are too many to remember. */
  since(seq: number): Event[] | undefined {
    const count = Math.max(0, (this.cursor ?? 0) - seq);
    return count <= this.#recent.length ? this.#recent.slice(this.#recent.length - count) : undefined;
  }

  #isBelow(seq: number): boolean {
    return !this.#isStopped && this.cursor !== undefined && this.cursor < seq;
  }

  #deliver(event: Event): void {
    this.cursor = event.seq;
    this.#early.delete(event.seq);
    if (this.#recent.push(event) > 2 * RECENT_EVENTS) this.#recent = this.#recent.slice(-RECENT_EVENTS);
    if (!this.#isStopped) this.ports.deliver(event);
  }

  async #fill(): Promise<void> {
    try {
      for (let stalls = 0; this.#isBelow(this.head);) {
        const goal = this.head;
        await this.ports.pause(stalls && backoffMs(RETRY, stalls));
        let hasMoved = true;
        while (hasMoved && this.#isBelow(goal)) hasMoved = await this.#fetchPage();
        stalls = hasMoved ? 0 : stalls + 1;
      }
    } finally {
      this.#isFilling = false;
    }
  }

  async #fetchPage(): Promise<boolean> {
    const [afterSeq, headSeq] = [this.cursor!, this.head];
    const page = await this.ports.fetch(afterSeq, headSeq);
    if (page) {
      this.skipTo(page.minSeq - 1);
      this.add(page.items);
      this.skipTo(page.maxSeq);
    } else {
      // What did arrive, such as the user's own removal, is still delivered.
      for (const seq of [...this.#early.keys()].sort((a, b) => a - b)) this.skipTo(seq - 1);
      this.skipTo(headSeq);
    }
    return this.cursor !== afterSeq;
  }
}
