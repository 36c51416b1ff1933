// Proposes the events that may match, newest first. It narrows stretches of the log in two stages, always the newest
// next: an indexed stretch to the blocks whose signatures pass, and those blocks and the tails to single events.
import { sql } from "kysely";
import { groupBy } from "../../../common/collections.js";
import type { Db } from "../../database/database.js";
import { BLOCK_EVENTS, rangeOfBlock, selectPassing } from "./blocks.js";
import { StretchQueue, byTime, type Order, type Place, type Stretch } from "./places.js";
import { matches, type Query } from "./query.js";
import { EVENTS_PER_QUERY, lengthOf, readEvents, readTimes, type Range } from "./ranges.js";
import { readRevisions } from "./revisions.js";
import { probesOf, type Probe } from "./signature.js";
import { Slices } from "./slices.js";
import type { Source } from "./sources.js";
import type { Work } from "./work.js";

/** How many events are taken from a conversation at first. */
const FIRST_INDEXED_STRIDE = 16 * BLOCK_EVENTS;
const FIRST_UNINDEXED_STRIDE = BLOCK_EVENTS;
/** Testing this many events' signatures takes the database a few milliseconds. */
const INDEXED_EVENTS_PER_QUERY = 2048 * BLOCK_EVENTS;
/** A search for a common word ends within this many, and a second query would be wasted on it. */
const NARROWINGS_ALONE = 2;
/** Edits among this many events that the index has not followed are found at once, and any others once it has. */
const MAX_UNFOLLOWED_EVENTS = 4096;

/** Which events a call looks at, and in what order. */
export interface Bounds {
  order: Order;
  /** The newest place that is left after the earlier pages. */
  start: Place;
  /** Times, both excluded. */
  after: number;
  before: number;
}

/** The stretch that holds an event or a block. Where several do, it is the one that ends first. */
function finderAmong(stretches: Stretch[]) {
  const byConversation = groupBy(
    stretches.toSorted((a, b) => a.toSeq - b.toSeq),
    ({ conversation }) => conversation,
  );
  return (conversation: number, firstSeq: number) =>
    byConversation.get(conversation)!.find(({ toSeq }) => toSeq >= firstSeq)!;
}

export class Candidates {
  private readonly indexed: StretchQueue;
  private readonly unread: StretchQueue;
  private readonly events: StretchQueue;
  /** An edited message can come both from its block and from its edit. */
  private readonly proposed = new Set<string>();
  private readonly probes: Probe[];
  /** No event after this time can match. */
  private readonly lastTime: number;
  private readonly slices = new Slices();
  private narrowings = 0;

  constructor(
    private readonly db: Db,
    private readonly query: Query,
    private readonly bounds: Bounds,
    private readonly work: Work,
  ) {
    const { order, start, before } = bounds;
    this.indexed = new StretchQueue(order);
    this.unread = new StretchQueue(order);
    this.events = new StretchQueue(order);
    this.probes = probesOf(query);
    this.lastTime = Math.min(before - 1, order === byTime ? start.newestAt : Infinity);
  }

  async addSources(sources: Source[]): Promise<void> {
    const stretches = sources.map(({ visible }) => this.belowStart(visible));
    await this.skipNewer(stretches);
    const unfollowed: Range[] = [];
    const indexedParts = new Map<number, Stretch>();
    let allowance = MAX_UNFOLLOWED_EVENTS;
    for (const [i, stretch] of stretches.entries()) {
      const { indexedSeq, followedSeq, revisedSeq } = sources[i]!;
      const { conversation, fromSeq, toSeq } = stretch;
      const indexed = { ...stretch, toSeq: Math.min(toSeq, indexedSeq) };
      this.add(this.indexed, indexed);
      this.add(this.unread, { ...stretch, fromSeq: Math.max(fromSeq, indexedSeq + 1) });

      const count = Math.min(revisedSeq - followedSeq, EVENTS_PER_QUERY, allowance);
      if (count <= 0 || lengthOf(indexed) <= 0) continue;
      allowance -= count;
      unfollowed.push({ conversation, fromSeq: revisedSeq - count + 1, toSeq: revisedSeq });
      indexedParts.set(conversation, indexed);
    }

    this.work.addRows(MAX_UNFOLLOWED_EVENTS - allowance);
    for (const revision of await readRevisions(this.db, unfollowed)) {
      const indexed = indexedParts.get(revision.conversation)!;
      if ("seq" in revision && revision.seq >= indexed.fromSeq && revision.seq <= indexed.toSeq)
        this.add(this.unread, { ...indexed, fromSeq: revision.seq, toSeq: revision.seq });
    }
  }

  /** The newest place that is left, if any is. */
  get top(): Place | undefined {
    return this.newerOf(this.wide?.top, this.events.top);
  }

  /** Takes up to `count` events, of those that nothing still to be narrowed can come before. */
  take(count: number): Place[] {
    const wide = this.wide?.top;
    const taken: Place[] = [];
    while (taken.length < count && this.events.top && this.newerOf(wide, this.events.top) !== wide)
      taken.push(this.events.pop()!);
    return taken;
  }

  /** Narrows the newest stretches. A long search has two queries under way, so that it and the database work at once. */
  async narrow(): Promise<void> {
    const underWay = [this.narrowNewest()];
    // The first has taken its stretches by now, so the second gets the next ones.
    if (++this.narrowings > NARROWINGS_ALONE && this.wide) underWay.push(this.narrowNewest());
    await Promise.all(underWay);
  }

  private narrowNewest(): Promise<void> {
    return this.wide === this.indexed ? this.testSignatures() : this.testEvents();
  }

  /** Of the two queues that need narrowing, the one that has the newest place. */
  private get wide(): StretchQueue | undefined {
    const top = this.newerOf(this.indexed.top, this.unread.top);
    return top && (top === this.indexed.top ? this.indexed : this.unread);
  }

  /** The first wins a tie. */
  private newerOf(a: Place | undefined, b: Place | undefined): Place | undefined {
    return a && b && this.bounds.order(b, a) > 0 ? b : (a ?? b);
  }

  private add(queue: StretchQueue, stretch: Stretch): void {
    if (lengthOf(stretch) > 0 && stretch.newestAt > this.bounds.after) queue.add(stretch);
  }

  private isTooNew(place: Place): boolean {
    return place.newestAt >= this.bounds.before || this.bounds.order(place, this.bounds.start) > 0;
  }

  /** In the conversation where the last page ended, its `seq` says exactly what is left. */
  private belowStart(stretch: Stretch): Stretch {
    const { start } = this.bounds;
    if (stretch.conversation !== start.conversation) return { ...stretch };
    return { ...stretch, toSeq: Math.min(stretch.toSeq, start.toSeq), newestAt: start.newestAt };
  }

  /** Cuts from long stretches most of what is too new, by a binary search of all of them together. */
  private async skipNewer(stretches: Stretch[]): Promise<void> {
    let open = stretches
      .filter((stretch) => lengthOf(stretch) > FIRST_INDEXED_STRIDE && this.isTooNew(stretch))
      .map((stretch) => ({ stretch, low: stretch.fromSeq }));
    while (open.length > 0) {
      const middles = open.map(
        ({ stretch, low }) => [stretch.conversation, Math.floor((low + stretch.toSeq) / 2)] as const,
      );
      const times = await readTimes(this.db, middles);
      this.work.addRows(middles.length);
      middles.forEach(([conversation, seq], i) => {
        if (this.isTooNew({ conversation, toSeq: seq, newestAt: times[i]! })) open[i]!.stretch.toSeq = seq - 1;
        else open[i]!.low = seq;
      });
      open = open.filter(({ stretch, low }) => stretch.toSeq - low > BLOCK_EVENTS);
    }
  }

  private async takeFrom(queue: StretchQueue, firstStride: number, maxEvents: number): Promise<Stretch[]> {
    const { taken, rests } = queue.take(firstStride, maxEvents);
    const times = await readTimes(
      this.db,
      rests.map(({ conversation, toSeq }) => [conversation, toSeq]),
    );
    this.work.addRows(rests.length);
    rests.forEach((rest, i) => this.add(queue, { ...rest, newestAt: Math.min(rest.newestAt, times[i]!) }));
    return taken;
  }

  private async testSignatures(): Promise<void> {
    const taken = await this.takeFrom(this.indexed, FIRST_INDEXED_STRIDE, INDEXED_EVENTS_PER_QUERY);
    const blocks = await selectPassing(this.db, taken, this.probes).where("oldest_at", "<=", this.lastTime).execute();
    for (const stretch of taken) this.work.addSignatures(lengthOf(stretch) / BLOCK_EVENTS);
    this.work.addRows(blocks.length);
    const stretchOf = finderAmong(taken);
    for (const { conversation, seq, newest_at } of blocks) {
      const block = rangeOfBlock(conversation, seq);
      const { fromSeq, toSeq, newestAt } = stretchOf(conversation, block.fromSeq);
      this.add(this.unread, {
        conversation,
        fromSeq: Math.max(block.fromSeq, fromSeq),
        toSeq: Math.min(block.toSeq, toSeq),
        newestAt: Math.min(newest_at, newestAt),
      });
    }
  }

  private async testEvents(): Promise<void> {
    const taken = await this.takeFrom(this.unread, FIRST_UNINDEXED_STRIDE, EVENTS_PER_QUERY);
    const stored = await readEvents(this.db, taken, sql`sent_at <= ${this.lastTime}`);
    for (const stretch of taken) this.work.addRows(lengthOf(stretch));
    const stretchOf = finderAmong(taken);
    for (const { conversation, seq, sentAt, event, bytes } of stored) {
      this.work.addBytes(bytes);
      const pause = this.slices.add(bytes);
      if (pause) await pause;
      // A large event is proposed unread.
      if (sentAt <= this.bounds.after || (event && !matches(this.query, event))) continue;
      // A time from a clock that was ahead must not lift an event above its stretch.
      const newestAt = Math.min(sentAt, stretchOf(conversation, seq).newestAt);
      const candidate = { conversation, fromSeq: seq, toSeq: seq, newestAt };
      const key = `${conversation} ${seq}`;
      if (this.isTooNew(candidate) || this.proposed.has(key)) continue;
      this.proposed.add(key);
      this.events.add(candidate);
    }
  }
}
