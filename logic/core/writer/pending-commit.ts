import { redactedFrame, frameOf } from "../../../common/codec/frames.js";
import type { ConversationRef } from "../../../common/ids.js";
import { BYTES_PER_WORK_UNIT } from "../../../common/rate-limit.js";
import type { Delivery } from "../../../proto/gen/tidings/internal/v1/tiers.js";
import type { Event, Message } from "../../../proto/gen/tidings/v1/event.js";
import type { Caller } from "../../auth/caller.js";
import { aboutSeqOf, apply, revised } from "../model/event.js";
import type { EventBody } from "../model/event-types.js";
import { losesContent } from "../model/message.js";
import type { ConversationState, Member, PairRules } from "../model/state.js";
import { deliveriesOfEvent, fanOutCost } from "../outbox/deliveries.js";
import type { Clears } from "../store/clears.js";
import { rowOf, type EventRow } from "../store/events.js";
import type { Command, DecisionContext, ExtraWrite, Speed } from "./command.js";
import type { ContentChange, ContentHook } from "./content-change.js";

/** A command, and the call that waits for it. */
export interface QueuedCommand {
  command: Command<unknown>;
  bytes: number;
  speed: Speed;
  resolve(result: unknown): void;
  reject(error: unknown): void;
}

/** One conversation's commands in a batch, in the order submitted. */
export interface ConversationBatch {
  ref: ConversationRef;
  commands: QueuedCommand[];
}

function kindOf(before: Message | undefined, after: Message): ContentChange["kind"] {
  if (!before) return "added";
  return after.recalled ? "removed" : "changed";
}

/** One attempt at one conversation's commands: what was loaded, and what must be written. It changes `state` in place. */
export class PendingCommit implements DecisionContext {
  readonly startHead: number;
  private readonly startRules: PairRules;
  /** For a chat with `about`: the version of its pair that the commit must still find. */
  pairCheck: { version: number | undefined } | undefined = undefined;
  now = 0;
  /** Its state was loaded in this attempt, and its `clientId`s were looked up. */
  isVerified = false;
  /** Something was loaded into its state, whose size in the cache has therefore changed. */
  hasGrown = false;
  clears: Clears | undefined = undefined;
  private readonly known = new Map<number, Event>();
  private readonly sent = new Map<string, Event>();

  readonly rows: EventRow[] = [];
  readonly deliveries: Delivery[] = [];
  rewritten: Map<number, Event> | undefined = undefined;
  changedMembers: Map<string, Member> | undefined = undefined;
  writes: ExtraWrite[] | undefined = undefined;
  /** All its events are messages outside threads, so its row changes in the same way as every other such row. */
  hasOnlyMessages = true;
  /** Some content was removed or replaced, so the database should scrub its old copies. */
  hasLostContent = false;
  private hasRefusal = false;
  private readonly outcomes: { result?: unknown; error?: unknown; hasEvents: boolean }[] = [];

  constructor(
    readonly group: ConversationBatch,
    readonly state: ConversationState,
    readonly newMessageId: () => string,
    private readonly contentHooks: readonly ContentHook[],
  ) {
    this.startHead = state.head;
    this.startRules = state.meta;
  }

  /** It has a block, an unblock, or a change of friendship. */
  get hasChangedPairRules(): boolean {
    const { meta, ref } = this.state;
    const { blockerIds, friends } = this.startRules;
    return ref.kind === "private" && (meta.blockerIds !== blockerIds || meta.friends !== friends);
  }

  get hasWork(): boolean {
    return this.rows.length > 0 || this.writes !== undefined;
  }

  /**
   * Only a commit proves that the cached state was current, and without work there is none. A refusal needs a second look
   * too, since it may be of a retried send that was accepted the first time.
   */
  get needsVerifying(): boolean {
    return !this.isVerified && (this.hasRefusal || !this.hasWork);
  }

  event(seq: number): Event | undefined {
    return this.known.get(seq);
  }

  clearedBy(seq: number): string[] {
    return this.clears?.of(this.state.key, seq) ?? [];
  }

  sentBefore(senderId: string, clientId: string): Event | undefined {
    return this.sent.get(`${senderId}\n${clientId}`);
  }

  remember(event: Event): void {
    this.known.set(event.seq, event);
    if (event.message) this.sent.set(`${event.senderId}\n${event.message.clientId}`, event);
  }

  decideAll(now: number): void {
    this.now = Math.max(now, this.state.changedAt);
    for (const { command } of this.group.commands) {
      let decision;
      try {
        decision = command.decide(this);
      } catch (error) {
        this.hasRefusal = true;
        this.outcomes.push({ error, hasEvents: false });
        continue;
      }
      const { events, rewrites, writes, skipSenderEcho = false, result } = decision;
      const firstSeq = this.state.head + 1;
      if (events) for (const body of events) this.append(body, command.caller, skipSenderEcho);
      if (rewrites) for (const event of rewrites) this.rewrite(event, this.event(firstSeq)!);
      if (writes) this.addWrites(writes);
      this.outcomes.push({ result, hasEvents: events !== undefined });
    }
  }

  /** `onWasted` is told the caller of each send that was refused, or that was stored already. */
  answerAll(onWasted: (caller: Caller) => void): void {
    this.group.commands.forEach((queued, i) => {
      const { result, error, hasEvents } = this.outcomes[i]!;
      if (!hasEvents && queued.command.clientId) onWasted(queued.command.caller);
      if (error) queued.reject(error);
      else queued.resolve(result);
    });
  }

  private append(body: EventBody, caller: Caller, skipSenderEcho: boolean): void {
    const { state } = this;
    const event: Event = {
      conversationId: state.ref.id,
      seq: state.head + 1,
      senderId: caller.userId,
      sentAt: this.now,
      ...body,
    };
    apply(state, event, caller.app, this.memberChanged);
    caller.extraCost += fanOutCost(state);
    const frame = frameOf({ event });
    this.rows.push(rowOf(state.key, event, frame));
    this.remember(event);
    const exceptSession = skipSenderEcho ? caller.session : "";
    if (event.message) {
      if (event.message.threadSeq) this.hasOnlyMessages = false;
      deliveriesOfEvent(state, event, frame, exceptSession, this.deliveries);
      this.runContentHooks(event, undefined, event);
    } else {
      this.hasOnlyMessages = false;
      this.followOtherEvent(event, frame, caller);
    }
  }

  private followOtherEvent(event: Event, frame: Buffer, caller: Caller): void {
    const aboutSeq = aboutSeqOf(event);
    const about = aboutSeq ? this.event(aboutSeq) : undefined;
    const first = this.deliveries.length;
    // Nobody may see what happens to a message that is no longer kept.
    const shown = aboutSeq && !about ? redactedFrame(event.conversationId, event.seq) : frame;
    deliveriesOfEvent(this.state, event, shown, "", this.deliveries);
    if (!about?.message) return;

    this.deliveries[first]!.clearedBy = this.clearedBy(aboutSeq);
    // Its whole row was read, and may be written again.
    caller.extraCost += (about.message.text.length + (about.message.data?.length ?? 0)) / BYTES_PER_WORK_UNIT;
    const message = revised(about.message, event);
    if (message) this.rewrite({ ...about, message }, event);
  }

  private rewrite(event: Event, cause: Event): void {
    const before = this.event(event.seq)?.message;
    this.remember(event);
    (this.rewritten ??= new Map()).set(event.seq, event);
    if (!before || losesContent(before, event.message!)) this.hasLostContent = true;
    if (before) this.runContentHooks(event, before, cause);
  }

  /** The one place that tells features of a message's content. */
  private runContentHooks({ seq, senderId, message }: Event, before: Message | undefined, cause: Event): void {
    const after = message!;
    const change: ContentChange = {
      kind: kindOf(before, after),
      state: this.state,
      seq,
      senderId,
      before,
      after,
      cause,
    };
    for (const hook of this.contentHooks) {
      const writes = hook(change);
      if (writes) this.addWrites(writes);
    }
  }

  private addWrites(writes: ExtraWrite[]): void {
    if (writes.length > 0) (this.writes ??= []).push(...writes);
  }

  private readonly memberChanged = (userId: string, member: Member): void => {
    (this.changedMembers ??= new Map()).set(userId, member);
  };
}
