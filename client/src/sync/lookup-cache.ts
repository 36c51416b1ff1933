import type { Context } from "../connection/context.js";

/** The rows of a screen ask one by one, and this lets one call cover them all. */
const BATCH_DELAY_MS = 20;
/** An entry that was read this recently may be on the screen. Evicting it would only have it fetched again at once. */
const IN_USE_MS = 5000;

interface Entry<Value> {
  value: Value | undefined;
  /** By `performance.now()`. */
  usedAt: number;
  /** One that is `stale` becomes `due` when it is next read. Either ignores what an earlier fetch brings. */
  state: "stale" | "due" | "current";
}

export interface LookupSource<Key> {
  readonly capacity: number;
  readonly batchSize: number;
  /** Calls `set` or `refetch` for each key. */
  fetch(keys: Key[], signal: AbortSignal): Promise<void>;
  evicted?(key: Key): void;
}

/** A bounded cache that can be read while drawing: a miss gives undefined, and is fetched together with the others. */
export class LookupCache<Key, Value> {
  /** The least recently read comes first. */
  readonly #entries = new Map<Key, Entry<Value>>();
  readonly #fetchSoon: () => void;

  constructor(
    private readonly context: Context,
    private readonly source: LookupSource<Key>,
  ) {
    this.#fetchSoon = context.tasks.batched(BATCH_DELAY_MS, () => this.#fetchDue());
  }

  get keys(): Key[] {
    return [...this.#entries.keys()];
  }

  get(key: Key): Value | undefined {
    const entry = this.#entries.get(key) ?? this.#add();
    if (!entry) return undefined;
    entry.usedAt = performance.now();
    if (entry.state === "stale") {
      entry.state = "due";
      this.#fetchSoon();
    }
    this.#entries.delete(key);
    this.#entries.set(key, entry);
    return entry.value;
  }

  /** Reads an entry without fetching it, and without counting that as a use. */
  peek(key: Key): Value | undefined {
    return this.#entries.get(key)?.value;
  }

  /** It ignores a key that nobody has asked for, or that is to be fetched again. */
  set(key: Key, value: Value): void {
    const entry = this.#entries.get(key);
    if (entry?.state === "current") entry.value = value;
  }

  /** Has an entry fetched again once it is read, so that a reconnect costs only what is on the screen. Until then it is `shown`. */
  refetch(key: Key, shown?: Value): void {
    const entry = this.#entries.get(key);
    if (!entry) return;
    entry.value = shown;
    entry.state = "stale";
  }

  /** Returns nothing if the cache is full of entries that are in use. */
  #add(): Entry<Value> | undefined {
    if (this.#entries.size >= this.source.capacity) {
      const [key, { usedAt }] = this.#entries.entries().next().value!;
      if (performance.now() - usedAt < IN_USE_MS) return undefined;
      this.#entries.delete(key);
      this.source.evicted?.(key);
    }
    return { value: undefined, usedAt: 0, state: "stale" };
  }

  async #fetchDue(): Promise<void> {
    const due = [...this.#entries].filter(([, { state }]) => state === "due");
    const batch = due.slice(-this.source.batchSize);
    if (batch.length === 0) return;
    if (batch.length < due.length) this.#fetchSoon();
    for (const [, entry] of batch) entry.state = "current";
    const keys = batch.map(([key]) => key);
    await this.context.inBackground((signal) => this.source.fetch(keys, signal)).catch(this.context.report);
  }
}
