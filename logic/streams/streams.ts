import { LRUCache } from "lru-cache";
import { Refusal } from "../../common/errors.js";
import { addressOf, type Address } from "../../common/ids.js";
import type { Changed } from "../../proto/gen/tidings/v1/basics.js";
import type { Event } from "../../proto/gen/tidings/v1/event.js";
import type { AppendStreamRequest, FinishStreamRequest } from "../../proto/gen/tidings/v1/messages.js";
import type { App } from "../apps/apps.js";
import type { Caller } from "../calls/caller.js";
import { writeRow, type Row } from "../calls/rows.js";
import type { Context } from "../context.js";
import { signalTo } from "../deliveries/audiences.js";
import type { View } from "../history/views.js";
import type { MessageEvent } from "../log/revisions.js";
import type { ConversationState } from "../log/state.js";
import { requireMember, requireWriter } from "../membership/standing.js";
import { requireUnrecalled } from "../messages/targets.js";
import { Turns } from "../messages/turns.js";
import type { Moderators } from "../moderation/moderator.js";
import { OpenStream, streamId } from "./open-stream.js";
import { deleteStreamRows, readSaved, save, type Saved } from "./saving.js";

const SAVE_PAUSE_MS = 1000;
const ABANDONED_PER_ROUND = 500;

/**
 * The open streams of the conversations that this node owns. Memory holds only what is newer than the database, so a
 * stream that was evicted, or whose node died, is read back from there.
 */
export class Streams {
  private readonly open: LRUCache<string, OpenStream>;
  private readonly unsaved = new Set<OpenStream>();
  private readonly turns = new Turns();

  constructor(
    private readonly context: Context,
    private readonly moderators: Moderators,
  ) {
    this.open = new LRUCache({
      maxSize: context.settings.streamCacheBytes,
      sizeCalculation: (each) => each.memoryBytes,
    });
    context.history.overlay = (view, event) => this.overlay(view, event);
    context.every(SAVE_PAUSE_MS, "save streamed messages", () => this.saveAll());
    context.every(SAVE_PAUSE_MS, "close abandoned streams", () => this.closeAbandoned());
  }

  readonly rows: Row[] = [
    writeRow(["chat/appendStream"], (request, caller) =>
      this.inTurn(request, caller, (state) => this.append(state, caller, request)),
    ),
    writeRow(["chat/finishStream"], (request, caller) =>
      this.inTurn(request, caller, (state) => this.finish(state, caller, request)),
    ),
  ];

  /** Takes up a message that has just been stored. `received` counts the sender's bytes, the `held` ones too. */
  begin(app: App, address: Address, stored: MessageEvent, received: number, held: string): void {
    const stream = new OpenStream(app, address, stored, received, this.moderators.get(app)?.filter);
    stream.held = held;
    stream.isComplete = true;
    this.keep(stream);
  }

  /** Every call reads the conversation anew, so that an acknowledged silence, removal or recall governs it. */
  private inTurn<Result>(
    request: FinishStreamRequest,
    caller: Caller,
    act: (state: ConversationState) => Promise<Result>,
  ): Promise<Result> {
    const address = caller.addressIn(request);
    const loading = this.context.views.load(address, caller.userId);
    return this.turns.take(streamId(address, request.seq), loading, ([state]) => act(state));
  }

  private async append(state: ConversationState, caller: Caller, request: AppendStreamRequest): Promise<object> {
    const { outbox, limits } = this.context;
    const { seq } = request;
    const stream = await this.ownStream(state, caller, seq);
    if (!(stream instanceof OpenStream)) throw new Refusal("STREAM_CLOSED");
    await this.endingIfRefused(stream, () => requireWriter(state, caller, Date.now()));
    const piece = stream.newPartOf(request.text, request.offset);
    const shown = await this.endingIfRefused(stream, () => {
      limits.content(stream.text + stream.held + piece, stream.stored.message.data);
      return stream.add(piece);
    });
    stream.appendedAt = Date.now();
    this.unsaved.add(stream);
    this.keep(stream);
    const streamPiece = { conversationId: state.address.id, seq, ...shown };
    if (shown.text) outbox.signal(signalTo(state, { streamPiece }, { aboutSeq: seq }));
    return {};
  }

  private async finish(state: ConversationState, caller: Caller, { seq, text }: FinishStreamRequest): Promise<Changed> {
    const screened = (whole: string) => this.moderators.get(caller.app)?.filter?.screen(whole).text ?? whole;
    const stream = await this.ownStream(state, caller, seq);
    if (!(stream instanceof OpenStream)) {
      if (text === undefined || screened(text) === stream.message.text) return { seq: 0 };
      throw new Refusal("STREAM_CLOSED");
    }
    if (text === undefined) stream.requireComplete();
    const lastText = await this.endingIfRefused(stream, () => {
      if (text === undefined) return stream.lastText();
      this.context.limits.content(text, stream.stored.message.data);
      return screened(text);
    });
    const saved = await this.save(stream, { lastText, replaces: text !== undefined });
    if (saved.refusal) throw saved.refusal;
    if (!saved.seq) throw new Refusal("STREAM_CLOSED");
    return { seq: saved.seq };
  }

  /** Going on after a refused piece would leave a hole in the text. */
  private async endingIfRefused<T>(stream: OpenStream, step: () => T): Promise<T> {
    try {
      return step();
    } catch (refusal) {
      // What is held back is then the start of the forbidden word.
      if ((refusal as Refusal).reason === "CONTENT_REFUSED") stream.held = "";
      await this.close(stream);
      throw refusal;
    }
  }

  /** The caller's stream, or their message if it is not one any more. */
  private async ownStream(state: ConversationState, caller: Caller, seq: number): Promise<OpenStream | MessageEvent> {
    const known = this.open.peek(streamId(state.address, seq));
    if (known?.stored.senderId === caller.userId) await this.endingIfRefused(known, () => requireMember(state, caller));
    else requireMember(state, caller);
    const found =
      known && known.checkedSeq >= state.revisedSeq
        ? known
        : await this.readBack(caller.app, state.address, state.key, seq);
    if (found instanceof OpenStream) found.checkedSeq = state.revisedSeq;
    const event = () => (found instanceof OpenStream ? found.stored : found);
    const message = requireUnrecalled({ state, event }, caller, seq);
    if (message.senderId !== caller.userId) throw new Refusal("FORBIDDEN", "This message is not yours.");
    return found instanceof OpenStream ? found : message;
  }

  /** Brings memory into line with the stored event. */
  private async readBack(
    app: App,
    address: Address,
    key: number,
    seq: number,
  ): Promise<OpenStream | Event | undefined> {
    const { event, received } = await readSaved(this.context.database.reads, key, seq);
    const known = this.open.peek(streamId(address, seq));
    if (known && event?.message?.streaming && known.text.startsWith(event.message.text)) return known;
    if (known) this.forget(known);
    if (!event?.message?.streaming) return event;
    return new OpenStream(app, address, event as MessageEvent, received, this.moderators.get(app)?.filter);
  }

  private keep(stream: OpenStream): void {
    // The cache takes a value's size only when the value is new to it.
    this.open.delete(stream.id);
    this.open.set(stream.id, stream);
  }

  private forget(stream: OpenStream): void {
    this.unsaved.delete(stream);
    if (this.open.peek(stream.id) === stream) this.open.delete(stream.id);
  }

  private async save(stream: OpenStream, ending?: Parameters<typeof save>[2]): Promise<Saved> {
    const hadNews = this.unsaved.delete(stream);
    const saved = await save(this.context, stream, ending).catch((error: unknown) => {
      if (hadNews) this.unsaved.add(stream);
      throw error;
    });
    if (!saved.goesOn) this.forget(stream);
    return saved;
  }

  private close(stream: OpenStream): Promise<Saved> {
    let lastText = stream.text;
    try {
      lastText = stream.lastText();
    } catch {
      // It ends in a forbidden word, which is left off.
    }
    return this.save(stream, { lastText });
  }

  private saveAll(): Promise<unknown> {
    return Promise.all([...this.unsaved].map((stream) => this.save(stream)));
  }

  private async closeAbandoned(): Promise<void> {
    const { context } = this;
    const { database } = context;
    const due = await database.reads
      .selectFrom("streams")
      .innerJoin("conversations", "conversations.conversation", "streams.conversation")
      .select(["id", "streams.conversation", "seq"])
      .where("streams.due_at", "<=", Date.now())
      .orderBy("streams.due_at")
      .limit(ABANDONED_PER_ROUND)
      .execute();
    const closings = due.map(async (row) => {
      const address = addressOf(row.id);
      const app = context.apps.named(address.app);
      if (!context.owns(address.id)) return;
      await this.turns.take(streamId(address, row.seq), undefined, async () => {
        const stream = app && (await this.readBack(app, address, row.conversation, row.seq));
        if (!(stream instanceof OpenStream)) await deleteStreamRows(database.writes, [row]);
        else if (stream.appendedAt + stream.app.streamIdleMs <= Date.now()) await this.close(stream);
      });
    });
    await Promise.all(closings);
    // Those that another node has taken over, and closed.
    for (const stream of [...this.open.values()])
      if ((stream.appendedAt || stream.stored.sentAt) + 2 * stream.app.streamIdleMs < Date.now()) this.forget(stream);
  }

  private overlay({ state, leftSeq }: View, event: Event): Event {
    const part = event.message ?? event.edited;
    if (!part?.streaming) return event;
    // Nothing more of it will reach a former member, and a closed conversation takes no event that could end it.
    const isOver = leftSeq > 0 || state.details.closed;
    const text = this.open.peek(streamId(state.address, event.edited?.seq ?? event.seq))?.text;
    const change = isOver ? { streaming: false } : text?.startsWith(part.text) ? { text } : undefined;
    if (!change) return event;
    return event.message
      ? { ...event, message: { ...event.message, ...change } }
      : { ...event, edited: { ...event.edited!, ...change } };
  }
}
