import { Refusal } from "../../../common/errors.js";
import type { ConversationRef } from "../../../common/ids.js";
import { BYTES_PER_WORK_UNIT } from "../../../common/rate-limit.js";
import type { Changed } from "../../../proto/gen/tidings/v1/basics.js";
import type { Event } from "../../../proto/gen/tidings/v1/event.js";
import type { AppendStreamRequest, FinishStreamRequest } from "../../../proto/gen/tidings/v1/messages.js";
import { changeCost, SHARED } from "../../api/costs.js";
import { command, type Handler } from "../../api/handler.js";
import type { App } from "../../auth/apps.js";
import type { Caller } from "../../auth/caller.js";
import type { MessageEvent } from "../../core/model/message.js";
import { requireCanPost, requireMember } from "../../core/model/permissions.js";
import type { ConversationState } from "../../core/model/state.js";
import { fanOutCost, signalTo } from "../../core/outbox/deliveries.js";
import type { View } from "../../core/reader/conversation-reader.js";
import { requireUnrecalled } from "../../core/writer/find-message.js";
import type { Moderators } from "../moderation/moderator.js";
import type { Deps } from "./deps.js";
import { OpenStream, streamId } from "./open-stream.js";
import type { OpenStreams } from "./open-streams.js";

/** A save writes the whole message again and sends it to every member. The call that causes it pays. */
const saveCost = (state: ConversationState, { text, stored }: OpenStream) =>
  fanOutCost(state) + (text.length + (stored.message.data?.length ?? 0)) / BYTES_PER_WORK_UNIT;

/** The calls that add to a streamed message. Each reads the conversation anew, so that a silence, removal or recall governs it. */
export class Streams {
  constructor(
    private readonly deps: Deps,
    private readonly moderators: Moderators,
    private readonly open: OpenStreams,
  ) {}

  readonly handlers: Handler[] = [
    command(["chat/appendStream"], SHARED, (request, caller) => {
      const { reader } = this.deps;
      const ref = caller.conversationIn(request);
      const loading = reader
        .loadForPosting(ref, caller)
        .then(async (state) => ({ state, clearedBy: await reader.clearedBy(state, request.seq) }));
      return this.open.mutex.run(streamId(ref, request.seq), loading, ({ state, clearedBy }) =>
        this.append(state, caller, request, clearedBy),
      );
    }),
    command(["chat/finishStream"], changeCost, (request, caller) => {
      const ref = caller.conversationIn(request);
      const loading = this.deps.reader.load(ref, caller.userId);
      return this.open.mutex.run(streamId(ref, request.seq), loading, ([state]) => this.finish(state, caller, request));
    }),
  ];

  /** Opens the stream of a message that has just been stored. `received` counts the sender's bytes, the `held` ones too. */
  begin(app: App, ref: ConversationRef, stored: MessageEvent, received: number, held: string): void {
    const progress = { received, held, isComplete: true, appendedAt: this.deps.clock.now() };
    const stream = this.open.create(app, ref, stored, progress);
    if (held) this.open.keepUnsaved(stream);
    else this.open.keep(stream);
  }

  private async append(
    state: ConversationState,
    caller: Caller,
    request: AppendStreamRequest,
    clearedBy: string[],
  ): Promise<object> {
    const { outbox, limits, clock } = this.deps;
    const { seq } = request;
    const stream = await this.ownStream(state, caller, seq);
    if (!(stream instanceof OpenStream)) throw new Refusal("STREAM_CLOSED");
    await this.endIfRefused(stream, () => requireCanPost(state, caller, Date.now()));

    const piece = stream.newPartOf(request.text, request.offset);
    const shown = await this.endIfRefused(stream, () => {
      limits.content(stream.text + stream.held + piece, stream.stored.message.data);
      return stream.add(piece);
    });
    stream.appendedAt = clock.now();
    if (!this.open.isUnsaved(stream)) caller.extraCost += saveCost(state, stream);
    this.open.keepUnsaved(stream);
    caller.extraCost += fanOutCost(state);
    const streamPiece = { conversationId: state.ref.id, seq, ...shown };
    if (shown.text) outbox.signal(signalTo(state, { streamPiece }, { aboutSeq: seq, clearedBy }));
    // The stored row may say that the stream is suspended, or complete. This append makes both untrue.
    if (stream.isReadBack) {
      const { isStreaming, refusal } = await this.open.save(stream, { kind: "progress" });
      if (!isStreaming) throw refusal ?? new Refusal("STREAM_GAP");
    }
    return {};
  }

  private async finish(state: ConversationState, caller: Caller, request: FinishStreamRequest): Promise<Changed> {
    const { seq, text, interrupted } = request;
    const screened = (whole: string) => this.moderators.get(caller.app)?.filter?.screen(whole).text ?? whole;
    const stream = await this.ownStream(state, caller, seq);
    if (!(stream instanceof OpenStream)) {
      if (text === undefined || screened(text) === stream.message.text) return { seq: 0 };
      throw new Refusal("STREAM_CLOSED");
    }
    if (text === undefined && !interrupted) stream.requireComplete();
    const lastText = await this.endIfRefused(stream, () => {
      if (text === undefined) return stream.lastText();
      this.deps.limits.content(text, stream.stored.message.data);
      return screened(text);
    });
    const kind = text === undefined ? "end" : "replacement";
    caller.extraCost += saveCost(state, stream);
    const saved = await this.open.save(stream, { kind, text: lastText, interrupted });
    if (saved.refusal) throw saved.refusal;
    if (!saved.wasOpen) throw new Refusal("STREAM_CLOSED");
    return { seq: saved.seq };
  }

  /** Runs `step`, and ends the stream if it throws, because going on after a refused piece would leave a hole. */
  private async endIfRefused<T>(stream: OpenStream, step: () => T): Promise<T> {
    try {
      return step();
    } catch (refusal) {
      // The held text is then the start of the forbidden word.
      if ((refusal as Refusal).reason === "CONTENT_REFUSED") stream.held = "";
      await this.open.interrupt(stream);
      throw refusal;
    }
  }

  /** The caller's stream, or their message if it is not one any more. */
  private async ownStream(state: ConversationState, caller: Caller, seq: number): Promise<OpenStream | MessageEvent> {
    const known = this.open.peek(state.ref, seq);
    if (known?.stored.senderId === caller.userId) await this.endIfRefused(known, () => requireMember(state, caller));
    else requireMember(state, caller);

    const found =
      known && known.checkedSeq >= state.revisedSeq
        ? known
        : await this.open.readBack(caller.app, state.ref, state.key, seq);
    const event = () => (found instanceof OpenStream ? found.stored : found);
    // A sender who has cleared the conversation meanwhile may still write on for the others.
    const message = requireUnrecalled({ state, event, clearedBy: () => [] }, caller, seq);
    if (message.senderId !== caller.userId) throw new Refusal("FORBIDDEN", "This message is not yours.");
    if (!(found instanceof OpenStream)) return message;

    found.checkedSeq = state.revisedSeq;
    await this.endIfRefused(found, () => this.requireAlive(found));
    return found;
  }

  private requireAlive({ app, stored }: OpenStream): void {
    if (this.deps.clock.now() < stored.sentAt + app.streamLifeMs) return;
    throw new Refusal("STREAM_CLOSED", `A stream lasts at most ${app.streamLifeMs} ms (streamLifeMs).`);
  }

  /** Gives a streaming message in a page its latest text, which may not be saved yet. */
  overlay({ state, leftSeq }: View, event: Event): Event {
    const part = event.message ?? event.edited;
    if (!part?.streaming) return event;
    // Nothing more of it will reach a former member, and a closed conversation's streams are never ended.
    const isOver = leftSeq > 0 || state.meta.closed;
    const change = isOver ? { streaming: false, interrupted: true } : this.unsavedText(state, event, part.text);
    if (!change) return event;
    return event.message
      ? { ...event, message: { ...event.message, ...change } }
      : { ...event, edited: { ...event.edited!, ...change } };
  }

  private unsavedText({ ref }: ConversationState, event: Event, savedText: string): { text: string } | undefined {
    const text = this.open.peek(ref, event.edited?.seq ?? event.seq)?.text;
    return text?.startsWith(savedText) ? { text } : undefined;
  }
}
