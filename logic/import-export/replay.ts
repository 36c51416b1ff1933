// One conversation's state during an import. It numbers and applies events as the writer would have at the time.
import { unqualify } from "../../common/ids.js";
import type { App } from "../auth/apps.js";
import { Caller } from "../auth/caller.js";
import type { Limits } from "../core/model/limits.js";
import { isPrivate } from "../core/model/permissions.js";
import { ConversationState, NON_MEMBER, type Member } from "../core/model/state.js";
import type { LogicSettings } from "../core/settings.js";
import { membershipOf } from "../core/store/conversations.js";
import { SPEEDS, type PartialDecision } from "../core/writer/command.js";
import { PendingCommit } from "../core/writer/pending-commit.js";
import type { Db } from "../database/database.js";
import { CONTENT_HOOKS } from "../features.js";
import { refuse } from "./line-file.js";

/** Goes before the other system's id in a `clientId`, so that no later send is taken for a retry of an imported message. */
export const ID_PREFIX = "import:";
/** The time of a step that has none: the conversation's clock stays where it is. */
export const UNDATED = 0;
const EVENTS_PER_PAGE = 10_000;

export interface Rules {
  app: App;
  settings: LogicSettings;
  limits: Limits;
  newMessageId: () => string;
}

const ignore = () => undefined;

export class Replay {
  /** The `seq` of each imported message, by the other system's id. */
  readonly seqs = new Map<string, number>();
  /** The root of each reply in a thread, by the reply's `seq`. */
  readonly roots = new Map<number, number>();
  /** The head before this run of the import. */
  readonly storedHead: number;
  hasConversationLine = false;
  private pending: PendingCommit | undefined;
  /** The time of each event after those that retention has deleted. */
  private readonly times: number[] = [];

  constructor(
    readonly rules: Rules,
    public state: ConversationState,
    /** The time of a first event that has none of its own. */
    readonly beginning: number,
  ) {
    this.storedHead = state.head;
  }

  /** Reads what an earlier import, or the server, has stored. */
  async load(db: Db): Promise<void> {
    const { state } = this;
    const members = await db.selectFrom("members").selectAll().where("conversation", "=", state.key).execute();
    for (const row of members) state.setMember(unqualify(row.user), membershipOf(row));
    for (let after = state.prunedSeq; after < state.head; after += EVENTS_PER_PAGE) {
      const rows = await db
        .selectFrom("events")
        .select(["seq", "client_id", "sent_at"])
        .where("conversation", "=", state.key)
        .where("seq", ">", after)
        .where("seq", "<=", Math.min(state.head, after + EVENTS_PER_PAGE))
        .orderBy("seq")
        .execute();
      for (const { seq, client_id, sent_at } of rows) {
        this.times.push(sent_at);
        if (client_id?.startsWith(ID_PREFIX)) this.seqs.set(client_id.slice(ID_PREFIX.length), seq);
      }
      if (state.lastReplySeq > after) await this.loadRoots(db, after);
    }
  }

  private async loadRoots(db: Db, afterSeq: number): Promise<void> {
    const rows = await db
      .selectFrom("thread_events")
      .select(["seq", "root_seq"])
      .where("conversation", "=", this.state.key)
      .where("seq", ">", afterSeq)
      .where("seq", "<=", afterSeq + EVENTS_PER_PAGE)
      .execute();
    for (const { seq, root_seq } of rows) this.roots.set(seq, root_seq);
  }

  /** What was decided since the last call. The replay goes on with a copy of the state, while that is stored. */
  takePendingCommit(): PendingCommit | undefined {
    const { pending } = this;
    this.pending = undefined;
    this.state = Object.assign(new ConversationState(this.state.ref), this.state);
    return pending;
  }

  /** Adds events and writes to the pending commit, as if `senderId` had caused them at the time `at`. */
  decide(senderId: string, at: number, { events, writes }: Partial<PartialDecision>): void {
    const { state, rules } = this;
    this.pending ??= new PendingCommit({ ref: state.ref, commands: [] }, state, rules.newMessageId, CONTENT_HOOKS);
    const { pending } = this;
    const decision = { events, writes, result: undefined };
    const command = { caller: Caller.user(rules.app, senderId), decide: () => decision };
    pending.group.commands[0] = { command, bytes: 0, speed: SPEEDS.slow, resolve: ignore, reject: ignore };
    pending.decideAll(state.head === 0 && at === UNDATED ? this.beginning : at);
    while (state.prunedSeq + this.times.length < state.head) this.times.push(pending.now);
  }

  /** A user's membership. Unlike the state's own, it knows that a user who was not loaded is no member. */
  member(userId: string): Member {
    if (!this.state.members?.has(userId)) this.state.setMember(userId, NON_MEMBER);
    return this.state.member(userId);
  }

  requireParty(field: string, userId: string): void {
    const { ref } = this.state;
    if (isPrivate(ref) && !ref.users.includes(userId)) refuse(`${field} is not one of the users of ${ref.id}.`);
  }

  /** Whether a message of that time would be among those that retention has deleted. */
  isPruned(sentAt: number): boolean {
    const { prunedSeq, changedAt } = this.state;
    const [oldestKept] = this.times;
    if (prunedSeq === 0) return false;
    return oldestKept === undefined ? sentAt <= changedAt : sentAt <= oldestKept && sentAt < changedAt;
  }

  /** The time of an event, if it is still kept. */
  timeOf(seq: number): number | undefined {
    return this.times[seq - this.state.prunedSeq - 1];
  }

  /** The last event stamped by `time`. */
  seqAt(time: number): number {
    let low = 0;
    let high = this.times.length;
    while (low < high) {
      const middle = (low + high) >> 1;
      if (this.times[middle]! <= time) low = middle + 1;
      else high = middle;
    }
    return this.state.prunedSeq + low;
  }
}
