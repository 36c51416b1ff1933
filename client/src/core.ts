import type { Packet } from "../../proto/gen/tidings/v1/socket.js";
import type { Context } from "./connection/context.js";
import { Typists } from "./sync/typists.js";
import { asTidingsError, failure, type TidingsError } from "./base/error.js";
import { Emitter, type State } from "./model/events.js";
import { randomId } from "./base/ids.js";
import { type CallOptions, TaskScope } from "./base/task-scope.js";
import { type Background, background } from "./connection/background.js";
import { RECONNECT } from "./base/backoff.js";
import { Connection } from "./connection/connection.js";
import { Credentials } from "./connection/credentials.js";
import { ServerClock } from "./connection/server-clock.js";
import { checkOptions, DEFAULT_CONVERSATION_LIMIT, DEFAULT_TIMEOUT_MS, type TidingsOptions } from "./options.js";
import { SEND_TIMEOUT_MS } from "./sending/unsent.js";
import type { Fetch } from "./connection/http.js";
import { defaultPlatform, defaultWebSocket, watchPage } from "./host.js";
import { TabGroup } from "./storage/tab-group.js";
import { AvatarUrls } from "./sync/avatar-urls.js";
import { Profiles } from "./sync/profiles.js";
import { OpenConversations } from "./sync/open-conversations.js";
import { Outbox } from "./sending/outbox.js";
import { SyncEngine } from "./sync/sync-engine.js";
import { Persistence } from "./storage/persistence.js";
import { memoryStore } from "./storage/store.js";
import { WatchedPresence } from "./sync/watched-presence.js";

export interface CoreOwner {
  /** The user's id has become known. */
  opened(): void;
  evicted(conversationId: string): void;
}

/** Wires one client's parts together. The public classes only forward to these parts. */
export class Core implements Context {
  readonly clock = new ServerClock();
  readonly emitter = new Emitter();
  readonly tasks = new TaskScope();
  readonly report = (error: unknown) => {
    if (!this.tasks.ended) this.emitter.emit("error", asTidingsError(error));
  };
  readonly timeoutMs: number;
  readonly customFetch: Fetch | undefined;
  readonly credentials: Credentials;
  readonly connection: Connection;
  readonly inBackground: Background;
  readonly tabs = new TabGroup(this);
  readonly persistence: Persistence;
  readonly sync: SyncEngine;
  readonly outbox: Outbox;
  readonly openConversations: OpenConversations;
  readonly typists: Typists;
  readonly presence: WatchedPresence;
  readonly profiles: Profiles;
  readonly avatarUrls: AvatarUrls;
  state: State = "connecting";
  userId = "";

  /** The calls that wait until the token has named the user and their saved state is loaded. That needs no connection. */
  readonly #beforeOpen = new Set<() => void>();
  #deviceId: Promise<string> | undefined;
  #hasChangedState = false;
  #closed: Promise<void> | undefined;
  readonly #listening = new AbortController();

  readonly #announceSignOut = this.tabs.topic<null>("sign-out", () => {
    void this.close(failure("SIGNED_OUT", "The user signed out in another tab."));
  });

  constructor(
    options: TidingsOptions,
    private readonly owner: CoreOwner,
  ) {
    checkOptions(options);
    this.timeoutMs = options.timeoutMs ?? DEFAULT_TIMEOUT_MS;
    this.credentials = new Credentials(options.token, this.clock);
    const platform = options.platform ?? defaultPlatform();
    this.customFetch = options.fetch;
    this.connection = new Connection(
      {
        url: options.url,
        WebSocket: options.WebSocket ?? defaultWebSocket(),
        timeoutMs: this.timeoutMs,
        reconnect: { ...RECONNECT, ...options.reconnect },
        credentials: this.credentials,
        clock: this.clock,
        identifyDevice: async () => ({ platform, deviceId: await (this.#deviceId ??= this.#open(options)) }),
        onHello: ({ epoch }) => {
          this.#catchUp(epoch);
          this.tabs.checkLeader();
          this.outbox.resume();
          // The client is not "online" before its first sync, because its saved state may be out of date.
          void this.sync.synced.then(() => this.connection.isOnline && this.#setState("online"));
        },
        onPacket: (packet) => this.#route(packet),
        onLost: (error) => this.#setState("connecting", error),
        onFatal: (error) => {
          this.report(error);
          void this.close(error);
        },
      },
      this.tasks,
    );
    this.inBackground = background(this.connection, this.report);
    this.persistence = new Persistence(this, this.tabs, () => this.sync.syncNow());
    this.typists = new Typists(this);
    this.presence = new WatchedPresence(this);
    this.profiles = new Profiles(this);
    this.avatarUrls = new AvatarUrls(this);
    this.sync = new SyncEngine(this, this.persistence, {
      replayUnread: options.replayUnread ?? false,
      conversationLimit: options.conversationLimit ?? DEFAULT_CONVERSATION_LIMIT,
      isInUse: (id) => this.outbox.has(id) || this.openConversations.has(id),
      evicted: (id) => owner.evicted(id),
      delivered: ({ conversationId, senderId, message }) => {
        if (!message) return;
        if (senderId === this.userId) this.outbox.handleEcho(conversationId, message.clientId);
        this.typists.receive({ conversationId, userId: senderId, stopped: true });
      },
      changed: (conversationId) => {
        this.outbox.prune(conversationId);
        this.emitter.changed(conversationId);
      },
    });
    this.outbox = new Outbox(this, this.persistence, this.tabs, this.sync);
    this.openConversations = new OpenConversations(this, this.sync);
    this.emitter.on("reset", () => this.outbox.handleReset());
    this.#watchPage();
    // Connecting waits for a microtask, so that the caller can add its listeners first.
    queueMicrotask(() => void this.connection.run());
  }

  /** Runs a public call of several steps under one time-out, once the user is known. */
  run<T>(options: CallOptions | undefined, work: (signal: AbortSignal) => Promise<T>): Promise<T> {
    const limits = { signal: options?.signal, timeoutMs: options?.timeoutMs ?? this.timeoutMs };
    const opened = (signal: AbortSignal) => this.whenOpen({ signal }, () => work(signal));
    return this.tasks.run(limits, opened, () => this.connection.error);
  }

  /** Starts `work` as soon as the user is known. Calls that had to wait start in the order in which they were made. */
  async whenOpen<T>(options: CallOptions | undefined, work: () => Promise<T>): Promise<T> {
    if (this.tasks.ended) throw this.tasks.ended;
    if (this.userId) return work();
    let start!: () => void;
    // The result is wrapped in an object, so that the time-out ends when the work starts and not when it finishes.
    const waitForOpen = () =>
      new Promise<{ result: Promise<T> }>((resolve) => {
        start = () => resolve({ result: work() });
        this.#beforeOpen.add(start);
      });
    const limits = { timeoutMs: SEND_TIMEOUT_MS, ...options };
    try {
      const { result } = await this.tasks.run(limits, waitForOpen, () => this.connection.error);
      return await result;
    } finally {
      this.#beforeOpen.delete(start);
    }
  }

  /** Calls `start` as soon as the user is known, however long that takes. */
  onceOpen(start: () => void): void {
    if (this.userId) start();
    else this.#beforeOpen.add(start);
  }

  /** Reconnects now if there is no connection, and looks for what other tabs did meanwhile. */
  wake(): void {
    this.connection.wake();
    this.tabs.resume();
    this.outbox.resume();
  }

  /** Closes the user's other tabs too, since they would go on showing what was erased. */
  async signOut(): Promise<void> {
    this.#announceSignOut(null);
    await this.close();
    await this.persistence.erase();
  }

  close(error = failure("CLOSED", "This client is closed. Make a new one.")): Promise<void> {
    if (this.#closed) return this.#closed;
    this.tasks.end(error);
    this.#closed = this.persistence.close();
    this.tabs.leave();
    this.connection.close(error);
    this.#listening.abort();
    this.#setState("closed", error);
    return this.#closed;
  }

  async #open({ url, store = memoryStore(), deviceId }: TidingsOptions): Promise<string> {
    const { app, userId } = this.credentials.user!;
    const { cache, unsent } = await this.persistence.open(store, JSON.stringify([url, app, userId]));
    const device = deviceId ?? (cache.get("device") as string | undefined) ?? randomId();
    if (this.tasks.ended) return device;
    this.userId = userId;
    this.sync.restore(cache);
    this.persistence.markSaved();
    this.persistence.cache("device", () => device);
    this.outbox.restore(unsent);
    this.owner.opened();
    for (const start of this.#beforeOpen) start();
    this.#beforeOpen.clear();
    this.emitter.changed();
    return device;
  }

  #catchUp(epoch?: string): void {
    this.sync.catchUp(epoch);
    this.presence.rewatch();
    this.profiles.rewatch();
    // No sync reports what the user has followed or read on another device.
    for (const { threads } of this.sync.conversations.all()) for (const thread of threads.all()) thread.outdate();
  }

  #route(packet: Packet): void {
    const { event, lobbySignal, typing, receipt, streamPiece, listChanged, presence, threadFollow, broadcast } = packet;
    const { sync, emitter } = this;
    if (event) sync.receive(event.conversationId, event.seq, event);
    else if (lobbySignal) sync.receive(lobbySignal.conversationId, lobbySignal.maxSeq);
    else if (streamPiece) sync.conversations.find(streamPiece.conversationId)?.addPiece(streamPiece);
    else if (listChanged) sync.receiveListItem(listChanged);
    else if (presence) this.presence.receive(presence);
    else if (broadcast) emitter.emit("broadcast", broadcast);
    else if (packet.profileChanged) this.profiles.receive(packet.profileChanged);
    else if (packet.resync) this.#catchUp();
    else if (threadFollow) {
      const cache = sync.conversations.find(threadFollow.conversationId);
      if (cache?.isComplete) cache.threads.use(threadFollow.threadSeq).applyFollow(threadFollow);
      emitter.emit("threadFollow", threadFollow);
    } else if (typing) {
      this.typists.receive(typing);
      emitter.emit("typing", typing);
    } else if (receipt) {
      sync.conversations.find(receipt.conversationId)?.applyReceipt(receipt);
      emitter.emit("receipt", receipt);
    }
  }

  #setState(state: State, error?: TidingsError): void {
    if (this.state === "closed" || (state === "online" && this.state === state)) return;
    // The first failure to connect is reported, because a wrong address would otherwise look like a hang.
    if (error && state === "connecting" && !this.#hasChangedState) this.report(error);
    this.#hasChangedState = true;
    this.state = state;
    this.emitter.emit("state", { state, error });
    this.emitter.changed();
  }

  #watchPage(): void {
    const save = () => void this.persistence.flush();
    const listeners = {
      resumed: () => this.wake(),
      networkLost: () => this.connection.probe(),
      hidden: save,
      leaving: () => {
        save();
        this.tabs.resign();
      },
    };
    watchPage(listeners, this.#listening.signal);
  }
}
