import { kindOf } from "../base/ids.js";
import type { Context } from "../connection/context.js";
import { byListOrder, isListed, MAX_CLOCK_SKEW_MS } from "../model/list-order.js";
import type { Persistence } from "../storage/persistence.js";
import type { ConversationCache } from "./conversation-cache.js";
import type { ConversationCaches } from "./conversation-caches.js";
import { findExpiredRooms, isEndedRoom } from "./ended-rooms.js";

/** The client holds this share more than its limit before it evicts, so that it evicts in batches. */
const SLACK_SHARE = 0.1;
/** The application may still be showing the last conversations that it asked for, so this many are not evicted. */
const RECENTLY_USED = 20;
/** Evictions and fetches of the unread total wait this long, so that each covers a burst of changes. */
const UPKEEP_DELAY_MS = 1000;

interface SavedWindow {
  /** The account has conversations that this client does not hold. */
  isPartial: boolean;
  /**
   * A time on the server's clock. In a conversation for which the client has no cursor, what came before this time is
   * history or was emitted, and nothing after it was emitted.
   */
  horizon: number | undefined;
  /** The server's count, which a client with a partial list cannot work out. */
  unreadTotal: number;
}

const EMPTY: SavedWindow = { isPartial: false, horizon: undefined, unreadTotal: 0 };

export interface WindowSettings {
  conversationLimit: number;
  /** Whether a conversation is open, or has entries in the outbox. */
  isInUse(conversationId: string): boolean;
  evicted(conversationId: string): void;
}

/** Keeps a large account's client to its newest conversations, by evicting the others. It evicts ended rooms too. */
export class ConversationWindow {
  limit: number;
  /** Counts the evictions, after which a cursor into the server's list may have skipped a conversation. */
  evictions = 0;
  #saved = EMPTY;
  readonly #recentlyUsed = new Set<string>();
  readonly #upkeepSoon: () => void;

  constructor(
    private readonly context: Context,
    private readonly persistence: Persistence,
    private readonly caches: ConversationCaches,
    private readonly settings: WindowSettings,
  ) {
    this.limit = settings.conversationLimit;
    this.#upkeepSoon = context.tasks.batched(UPKEEP_DELAY_MS, () => {
      this.evictEndedRooms();
      this.trim();
      return this.fetchUnreadTotal().catch(context.report);
    });
  }

  get saved(): Readonly<SavedWindow> {
    return this.#saved;
  }

  update(changes: Partial<SavedWindow>): void {
    this.#saved = { ...this.#saved, ...changes };
    this.persistence.cache("window", () => this.#saved);
    this.context.emitter.changed();
  }

  restore(records: Map<string, unknown>): void {
    this.update((records.get("window") as SavedWindow | undefined) ?? EMPTY);
  }

  clear(): void {
    this.evictions++;
    this.update(EMPTY);
  }

  markUsed(conversationId: string): void {
    this.#recentlyUsed.delete(conversationId);
    this.#recentlyUsed.add(conversationId);
    const [oldest] = this.#recentlyUsed;
    if (this.#recentlyUsed.size > RECENTLY_USED) this.#recentlyUsed.delete(oldest!);
  }

  /** Call it after any change to a conversation or to the user's preferences. */
  changed(cache?: ConversationCache): void {
    if (this.#saved.isPartial || this.#isOverfull || (cache && isEndedRoom(cache))) this.#upkeepSoon();
  }

  /**
   * A sync that began at this time has given the client a cursor for every conversation with earlier news. The horizon
   * stays some minutes behind it, because an event may be committed later than it was stamped.
   */
  advanceHorizon(syncStartedAt: number | undefined): void {
    if (syncStartedAt === undefined) return;
    const horizon = Math.max(this.#saved.horizon ?? 0, syncStartedAt - MAX_CLOCK_SKEW_MS);
    this.update({ horizon });
    this.caches.forgetEvictionsBefore(horizon);
  }

  trim(): void {
    const now = this.context.clock.now();
    // Without a horizon, the client could not tell an evicted conversation's history from its news.
    if (!this.#isOverfull || this.#saved.horizon === undefined || now === undefined) return;
    const order = byListOrder(now);
    const held = this.caches.all().filter(({ id, info }) => info && kindOf(id) !== "lobby");
    for (const cache of held.sort((a, b) => order(a.info!, b.info!)).slice(this.limit)) {
      if (!this.#evictIfUnused(cache, now)) continue;
      if (isListed(cache.info!) && !this.#saved.isPartial) this.update({ isPartial: true });
      this.evictions++;
    }
  }

  evictEndedRooms(): void {
    const now = this.context.clock.now();
    if (now === undefined) return;
    for (const cache of findExpiredRooms(this.caches.all(), now)) this.#evictIfUnused(cache, now);
  }

  async fetchUnreadTotal(): Promise<void> {
    if (!this.#saved.isPartial) return;
    const { connection, inBackground } = this.context;
    const { unread } = await inBackground((signal) => connection.call("getUnreadTotal", {}, { signal }));
    if (unread !== this.#saved.unreadTotal) this.update({ unreadTotal: unread });
  }

  #evictIfUnused({ id, isIdle }: ConversationCache, now: number): boolean {
    if (!isIdle || this.#recentlyUsed.has(id) || this.settings.isInUse(id)) return false;
    this.caches.evict(id, now);
    this.settings.evicted(id);
    return true;
  }

  get #isOverfull(): boolean {
    return this.caches.size > this.limit * (1 + SLACK_SHARE);
  }
}
