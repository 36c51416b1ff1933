import type { Event } from "../../../proto/gen/tidings/v1/event.js";
import type { ListItem, SyncResponse } from "../../../proto/gen/tidings/v1/sync.js";
import { kindOf } from "../base/ids.js";
import type { Context } from "../connection/context.js";
import type { Persistence } from "../storage/persistence.js";
import { createAckBatcher } from "./acks.js";
import type { ConversationCache } from "./conversation-cache.js";
import { ConversationCaches } from "./conversation-caches.js";
import { ConversationList } from "./conversation-list.js";
import { ConversationWindow, type WindowSettings } from "./conversation-window.js";
import { Lists } from "./lists.js";
import { Lobbies } from "./lobbies.js";

/** A connected client syncs at least this often, because only a sync reports retention or repairs a lost receipt. */
export const SYNC_EVERY_MS = 60 * 60_000;
/** The server's list of the user's read marks and preferences, which has an entry for each conversation. */
const PREFERENCES = "conversations";

/** How far the copy is known to be complete. Without a token, this client has never caught up. */
interface SyncPosition {
  epoch: string;
  token: string;
}

export interface SyncSettings extends WindowSettings {
  replayUnread: boolean;
  delivered(event: Event): void;
  changed(conversationId: string): void;
}

/** Keeps this client's copy of the user's conversations and lists in step with the server. */
export class SyncEngine {
  readonly conversations: ConversationCaches;
  readonly window: ConversationWindow;
  readonly conversationList: ConversationList;
  readonly lists: Lists;
  readonly lobbies: Lobbies;
  /** Resolves when the first sync has ended. */
  readonly synced: Promise<void>;
  #resolveSynced!: () => void;
  #position: SyncPosition = { epoch: "", token: "" };
  #cancelNextSync: (() => void) | undefined;
  #syncing: Promise<void> | undefined;
  #isSyncPending = false;
  readonly #acknowledge: (conversationId: string) => void;

  constructor(
    private readonly context: Context,
    private readonly persistence: Persistence,
    settings: SyncSettings,
  ) {
    this.synced = new Promise((resolve) => (this.#resolveSynced = resolve));
    this.lists = new Lists(context, persistence);
    this.conversations = new ConversationCaches(context, persistence, {
      hasBlocked: (id) => this.lists.get("blocks", id)?.removed === false,
      preferences: (id) => this.lists.get(PREFERENCES, id)?.preferences,
      findStart: (conversation, signal) => this.conversationList.findStart(conversation, signal),
      changed: (id) => {
        this.window.changed(this.conversations.find(id));
        settings.changed(id);
      },
      delivered: (event) => {
        if (kindOf(event.conversationId) === "lobby") this.lobbies.handleEvent(event);
        else if (event.senderId !== context.userId) this.#acknowledge(event.conversationId);
        settings.delivered(event);
      },
    });
    this.lobbies = new Lobbies(context, this.conversations);
    this.#acknowledge = createAckBatcher(context, this.conversations);
    this.window = new ConversationWindow(context, persistence, this.conversations, settings);
    this.conversationList = new ConversationList(context, this.conversations, this.window, {
      replayUnread: settings.replayUnread,
      acknowledge: this.#acknowledge,
    });
  }

  /** Names the server's database. It is empty until a client with no saved state has connected. */
  get epoch(): string {
    return this.#position.epoch;
  }

  restore(records: Map<string, unknown>): void {
    this.#position = { ...this.#position, ...(records.get("position") as SyncPosition | undefined) };
    this.#savePosition();
    if (this.#position.token) this.conversationList.markSynced();
    this.window.restore(records);
    this.lists.restore(records);
    this.conversations.restore(records);
  }

  /** Records that a conversation's log reaches `seq`. Without `event`, the events up to there are fetched. */
  receive(conversationId: string, seq: number, event?: Event): void {
    const isLobby = kindOf(conversationId) === "lobby";
    if (isLobby && !this.lobbies.has(conversationId)) return;
    const cache = this.conversations.get(conversationId);
    if (event) cache.buffer.add([event]);
    else cache.buffer.expect(seq);
    if (isLobby) return;
    // The server waits for an ack even if a fetch had already brought the event.
    this.#acknowledge(conversationId);
    if (!cache.isComplete && this.#position.token) cache.refreshSoon();
  }

  receiveListItem(item: ListItem): void {
    if (!this.lists.add(item)) return;
    const cache = this.conversations.find(item.id);
    if (item.preferences) cache?.applyPreferences();
    // Whether a conversation is hidden depends on its last message, and only the server knows one that this user cannot see.
    const mayBeHidden = item.preferences?.hiddenBelowSeq && !cache?.info?.lastMessage;
    // Preferences are removed only when the user is erased, which changes the description too.
    if (cache?.info && (mayBeHidden || (item.list === PREFERENCES && item.removed))) cache.refreshSoon();
    const isMember = cache?.info?.state === "member";
    const hasMembershipChanged = item.list === "groups" && item.removed === isMember;
    const isPinnedIntoWindow = !cache && item.preferences?.pinned && this.window.saved.isPartial;
    if ((hasMembershipChanged || isPinnedIntoWindow) && this.#position.token)
      this.conversations.get(item.id).refreshSoon();
    this.window.changed();
    this.context.emitter.changed();
    if (this.#position.token) this.context.emitter.emit("list", item);
  }

  /** Fetches whatever was missed. `epoch` names the database of a new connection. */
  catchUp(epoch = this.#position.epoch): void {
    if (this.#position.epoch && epoch !== this.#position.epoch) this.#reset();
    this.#position.epoch = epoch;
    this.lobbies.rejoinAll();
    this.#syncSoon();
  }

  /** Returns a conversation's cache, with its description. That may wait for the first sync, which decides where history ends. */
  async describe(id: string, signal: AbortSignal, { refresh = false } = {}): Promise<ConversationCache> {
    this.window.markUsed(id);
    if (!this.conversations.find(id)?.info) await this.synced;
    const cache = this.conversations.get(id);
    if (refresh || !cache.info) await cache.refresh(signal);
    return cache;
  }

  /** Resolves when the client has every event that the server had at the time of the call. */
  async syncNow(): Promise<void> {
    this.#syncSoon();
    await this.#syncing;
    await Promise.all(this.conversations.all().map(({ buffer }) => buffer.filled));
  }

  #syncSoon(): void {
    this.#cancelNextSync?.();
    const delayMs = (SYNC_EVERY_MS * (1 + Math.random())) / 2;
    this.#cancelNextSync = this.context.tasks.after(delayMs, () => this.#syncSoon());
    this.#isSyncPending = true;
    if (this.#syncing) return;
    this.#syncing = this.#syncWhilePending();
    this.#syncing.catch(this.context.report);
  }

  async #syncWhilePending(): Promise<void> {
    try {
      while (this.#isSyncPending) {
        this.#isSyncPending = false;
        await this.#sync();
      }
    } finally {
      this.#syncing = undefined;
    }
  }

  async #sync(): Promise<void> {
    let position = this.#position;
    const startedAt = performance.now();
    let changes = await this.#fetchChanges(position.token);
    if (changes.reset) {
      position = this.#reset();
      this.lobbies.rejoinAll();
    }
    const lists = new Set(changes.lists);
    // A conversation that moves up the list between two pages is on neither, but the next sync names it.
    if ((changes.relist || changes.reset) && (await this.#relist(changes))) {
      changes = await this.#fetchChanges(changes.token);
      for (const list of changes.lists) lists.add(list);
      if (changes.relist) await this.#relist(changes);
    }
    // A reset replaces the position object, and makes everything that was fetched before it useless.
    if (position !== this.#position) return;
    const caches = await this.conversationList.apply(changes.conversations.map(({ conversation }) => conversation!));
    caches.forEach((cache, index) => cache.buffer.add(changes.conversations[index]!.items));
    for (const watermarks of changes.watermarks)
      this.conversations.find(watermarks.conversationId)?.applyWatermarks(watermarks);
    for (const list of lists) await this.lists.pull(list, (item) => this.receiveListItem(item));
    await this.window.fetchUnreadTotal();
    if (position !== this.#position) return;

    position.token = changes.token;
    this.#savePosition();
    this.conversationList.markSynced();
    this.window.advanceHorizon(this.context.clock.timeAt(startedAt));
    this.window.evictEndedRooms();
    const mayBeEvicted = (id: string) => this.window.saved.isPartial || kindOf(id) === "room";
    this.lists.forget(PREFERENCES, ({ id }) => mayBeEvicted(id) && !this.conversations.find(id));
    await this.#refreshUnsynced();
    this.#resolveSynced();
  }

  /** Returns whether the list took several pages. */
  async #relist({ listSeq = 0 }: SyncResponse): Promise<boolean> {
    const position = this.#position;
    const hasSeveralPages = await this.conversationList.relist();
    // The fresh descriptions hold the preferences that matter, so a large account's long list of them is not fetched.
    if (this.window.saved.isPartial && position === this.#position) this.lists.skipTo(PREFERENCES, listSeq);
    return hasSeveralPages;
  }

  /** Refreshes the conversations that the sync did not describe, and waits for the messages that are being reloaded. */
  async #refreshUnsynced(): Promise<void> {
    for (const cache of this.conversations.all()) {
      const isIncomplete = !cache.isComplete && cache.buffer.head > 0;
      // `sync` does not cover lobbies.
      if (isIncomplete || (kindOf(cache.id) === "lobby" && cache.hasContent)) cache.refreshSoon();
    }
    await Promise.all(this.conversations.all().flatMap(({ reloading }) => reloading ?? []));
  }

  #fetchChanges(token: string): Promise<SyncResponse> {
    return this.context.inBackground((signal) => this.context.connection.call("sync", { token }, { signal }));
  }

  #savePosition(): void {
    this.persistence.cache("position", () => ({ ...this.#position }));
  }

  #reset(): SyncPosition {
    this.conversations.clear();
    this.lists.clear();
    this.window.clear();
    this.conversationList.reset();
    this.#position = { epoch: this.#position.epoch, token: "" };
    this.#savePosition();
    this.context.emitter.emit("reset", undefined);
    return this.#position;
  }
}
