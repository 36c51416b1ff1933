import { LRUCache } from "lru-cache";
import { KeyedMutex } from "../../../common/async/keyed-mutex.js";
import { chunks } from "../../../common/collections.js";
import type { ConversationRef } from "../../../common/ids.js";
import type { Event } from "../../../proto/gen/tidings/v1/event.js";
import type { App } from "../../auth/apps.js";
import type { MessageEvent } from "../../core/model/message.js";
import type { Moderators } from "../moderation/moderator.js";
import type { Deps } from "./deps.js";
import { OpenStream, streamId, type Progress } from "./open-stream.js";
import { save, type SaveReason, type Saved } from "./saving.js";
import { readSaved } from "./stream-rows.js";

const STREAMS_PER_HANDOVER = 500;

/**
 * The open streams of the conversations that this node owns. Memory holds only what is newer than the database, so a
 * stream that was evicted, or whose node has gone, is read back from there.
 */
export class OpenStreams {
  /** Code that reads and then changes a stream holds this mutex, under the stream's id. */
  readonly mutex = new KeyedMutex();
  private readonly cache: LRUCache<string, OpenStream>;
  /** Streams stay here until their text is committed, even if the cache evicts them. */
  private readonly unsaved = new Map<string, OpenStream>();

  constructor(
    private readonly deps: Deps,
    private readonly moderators: Moderators,
  ) {
    this.cache = new LRUCache({
      maxSize: deps.settings.streamCacheBytes,
      sizeCalculation: (each) => each.memoryBytes,
    });
  }

  get all(): OpenStream[] {
    return [...new Set([...this.cache.values(), ...this.unsaved.values()])];
  }

  peek(ref: ConversationRef, seq: number): OpenStream | undefined {
    const id = streamId(ref, seq);
    return this.cache.peek(id) ?? this.unsaved.get(id);
  }

  create(app: App, ref: ConversationRef, stored: MessageEvent, progress: Progress): OpenStream {
    return new OpenStream(app, ref, stored, progress, this.moderators);
  }

  /** The stream as memory and the database together have it, or the stored event if that is not an open stream. */
  async readBack(app: App, ref: ConversationRef, key: number, seq: number): Promise<OpenStream | Event | undefined> {
    const { event, row } = await readSaved(this.deps.database.reads, key, seq);
    const message = event?.message;
    const known = this.peek(ref, seq);
    if (known && message?.streaming && known.text.startsWith(message.text)) return known;
    if (known) this.forget(known);
    if (!row || !(message?.streaming || message?.interrupted)) return event;

    const held = row.held ? Buffer.from(row.held) : Buffer.alloc(0);
    const stream = this.create(app, ref, event as MessageEvent, {
      received: row.received + held.length,
      held: held.toString(),
      isComplete: row.is_complete === 1,
      appendedAt: row.due_at - app.streamIdleMs,
    });
    stream.isReadBack = true;
    return stream;
  }

  keep(stream: OpenStream): void {
    // The cache takes a value's size only when the value is new to it.
    this.cache.delete(stream.id);
    this.cache.set(stream.id, stream);
  }

  /** Keeps a stream that has grown, and has it saved in the next round. */
  keepUnsaved(stream: OpenStream): void {
    this.unsaved.set(stream.id, stream);
    this.keep(stream);
  }

  isUnsaved(stream: OpenStream): boolean {
    return this.unsaved.get(stream.id) === stream;
  }

  forget(stream: OpenStream): void {
    if (this.isUnsaved(stream)) this.unsaved.delete(stream.id);
    if (this.cache.peek(stream.id) === stream) this.cache.delete(stream.id);
  }

  async save(stream: OpenStream, reason: SaveReason): Promise<Saved> {
    const { text, held, appendedAt } = stream;
    const saved = await save(this.deps, stream, reason);
    const hasChangedSince = stream.text !== text || stream.held !== held || stream.appendedAt !== appendedAt;
    if (!hasChangedSince && this.isUnsaved(stream)) this.unsaved.delete(stream.id);
    stream.isReadBack = false;
    if (!saved.isStreaming) this.forget(stream);
    return saved;
  }

  /** Ends a stream that its sender has not finished, with what it has. */
  interrupt(stream: OpenStream): Promise<Saved> {
    let { text } = stream;
    try {
      text = stream.lastText();
    } catch {
      // The held text ends in a forbidden word, so it is left off.
    }
    return this.save(stream, { kind: "end", text, interrupted: true });
  }

  saveProgress(): Promise<unknown> {
    return Promise.all([...this.unsaved.values()].map((stream) => this.save(stream, { kind: "progress" })));
  }

  async handOver(): Promise<void> {
    // Streams are saved in chunks, so that the writer's queue does not overflow.
    for (const some of chunks(this.all, STREAMS_PER_HANDOVER))
      await Promise.all(some.map((stream) => this.save(stream, { kind: "handover" })));
  }
}
