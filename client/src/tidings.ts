import type { Invitation } from "../../proto/gen/tidings/v1/sync.js";
import { Account } from "./account.js";
import { Conversation } from "./conversation.js";
import { MAX_UNREAD } from "./model/info.js";
import { Core } from "./core.js";
import { failure, type TidingsError } from "./base/error.js";
import type { Events, Listener, State } from "./model/events.js";
import { privateId, randomId } from "./base/ids.js";
import type { CallOptions } from "./base/task-scope.js";
import type { ChatMethod, Params, Result } from "./connection/methods.js";
import { stableGetter } from "./base/equality.js";
import { byListOrder, isListed } from "./model/list-order.js";
import type { Message } from "./model/message.js";
import type { TidingsOptions } from "./options.js";
import { People } from "./people.js";
import { search, type Search, type SearchResults } from "./search.js";
import { type FollowedThread, toFollowedThread } from "./thread.js";

/** A new group or room. */
export type NewConversation = Omit<Params<"createGroup">, "id" | "ownerId">;

/** How many conversations `loadMoreConversations` adds unless told otherwise. */
const MORE_CONVERSATIONS = 100;

/** One user's connection to a Tidings server. It connects at once, and stays connected until it is closed. */
export class Tidings {
  readonly people: People;
  readonly account: Account;
  /** Resolves when the client has first caught up, so that its lists are current. Rejects if it closes first. */
  readonly ready: Promise<void>;
  readonly #core: Core;
  readonly #handles = new Map<string, Conversation>();
  /** The private chats that were asked for before the user's own id was known, by their id without it. */
  readonly #earlyHandles = new Map<string, Conversation>();
  readonly #invitations: () => (Invitation & { conversationId: string })[];
  readonly #conversations = stableGetter(() => {
    const order = byListOrder(this.#core.clock.now() ?? Infinity);
    const infos = this.#core.sync.conversations.all().flatMap(({ info }) => info ?? []);
    const shown = infos.filter((info) => isListed(info) && !info.hidden);
    return shown.sort(order).map(({ conversationId }) => this.conversation(conversationId));
  });
  readonly #unsent = stableGetter(() => {
    const { outbox } = this.#core;
    return outbox.conversationIds.flatMap((id) => outbox.messages(id)).filter(({ status }) => status !== "sent");
  });

  constructor(options: TidingsOptions) {
    const core = new Core(options, {
      opened: () => this.#registerEarlyHandles(),
      evicted: (id) => this.#handles.delete(id),
    });
    this.#core = core;
    this.#invitations = core.sync.lists.view("invitations", ({ id, invitation }) => ({
      conversationId: id,
      ...invitation!,
    }));
    this.people = new People(core);
    this.account = new Account(core);
    this.ready = core.tasks.run({}, () => core.sync.synced);
    // Awaiting `ready` is optional, so its rejection must not count as unhandled.
    this.ready.catch(() => undefined);
  }

  /** Empty until the first token has been read. */
  get userId(): string {
    return this.#core.userId;
  }

  get state(): State {
    return this.#core.state;
  }

  /** Why the client is not online, if it knows. */
  get error(): TidingsError | undefined {
    return this.#core.tasks.ended ?? this.#core.connection.error;
  }

  /** The user's private chats, groups and rooms, without the hidden ones: the pinned first, then the newest. */
  get conversations(): Conversation[] {
    return this.#conversations();
  }

  /** Whether `loadMoreConversations` may find more. */
  get hasMoreConversations(): boolean {
    return this.#core.sync.conversationList.hasMore;
  }

  /** The unread messages in all the conversations that are neither muted nor hidden, up to 999. */
  get unread(): number {
    const infos = this.conversations.map(({ info }) => info!);
    const held = infos.reduce((sum, { muted, unread }) => sum + (muted ? 0 : unread), 0);
    // The server's total counts the conversations that are not held too, but it comes a moment later.
    return Math.min(MAX_UNREAD, Math.max(held, this.#core.sync.window.saved.unreadTotal));
  }

  /** The open invitations to groups. A conversation's `join` accepts one, and its `leave` declines it. */
  get invitations(): (Invitation & { conversationId: string })[] {
    return this.#invitations();
  }

  /** The messages of all conversations that are sending or have failed, which a sign-out would lose. */
  get unsent(): readonly Message[] {
    return this.#unsent();
  }

  /** How many edits, recalls, reactions and pins the server does not have yet. */
  get pendingChanges(): number {
    return this.#core.outbox.waitingChanges;
  }

  /** Whether this is the one tab that sends and saves for all the user's tabs. Use it to play a sound only once. */
  get isLeader(): boolean {
    return this.userId !== "" && this.state !== "closed" && this.#core.tabs.role === "leader";
  }

  /** Adds older conversations to the end of `conversations`. */
  loadMoreConversations(count = MORE_CONVERSATIONS, options?: CallOptions): Promise<void> {
    return this.#core.run(options, async (signal) => {
      if (!Number.isSafeInteger(count) || count < 1)
        throw failure("INVALID_FIELD", "count must be a whole number, 1 or more.");
      await this.#core.sync.synced;
      await this.#core.sync.conversationList.loadMore(count, signal);
    });
  }

  /** Returns a function that stops listening. */
  on<Name extends keyof Events>(name: Name, listener: Listener<Events[Name]>): () => void {
    return this.#core.emitter.on(name, listener);
  }

  /** The private chat with a user. Each `about`, such as a listing's id, names another chat of the same two users. */
  with(userId: string, { about = "" }: { about?: string } = {}): Conversation {
    if (typeof userId !== "string") throw failure("INVALID_FIELD", "A user id must be a string.");
    if (typeof about !== "string") throw failure("INVALID_FIELD", "about must be a string.");
    if (this.userId) return this.conversation(privateId(this.userId, userId, about));
    let id = "";
    const getId = () => (id ||= this.userId && privateId(this.userId, userId, about));
    const key = privateId("", userId, about);
    const handle = this.#earlyHandles.get(key) ?? new Conversation(this.#core, getId);
    this.#earlyHandles.set(key, handle);
    return handle;
  }

  /** Any conversation, by its id: `group:…`, `room:…`, `lobby:main`, or a message's `conversationId`. */
  conversation(id: string): Conversation {
    if (!/^(private|group|room|lobby):/.test(id))
      throw failure(
        "INVALID_FIELD",
        "A conversation's id starts with its kind, as in lobby:main. For a user, use with().",
      );
    const handle = this.#handles.get(id) ?? new Conversation(this.#core, () => id);
    this.#handles.set(id, handle);
    return handle;
  }

  /** Fetches a page of the threads that the user follows, with their unread counts. The newest reply comes first. */
  async listThreads(
    params: Params<"listThreads"> = {},
    options?: CallOptions,
  ): Promise<{ items: FollowedThread[]; nextCursor: string }> {
    const { items, nextCursor } = await this.call("listThreads", params, options);
    return { items: items.map((item) => toFollowedThread(item, this.userId)), nextCursor };
  }

  createGroup(group: NewConversation = {}, options?: CallOptions): Promise<Conversation> {
    return this.#create("createGroup", group, options);
  }

  createRoom(room: NewConversation = {}, options?: CallOptions): Promise<Conversation> {
    return this.#create("createRoom", room, options);
  }

  /** Finds messages by their text and file name. `loadAround` then shows one in its conversation. */
  search(query: string | Search, options?: CallOptions): Promise<SearchResults> {
    return search(this.#core, typeof query === "string" ? { query } : query, options);
  }

  /**
   * The URL for a profile's or a conversation's `avatar`. For an uploaded one it is undefined until it has been fetched,
   * so call it again after each `change`. Any other value is returned as it is.
   */
  avatarUrl(avatar: string | undefined): string | undefined {
    return avatar ? this.#core.avatarUrls.get(avatar) : undefined;
  }

  /** Calls any method of the `Chat` API as it is, with the same waiting and retrying as every other call. */
  call<M extends ChatMethod>(method: M, params: Params<M>, options?: CallOptions): Promise<Result<M>> {
    return this.#core.connection.call(method, params, options);
  }

  /** Tests the connection, or reconnects without waiting. A browser does this by itself. In an app, call it on return to the foreground. */
  wake(): void {
    this.#core.wake();
  }

  /** Disconnects for good, and resolves when the state is saved. `forget` erases it instead, as a sign-out should, and closes the user's other tabs. */
  async close({ forget = false } = {}): Promise<void> {
    await (forget ? this.#core.signOut() : this.#core.close());
  }

  #registerEarlyHandles(): void {
    for (const handle of this.#earlyHandles.values()) {
      this.#handles.set(handle.id, handle);
      this.#core.emitter.changed(handle.id);
    }
    this.#earlyHandles.clear();
  }

  #create(method: "createGroup" | "createRoom", params: NewConversation, options?: CallOptions): Promise<Conversation> {
    return this.#core.run(options, async (signal) => {
      const limits = { ...options, signal };
      const { conversationId } = await this.call(
        method,
        { ...params, clientId: params.clientId ?? randomId() },
        limits,
      );
      const conversation = this.conversation(conversationId);
      await conversation.refresh(limits);
      return conversation;
    });
  }
}
