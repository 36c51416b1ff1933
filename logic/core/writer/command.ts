import type { Changed } from "../../../proto/gen/tidings/v1/basics.js";
import type { Event } from "../../../proto/gen/tidings/v1/event.js";
import type { Caller } from "../../auth/caller.js";
import type { Db } from "../../database/database.js";
import type { EventBody } from "../model/event-types.js";
import type { ConversationState } from "../model/state.js";
import type { Transaction } from "../outbox/transaction.js";

/** What a decision may look at. It includes the earlier decisions of its batch. */
export interface DecisionContext {
  readonly state: ConversationState;
  /** The time that new events get. */
  readonly now: number;
  /** One of the command's `seqs`, if it is still kept. */
  event(seq: number): Event | undefined;
  /** Those who have cleared one of the command's `seqs`. */
  clearedBy(seq: number): string[];
  /**
   * The message that the sender stored under this `clientId`. A first attempt does not look in the database: a retried
   * send then fails the commit on a unique key, and the second attempt finds it.
   */
  sentBefore(senderId: string, clientId: string): Event | undefined;
  newMessageId(): string;
}

/** Something more to write in the same transaction. All items with the same `run` are written by one call to it. */
export interface ExtraWrite {
  run: (transaction: Transaction, items: never[]) => Promise<void>;
  item: unknown;
  isCheck?: boolean;
}

export const bulkWrite =
  <Item>(run: (transaction: Transaction, items: Item[]) => Promise<void>) =>
  (item: Item): ExtraWrite => ({ run, item });

/**
 * Like `bulkWrite`, for one that throws a `Conflict` if what a decision has read is outdated. Checks run before the extra
 * writes, since a conflict with their own batch would come again in every attempt.
 */
export const bulkCheck =
  <Item>(run: (transaction: Transaction, items: Item[]) => Promise<void>) =>
  (item: Item): ExtraWrite => ({ run, item, isCheck: true });

export interface Decision<Result> {
  /** They get the next `seq`s, and are delivered. */
  events?: EventBody[];
  /** Earlier events that the first of `events` changes, besides the message that it is about. */
  rewrites?: Event[];
  writes?: ExtraWrite[];
  /** The caller's session can build the event from the result, so the event is not delivered to it. */
  skipSenderEcho?: boolean;
  result: Result;
}

/** One change to one conversation: what it needs loaded, and a pure function that decides it. */
export interface Command<Result> {
  caller: Caller;
  /** The users, besides the caller, whose membership `decide` or the events read. */
  userIds?: readonly string[];
  /** The earlier events that `decide` or the events read. */
  seqs?: readonly number[];
  clientId?: string;
  /** It has its conversation to itself in its batch, so it sees the extra writes of the commands before it. */
  exclusive?: boolean;
  /** Reads whatever else `decide` needs, and may name more users. It makes the command exclusive, and slow. */
  load?(db: Db, state: ConversationState): Promise<readonly string[] | undefined>;
  /** Reads what `decide` needs from outside the conversation, before each attempt. The command still shares its commit. */
  preload?: () => Promise<void>;
  /** Like `preload`, but only in a chat with `about` that has no message yet. */
  preloadIfUnopened?: () => Promise<void>;
  /** Its extra writes run queries, so it keeps out of the commits of plain sends. */
  hasQueries?: boolean;
  /** It may write so many rows that no other command should wait for it. It must be exclusive. */
  isHuge?: boolean;
  /** Throws a refusal, or returns what to do. It changes nothing itself, and may run more than once. */
  decide(context: DecisionContext): Decision<Result>;
}

/** Commands of each speed have their own commits, so that a send never waits for the queries of slower ones. */
export const SPEEDS = { fast: 0, medium: 1, slow: 2 } as const;
export type Speed = (typeof SPEEDS)[keyof typeof SPEEDS];

/** A part of a decision, such as adding some members. */
export interface PartialDecision {
  events: EventBody[];
  writes: ExtraWrite[];
}

/** Makes one decision of several parts. Its result names the last event. */
export function combine(state: ConversationState, ...parts: Partial<PartialDecision>[]): Decision<Changed> {
  const events = parts.flatMap((part) => part.events ?? []);
  return {
    events,
    writes: parts.flatMap((part) => part.writes ?? []),
    result: { seq: events.length > 0 ? state.head + events.length : 0 },
  };
}
