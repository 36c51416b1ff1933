import { LRUCache } from "lru-cache";
import { withDeadline } from "../../../common/async/async.js";
import type { Event } from "../../../proto/gen/tidings/v1/event.js";
import type { Database, Db } from "../../database/database.js";
import { POLICIES } from "../model/kinds.js";
import type { ConversationState } from "../model/state.js";
import { eventOf } from "../store/events.js";

const TAIL_EVENTS = 256;
/** A busy lobby's readers are a second or two behind its head. */
const LOBBY_TAIL_EVENTS = 8192;
/** About what a decoded event takes in memory besides its content. */
const EVENT_BYTES = 500;
/** Far more than a page takes, and far less than a client waits. */
const REPLICA_DEADLINE_MS = 1000;
/** After a failure the primary serves for this long, so that a frozen replica delays few readers. */
const REPLICA_COOLDOWN_MS = 5000;

export interface SizedEvent {
  event: Event;
  bytes: number;
}

interface Tail {
  /** Every row here was read after this revision. A later one makes the whole tail useless. */
  revisedSeq: number;
  events: Map<number, SizedEvent>;
  bytes: number;
}

async function select(db: Db, conversation: number, from: number, to: number): Promise<SizedEvent[]> {
  const rows = await db
    .selectFrom("events")
    .select("payload")
    .where("conversation", "=", conversation)
    .where("seq", ">=", from)
    .where("seq", "<=", to)
    .orderBy("seq")
    .execute();
  return rows.map((row) => {
    const event = eventOf(row);
    // Without a copy, the data would keep the driver's whole packet in the cache.
    if (event.message?.data) event.message.data = Uint8Array.from(event.message.data);
    return { event, bytes: row.payload.length };
  });
}

/** Those of some events that are still kept, in the order given. */
export async function selectSeqs(db: Db, conversation: number, seqs: number[]): Promise<SizedEvent[]> {
  const rows = await db
    .selectFrom("events")
    .select(["seq", "payload"])
    .where("conversation", "=", conversation)
    .where("seq", "in", seqs)
    .execute();
  const bySeq = new Map(rows.map((row) => [row.seq, { event: eventOf(row), bytes: row.payload.length }]));
  return seqs.flatMap((seq) => bySeq.get(seq) ?? []);
}

/** A replica that has reached the range and the last revision has no hole and no recalled text. */
async function selectIfCaughtUp(replica: Db, { key, revisedSeq }: ConversationState, from: number, to: number) {
  const row = await replica
    .selectFrom("conversations")
    .select("head")
    .where("conversation", "=", key)
    .executeTakeFirst();
  return row && row.head >= Math.max(to, revisedSeq) ? select(replica, key, from, to) : undefined;
}

/** Reads ranges of stored events: recent ones from memory, old ones from the replica where it is fit to serve them. */
export class TailCache {
  private readonly cache: LRUCache<number, Tail>;
  private replicaSkippedUntil = 0;

  constructor(
    private readonly database: Database,
    cacheBytes: number,
  ) {
    this.cache = new LRUCache({ maxSize: cacheBytes, sizeCalculation: (tail) => tail.bytes });
    database.onConnectionLost(() => this.cache.clear());
  }

  /** The events from `from` to `to`, with every revision that `state` knows of. Treat them as read-only. */
  async read(state: ConversationState, from: number, to: number): Promise<SizedEvent[]> {
    const firstCached =
      state.head + 1 - (POLICIES[state.ref.kind].audience === "topic" ? LOBBY_TAIL_EVENTS : TAIL_EVENTS);
    if (to < firstCached)
      return (await this.readReplica(state, from, to)) ?? select(this.database.reads, state.key, from, to);

    const cached = this.cache.get(state.key);
    const tail =
      cached && cached.revisedSeq >= state.revisedSeq
        ? cached
        : { revisedSeq: state.revisedSeq, events: new Map<number, SizedEvent>(), bytes: EVENT_BYTES };
    // Takes what is cached from both ends of the range, so that one query can read the rest.
    const before: SizedEvent[] = [];
    const after: SizedEvent[] = [];
    while (from <= to && tail.events.has(from)) before.push(tail.events.get(from++)!);
    while (from <= to && tail.events.has(to)) after.push(tail.events.get(to--)!);
    if (from > to) return before;

    const loaded = await select(this.database.reads, state.key, from, to);
    for (const stored of loaded) tail.events.set(stored.event.seq, stored);
    tail.bytes = EVENT_BYTES;
    for (const [seq, { bytes }] of tail.events) {
      if (seq < firstCached) tail.events.delete(seq);
      else tail.bytes += 2 * bytes + EVENT_BYTES;
    }
    this.cache.delete(state.key);
    this.cache.set(state.key, tail);
    return [...before, ...loaded, ...after.reverse()];
  }

  private async readReplica(state: ConversationState, from: number, to: number): Promise<SizedEvent[] | undefined> {
    const { replica } = this.database;
    if (!replica || performance.now() < this.replicaSkippedUntil) return undefined;
    try {
      return await withDeadline(
        selectIfCaughtUp(replica, state, from, to),
        REPLICA_DEADLINE_MS,
        () => new Error("late"),
      );
    } catch {
      this.replicaSkippedUntil = performance.now() + REPLICA_COOLDOWN_MS;
      return undefined;
    }
  }
}
