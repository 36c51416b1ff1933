// The order in which a search goes through the log.
import { fullBlocksEnd } from "./blocks.js";
import { lengthOf, RANGES_PER_QUERY, type Range } from "./ranges.js";

/** An event, or the newest end of a range. */
export interface Place {
  conversation: number;
  toSeq: number;
  /** No event of the range is newer. */
  newestAt: number;
}

export const LAST_KEY = Number.MAX_SAFE_INTEGER;
/** The place above every event. */
export const TOP: Place = { conversation: LAST_KEY, toSeq: LAST_KEY, newestAt: LAST_KEY };

/** Positive if `a` is newer. */
export type Order = (a: Place, b: Place) => number;

/** Within one conversation, order never depends on a clock. */
export const bySeq: Order = (a, b) => a.toSeq - b.toSeq;
export const byTime: Order = (a, b) => a.newestAt - b.newestAt || a.conversation - b.conversation || a.toSeq - b.toSeq;

/** A range that a search has still to go through. */
export interface Stretch extends Range, Place {
  /** How many events to take from it next, if some were taken before. */
  stride?: number;
}

/** The longer a conversation has given no match, the more of it is taken at once. */
const STRIDE_GROWTH = 4;

/** Stretches, to be taken newest first. */
export class StretchQueue {
  private readonly stretches: Stretch[] = [];
  private isSorted = true;

  constructor(private readonly order: Order) {}

  add(stretch: Stretch): void {
    this.stretches.push(stretch);
    this.isSorted = false;
  }

  get top(): Stretch | undefined {
    if (!this.isSorted) this.stretches.sort(this.order);
    this.isSorted = true;
    return this.stretches.at(-1);
  }

  pop(): Stretch | undefined {
    return this.top && this.stretches.pop();
  }

  /**
   * Takes about `maxEvents` from the newest ends of the first stretches, in few enough ranges for one query. `rests` is
   * what remains of those, which the caller adds again once it knows their times.
   */
  take(firstStride: number, maxEvents: number): { taken: Stretch[]; rests: Stretch[] } {
    const taken: Stretch[] = [];
    const rests: Stretch[] = [];
    let events = 0;
    while (this.top && events < maxEvents && taken.length < RANGES_PER_QUERY) {
      const stretch = this.pop()!;
      const stride = Math.min(stretch.stride ?? firstStride, maxEvents - events);
      const cut = fullBlocksEnd(stretch.toSeq - stride);
      const part = { ...stretch, fromSeq: Math.max(stretch.fromSeq, cut + 1) };
      taken.push(part);
      events += lengthOf(part);
      if (cut >= stretch.fromSeq) rests.push({ ...stretch, toSeq: cut, stride: stride * STRIDE_GROWTH });
    }
    return { taken, rests };
  }
}
