import type { Download } from "../../proto/gen/tidings/v1/attachments.js";
import type { Settings } from "../../proto/gen/tidings/v1/event.js";
import type { LobbyStatus } from "../../proto/gen/tidings/v1/groups.js";
import type { ReadByResponse, SendResponse } from "../../proto/gen/tidings/v1/messages.js";
import type { Core } from "./core.js";
import { stableGetter } from "./base/equality.js";
import type { Change } from "./model/change.js";
import { ConversationView } from "./conversation-view.js";
import { failure } from "./base/error.js";
import type { ConversationEvents, Listener } from "./model/events.js";
import { kindOf } from "./base/ids.js";
import type { CallOptions } from "./base/task-scope.js";
import type { Pieces } from "./base/text-pipe.js";
import type { Params } from "./connection/methods.js";
import { setAvatar } from "./sending/avatar.js";
import type { UploadFile } from "./sending/upload.js";
import type { Draft } from "./sending/unsent.js";
import { pipeToStream } from "./sending/stream.js";
import type { ConversationInfo } from "./model/info.js";
import { type ScopedCall, Members, type Scoped } from "./members.js";
import type { MembershipChange } from "./model/membership-change.js";
import type { Message } from "./model/message.js";
import type { ConversationCache } from "./sync/conversation-cache.js";
import { Thread } from "./thread.js";

/** A message's new content. An empty `mentions` mentions nobody any more. */
export interface Edit extends Pick<Draft, "mentions" | "mentionAll" | "data"> {
  text: string;
}

/** How many messages `loadOlder` and `loadNewer` add unless told otherwise. */
const MORE_MESSAGES = 50;
const NO_CHANGES: readonly MembershipChange[] = [];

function checkSeq(seq: number): number {
  if (Number.isSafeInteger(seq) && seq > 0) return seq;
  throw failure("INVALID_FIELD", "seq must be a whole number, 1 or more.");
}

/** A private chat, group, room or lobby. Making one costs nothing and asks nothing of the server. */
export class Conversation {
  readonly members: Members;
  readonly #core: Core;
  readonly #id: () => string;
  readonly #view: ConversationView;
  readonly #threads = new Map<number, Thread>();
  readonly #typists = stableGetter(() => this.#core.typists.in(this.id));

  constructor(core: Core, id: () => string) {
    this.#core = core;
    this.#id = id;
    this.#view = new ConversationView(core);
    this.members = new Members(this.#call);
  }

  /** A private chat's id includes this user's, so it is empty until the first token has been read. */
  get id(): string {
    return this.#id();
  }

  /** Its name, unread count, last message, receipts and so on. Undefined until the client has heard of it. */
  get info(): ConversationInfo | undefined {
    return this.#view.info(this.id);
  }

  /**
   * The newest messages, oldest first, and then this user's unsent ones. While `hasNewer`, it holds those around the
   * target of `loadAround` instead. It is the same array until one changes.
   */
  get messages(): readonly Message[] {
    return this.#view.messages(this.id);
  }

  /** Who came, went or got a role in the span of `messages`, oldest first. Their `seq` places them among those. */
  get membershipChanges(): readonly MembershipChange[] {
    const changes = this.#cache?.shown.membershipChanges;
    return changes?.length ? changes : NO_CHANGES;
  }

  /** Whether `loadOlder` may find more. */
  get hasOlder(): boolean {
    return this.#cache?.hasOlderThan(this.#cache.shown) ?? true;
  }

  /** Whether `messages` ends before the newest, as it may after `loadAround`. */
  get hasNewer(): boolean {
    return this.#cache?.jumps.timeline !== undefined;
  }

  /** Whether `open` is still fetching the newest messages. */
  get isLoading(): boolean {
    return this.#core.openConversations.isLoading(this.id);
  }

  /** The other users who are typing now. */
  get typists(): string[] {
    return this.#typists();
  }

  /** Listens to this conversation alone. Returns a function that stops listening. */
  on<Name extends keyof ConversationEvents>(name: Name, listener: Listener<ConversationEvents[Name]>): () => void {
    return this.#core.emitter.on(name, (payload) => payload.conversationId === this.id && listener(payload));
  }

  /**
   * Call it when the conversation comes onto a screen, and the function that it returns when it goes. It loads the newest
   * 50 messages unless they are there, for as long as that takes, and keeps the conversation from being evicted.
   */
  open(): () => void {
    const { openConversations } = this.#core;
    let state: "waiting" | "open" | "closed" = "waiting";
    const start = () => {
      if (state === "closed") return;
      state = "open";
      openConversations.open(this.id);
    };
    this.#core.onceOpen(start);
    return () => {
      if (state === "open") openConversations.close(this.id);
      state = "closed";
    };
  }

  /** Resolves when the message is stored. It waits out a lost connection, for a day by default, and keeps its order. */
  send(message: string | Draft, options?: CallOptions): Promise<SendResponse> {
    const draft = typeof message === "string" ? { text: message } : message;
    return this.#core.whenOpen(options, () => this.#core.outbox.send(this.id, draft, options));
  }

  /** Sends a failed message again, under the same `clientId`. */
  retry(message: Message, options?: CallOptions): Promise<SendResponse> {
    return this.#core.whenOpen(options, () => this.#core.outbox.retry(message, options));
  }

  /** Gives up an unsent message. One that is on its way may still be stored. */
  discard(message: Message): void {
    this.#core.outbox.discard(message);
  }

  /** Sends one message whose text the members see grow, and resolves when it is finished. */
  async stream(pieces: Pieces, draft: Omit<Draft, "text"> = {}, options: CallOptions = {}): Promise<SendResponse> {
    const sent = await this.send({ ...draft, streaming: true }, options);
    const target = { conversationId: sent.conversationId, seq: sent.seq };
    await this.#core.tasks.run(options, (signal) => pipeToStream(this.#core, target, pieces, signal));
    return sent;
  }

  /** Adds older messages to the front of `messages`: at least `count`, if there are so many. */
  loadOlder(count = MORE_MESSAGES, options?: CallOptions): Promise<void> {
    return this.#load(options, (cache, signal) =>
      this.hasNewer ? cache.jumps.loadMore("older", count, signal) : cache.loadOlder(count, signal),
    );
  }

  /** Makes `messages` hold the message at `seq` and about 50 on each side. They follow edits, recalls and reactions. */
  loadAround(seq: number, options?: CallOptions): Promise<void> {
    return this.#load(options, (cache, signal) => cache.jumps.loadAround(checkSeq(seq), signal));
  }

  /** While `hasNewer`, adds newer messages to the end of `messages`: at least `count`, if there are so many. */
  loadNewer(count = MORE_MESSAGES, options?: CallOptions): Promise<void> {
    return this.#load(options, (cache, signal) => cache.jumps.loadMore("newer", count, signal));
  }

  /** Leaves the place that `loadAround` led to. The newest messages were kept current, so they show at once. */
  showNewest(): void {
    this.#cache?.jumps.end();
  }

  /**
   * One message of an open conversation, such as a quoted or a pinned one, whether or not `messages` holds it. It is
   * undefined until it has been fetched, and null if this user cannot see it. Call it again after each `change`.
   */
  messageAt(seq: number): Message | null | undefined {
    return seq === 0 ? null : this.#view.messageAt(this.id, checkSeq(seq));
  }

  /** The thread under the message at `seq`. Making one asks nothing of the server. */
  thread(seq: number): Thread {
    const thread = this.#threads.get(seq) ?? new Thread(this.#core, this, checkSeq(seq));
    this.#threads.set(seq, thread);
    return thread;
  }

  /**
   * Keeps up to 10,000 new messages from pushing the present ones out of `messages`, for a reader who has scrolled up.
   * Returns a function that ends this.
   */
  retain(): () => void {
    const retainers = this.#cache?.retainers;
    const retainer = Symbol();
    retainers?.add(retainer);
    return () => void retainers?.delete(retainer);
  }

  /** Fetches `info`, as for a conversation that the client has not heard of. */
  refresh(options?: CallOptions): Promise<ConversationInfo> {
    return this.#core.run(
      options,
      async (signal) => (await this.#core.sync.describe(this.id, signal, { refresh: true })).info!,
    );
  }

  /** Moves the read mark to `seq`, or to the newest event that has arrived. */
  async markRead(seq?: number, options?: CallOptions): Promise<void> {
    const describe = (signal: AbortSignal) => this.#core.sync.describe(this.id, signal);
    const cache = this.#cache?.info ? this.#cache : await this.#core.run(options, describe);
    const readSeq = seq ?? cache.buffer.cursor ?? 0;
    if (readSeq <= cache.info!.readSeq || kindOf(this.id) === "lobby") return;
    await this.#change(options, (conversationId) => ({ method: "markRead", params: { conversationId, seq: readSeq } }));
  }

  /** Call it on every keystroke, and with `false` when the text is sent or cleared. */
  setTyping(isTyping = true): void {
    this.#core.typists.send(this.id, isTyping);
  }

  /** Replaces a message's text, and whichever of its other fields are given. */
  async edit(seq: number, content: string | Edit, options?: CallOptions): Promise<void> {
    const edit = typeof content === "string" ? { text: content } : content;
    if (typeof (edit as Edit | undefined)?.text !== "string")
      throw failure("INVALID_FIELD", "An edit must be a string, or an object with text.");
    const fields = { ...edit, seq, clearMentions: edit.mentions?.length === 0 };
    await this.#change(options, (conversationId) => ({ method: "edit", params: { ...fields, conversationId } }));
  }

  recall(seq: number, options?: CallOptions): Promise<void> {
    return this.#change(options, (conversationId) => ({ method: "recall", params: { conversationId, seq } }));
  }

  react(seq: number, emoji: string, options?: CallOptions): Promise<void> {
    return this.#change(options, (conversationId) => ({ method: "react", params: { conversationId, seq, emoji } }));
  }

  unreact(seq: number, emoji: string, options?: CallOptions): Promise<void> {
    const fields = { seq, emoji, remove: true };
    return this.#change(options, (conversationId) => ({ method: "react", params: { ...fields, conversationId } }));
  }

  pin(seq: number, options?: CallOptions): Promise<void> {
    return this.#change(options, (conversationId) => ({ method: "pin", params: { conversationId, seq } }));
  }

  unpin(seq: number, options?: CallOptions): Promise<void> {
    return this.#change(options, (conversationId) => ({
      method: "pin",
      params: { conversationId, seq, remove: true },
    }));
  }

  /** Returns a short-lived URL to a message's attachment, or with `thumbnail` to a photo's small version. */
  getDownloadUrl(
    seq: number,
    { thumbnail, ...options }: CallOptions & { thumbnail?: boolean } = {},
  ): Promise<Download> {
    return this.#call("getDownloadUrl", { seq, thumbnail }, options);
  }

  /** Who has read a message and, with `includeDelivered`, who has received it. */
  readBy(
    seq: number,
    page: { cursor?: string; limit?: number; includeDelivered?: boolean } = {},
    options?: CallOptions,
  ): Promise<ReadByResponse> {
    return this.#call("readBy", { ...page, seq }, options);
  }

  /** Pins, mutes, hides or clears the conversation, for this user alone. */
  async setPreferences(changes: Scoped<"setPreferences">, options?: CallOptions): Promise<void> {
    await this.#call("setPreferences", changes, options);
  }

  /** Changes its settings, for everyone. A field that is left out keeps its value. */
  async update(settings: Settings, options?: CallOptions): Promise<void> {
    await this.#call("updateConversation", { settings }, options);
  }

  /** Uploads a picture, and makes it the avatar of a group or a room. It may take five minutes, unless `options` say otherwise. */
  setAvatar(file: UploadFile, options?: CallOptions): Promise<void> {
    const set = (avatar: string, limits: CallOptions) => this.update({ avatar }, limits);
    return this.#core.whenOpen(options, () => setAvatar(this.#core, { conversationId: this.id, file }, options, set));
  }

  /** Joins, accepts an invitation or asks to join. A lobby stays joined across reconnects. */
  join(options?: CallOptions): Promise<"member" | "requested"> {
    return this.#core.run(options, async (signal) => {
      const limits = { ...options, signal };
      if (kindOf(this.id) === "lobby") await this.#core.sync.lobbies.join(this.id, limits);
      else if ((await this.#call("join", {}, limits)).state === "requested") return "requested";
      await this.#core.sync.describe(this.id, signal, { refresh: true });
      return "member";
    });
  }

  /** Leaves, declines an invitation or withdraws a request. */
  async leave(options?: CallOptions): Promise<void> {
    if (kindOf(this.id) === "lobby") {
      this.#core.sync.lobbies.forget(this.id);
      // The server took the user out of the lobby when the connection was lost.
      if (!this.#core.connection.isOnline) return;
    }
    await this.#call("leave", {}, options);
  }

  /** Dissolves a group or closes a room, for everyone. */
  async dissolve(options?: CallOptions): Promise<void> {
    await this.#call("closeConversation", {}, options);
  }

  /** How many are in a lobby, how fast it moves, and which gear it is in. */
  getLobbyStatus(options?: CallOptions): Promise<LobbyStatus> {
    return this.#call("getLobby", {}, options);
  }

  get #cache(): ConversationCache | undefined {
    return this.#core.sync.conversations.find(this.id);
  }

  #load(
    options: CallOptions | undefined,
    load: (cache: ConversationCache, signal: AbortSignal) => Promise<void>,
  ): Promise<void> {
    return this.#core.run(options, async (signal) => {
      const cache = await this.#core.sync.describe(this.id, signal);
      if (cache.buffer.cursor !== undefined) await load(cache, signal);
    });
  }

  /** Puts a change into the outbox. `build` gets the conversation's id, which may not be known yet. */
  #change(options: CallOptions | undefined, build: (conversationId: string) => Change): Promise<void> {
    return this.#core.whenOpen(options, () => this.#core.outbox.change(build(this.id), options));
  }

  readonly #call: ScopedCall = (method, params, options) =>
    this.#core.run(options, (signal) => {
      const scoped = { ...params, conversationId: this.id } as Params<typeof method>;
      return this.#core.connection.call(method, scoped, { ...options, signal });
    });
}
