import type { SendResponse } from "../../proto/gen/tidings/v1/messages.js";
import type { FollowedThread as Listed } from "../../proto/gen/tidings/v1/threads.js";
import type { CallOptions } from "./base/task-scope.js";
import type { Pieces } from "./base/text-pipe.js";
import { ConversationView } from "./conversation-view.js";
import type { Conversation } from "./conversation.js";
import type { Core } from "./core.js";
import { markedThreadOf } from "./model/change.js";
import { type Message, toMessage } from "./model/message.js";
import type { Draft } from "./sending/unsent.js";
import { SCREENFUL_REPLIES, type ThreadCache } from "./sync/thread-cache.js";

/** A thread that the user follows, as it was when `listThreads` read it. */
export interface FollowedThread extends Readonly<Omit<Listed, "root" | "lastReply">> {
  readonly root: Message;
  readonly lastReply: Message | undefined;
}

export function toFollowedThread({ root, lastReply, ...rest }: Listed, userId: string): FollowedThread {
  return { ...rest, root: toMessage(root!, userId), lastReply: lastReply && toMessage(lastReply, userId) };
}

/** The replies under one message. Edit, recall and react to them through their `conversation`. */
export class Thread {
  readonly #core: Core;
  readonly #view: ConversationView;

  constructor(
    core: Core,
    readonly conversation: Conversation,
    /** The root's `seq`. */
    readonly seq: number,
  ) {
    this.#core = core;
    this.#view = new ConversationView(core);
  }

  /** The message that it is under. It is undefined until it has been fetched, and null if this user cannot see it. */
  get root(): Message | null | undefined {
    return this.conversation.messageAt(this.seq);
  }

  /** The newest replies, oldest first, and then this user's unsent ones. It is the same array until one changes. */
  get messages(): readonly Message[] {
    return this.#view.replies(this.conversation.id, this.seq);
  }

  /** Whether `loadOlder` may find more. */
  get hasOlder(): boolean {
    return this.#cache?.hasOlder ?? this.seq >= (this.conversation.info?.minSeq ?? 0);
  }

  /** Whether `open` is still fetching the newest replies. */
  get isLoading(): boolean {
    return this.#cache?.isLoading ?? this.conversation.isLoading;
  }

  /** This, `readSeq` and `unread` are known once the thread has been opened or loaded. */
  get isFollowing(): boolean {
    return this.#cache?.follow !== undefined;
  }

  /** The user's read mark in this thread. It is 0 unless they follow it. */
  get readSeq(): number {
    const follow = this.#cache?.follow;
    if (!follow) return 0;
    const waiting = this.#core.outbox
      .changes(this.conversation.id)
      .flatMap(({ change }) => (markedThreadOf(change) === this.seq ? [change.params.seq] : []));
    return Math.max(follow.readSeq, ...waiting);
  }

  /** Other people's unrecalled replies after `readSeq`, up to 999. It is 0 unless the user follows the thread. */
  get unread(): number {
    return this.#cache?.unreadAfter(this.readSeq) ?? 0;
  }

  /**
   * Call it when the thread comes onto a screen, and the function that it returns when it goes. It opens the
   * conversation too, loads the newest 50 replies, and keeps them from being evicted.
   */
  open(): () => void {
    let opened: ThreadCache | undefined;
    // The conversation's cache may not be there yet, and is replaced when the server's database is restored.
    const attach = () => {
      const cache = this.#core.sync.conversations.find(this.conversation.id);
      if (!cache?.isComplete || this.seq < cache.info!.minSeq || (opened && opened === this.#cache)) return;
      opened = cache.threads.use(this.seq);
      opened.openCount++;
      opened.fill();
    };
    const closeConversation = this.conversation.open();
    const stopListening = this.conversation.on("change", attach);
    attach();
    return () => {
      closeConversation();
      stopListening();
      if (opened) opened.openCount--;
      opened = undefined;
    };
  }

  /** Adds older replies to the front of `messages`: at least `count`, if there are so many. */
  loadOlder(count = SCREENFUL_REPLIES, options?: CallOptions): Promise<void> {
    return this.#core.run(options, async (signal) => {
      const cache = await this.#core.sync.describe(this.conversation.id, signal);
      if (cache.buffer.cursor !== undefined) await cache.threads.use(this.seq).loadOlder(count, signal);
    });
  }

  /** Replies, as `Conversation.send` sends. With `alsoToTimeline`, the reply is in the conversation's `messages` too. */
  send(message: string | Omit<Draft, "threadSeq">, options?: CallOptions): Promise<SendResponse> {
    const draft = typeof message === "string" ? { text: message } : message;
    return this.conversation.send({ ...draft, threadSeq: this.seq }, options);
  }

  stream(pieces: Pieces, draft?: Omit<Draft, "text" | "threadSeq">, options?: CallOptions): Promise<SendResponse> {
    return this.conversation.stream(pieces, { ...draft, threadSeq: this.seq }, options);
  }

  /** Moves the user's read mark in this thread to `seq`, or to the newest event that has arrived. */
  async markRead(seq?: number, options?: CallOptions): Promise<void> {
    const { sync, outbox } = this.#core;
    const held = sync.conversations.find(this.conversation.id);
    const describe = (signal: AbortSignal) => sync.describe(this.conversation.id, signal);
    const cache = held?.info ? held : await this.#core.run(options, describe);
    const params = { conversationId: cache.id, threadSeq: this.seq, seq: seq ?? cache.buffer.cursor ?? 0 };
    if (params.seq > (this.#cache?.follow?.readSeq ?? 0)) await outbox.change({ method: "markRead", params }, options);
  }

  /** Replying, and being mentioned, make a user follow a thread too. */
  follow(options?: CallOptions): Promise<void> {
    return this.#setFollowing(true, options);
  }

  unfollow(options?: CallOptions): Promise<void> {
    return this.#setFollowing(false, options);
  }

  get #cache(): ThreadCache | undefined {
    return this.#core.sync.conversations.find(this.conversation.id)?.threads.find(this.seq);
  }

  #setFollowing(following: boolean, options?: CallOptions): Promise<void> {
    return this.#core.run(options, async (signal) => {
      const params = { conversationId: this.conversation.id, threadSeq: this.seq, remove: !following };
      await this.#core.connection.call("followThread", params, { ...options, signal });
      const cache = await this.#core.sync.describe(this.conversation.id, signal);
      if (cache.buffer.cursor !== undefined) await cache.threads.use(this.seq).fetchFollow(signal);
    });
  }
}
