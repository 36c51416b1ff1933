import { encode } from "../../../common/codec/protobuf.js";
import { isAmong, redact, redactedEvent, visibilityOf } from "../../../common/visibility.js";
import { Event } from "../../../proto/gen/tidings/v1/event.js";
import type { Page } from "../../../proto/gen/tidings/v1/messages.js";
import type { Database } from "../../database/database.js";
import { present, restrictionOf, type PresentEvent } from "../model/event.js";
import type { Limits } from "../model/limits.js";
import { isModeratorRow } from "../model/permissions.js";
import type { LogicSettings } from "../settings.js";
import { EventsBySeq, loadPresent } from "../store/events.js";
import type { View } from "./conversation-reader.js";
import { selectSeqs, TailCache, type SizedEvent } from "./tail-cache.js";
import { withSummaries } from "./thread-summaries.js";

/** The first read of a page is this long. Later ones go by the sizes seen, so that large events are not read in vain. */
const FIRST_SLICE = 100;

export interface PageRequest {
  afterSeq?: number;
  beforeSeq?: number;
  limit: number;
}

function redactFor(view: View, present: PresentEvent): Event {
  const { event } = present;
  const restriction = restrictionOf(event, view.state);
  const isHidden =
    restriction && !isAmong({ userId: view.readerId, isModerator: isModeratorRow(view.row) }, restriction);
  return redact(event, isHidden ? "none" : visibilityOf(view, present));
}

/** Lets what is in memory and not yet stored, such as a stream's latest text, show in a page. */
export type Overlay = (view: View, event: Event) => Event;

/** Pages of events, as their reader may see them. */
export class History {
  private readonly tails: TailCache;

  constructor(
    private readonly database: Database,
    private readonly limits: Limits,
    private readonly settings: Pick<LogicSettings, "maxPageBytes" | "tailCacheBytes">,
    private readonly overlay: Overlay,
  ) {
    this.tails = new TailCache(database, settings.tailCacheBytes);
  }

  async page(view: View, { afterSeq, beforeSeq, limit }: PageRequest): Promise<Page> {
    const low = Math.max(view.minSeq, (afterSeq ?? 0) + 1);
    const high = Math.min(view.maxSeq, (beforeSeq ?? Infinity) - 1);
    return afterSeq === undefined ? this.pageBefore(view, low, high, limit) : this.pageAfter(view, low, high, limit);
  }

  /** The first events from `low` to `high`. */
  private async pageAfter(view: View, low: number, high: number, limit: number): Promise<Page> {
    if (high < low) {
      const maxSeq = Math.max(0, high);
      return { items: [], minSeq: maxSeq + 1, maxSeq, isCompleted: true };
    }
    const { items, lastSeq } = await this.walk(view, low, 1, Math.min(limit, high - low + 1));
    return { items, minSeq: items[0]?.seq ?? lastSeq + 1, maxSeq: lastSeq, isCompleted: lastSeq >= high };
  }

  /** The last events from `low` to `high`. */
  private async pageBefore(view: View, low: number, high: number, limit: number): Promise<Page> {
    if (high < low) return { items: [], minSeq: low, maxSeq: Math.max(0, high), isCompleted: true };
    const { items, lastSeq } = await this.walk(view, high, -1, Math.min(limit, high - low + 1));
    return { items: items.reverse(), minSeq: lastSeq, maxSeq: high, isCompleted: lastSeq <= low };
  }

  /** Reads up to `count` events from `start` in one direction, until a page is full. `lastSeq` is how far it got. */
  private async walk(view: View, start: number, direction: 1 | -1, count: number) {
    const { maxPageBytes } = this.settings;
    const read: SizedEvent[] = [];
    let covered = 0;
    let bytes = 0;
    while (covered < count && bytes <= maxPageBytes) {
      const likelyToFit = read.length > 0 ? Math.ceil(((maxPageBytes - bytes) * read.length) / bytes) + 1 : FIRST_SLICE;
      const size = Math.min(count - covered, likelyToFit);
      const from = direction === 1 ? start + covered : start - covered - size + 1;
      const slice = await this.redactAll(view, await this.tails.read(view.state, from, from + size - 1));
      if (direction === -1) slice.reverse();
      for (const stored of slice) {
        read.push(stored);
        bytes += stored.bytes;
      }
      covered += size;
    }

    const items = this.limits.fitPage(read, (each) => each.bytes).map((each) => each.event);
    const isCut = items.length < read.length;
    return { items, lastSeq: isCut ? items.at(-1)!.seq : start + direction * (covered - 1) };
  }

  /** One event, if the reader may see it. */
  async event(view: View, seq: number): Promise<Event | undefined> {
    return (await this.page(view, { afterSeq: seq - 1, beforeSeq: seq + 1, limit: 1 })).items[0];
  }

  /** An event for each `seq`, for as many as fit in a page. Only a message that the reader may see has its body. */
  async messages(view: View, seqs: number[]): Promise<Event[]> {
    const { key, ref } = view.state;
    const inRange = seqs.filter((seq) => seq >= view.minSeq && seq <= view.maxSeq);
    const stored = await EventsBySeq.load(
      this.database.reads,
      inRange.map((seq) => [key, seq]),
    );
    const events = seqs.map((seq) => {
      const event = stored.get(key, seq);
      if (!event?.message) return redactedEvent({ conversationId: ref.id, seq });
      return this.overlay(view, redactFor(view, present(event, undefined)));
    });
    const shown = await withSummaries(
      this.database.reads,
      events.map((event) => [view, event]),
    );
    return this.limits.fitPage(shown, (event) => encode(Event, event).length);
  }

  /** Reads events of the reader's range in the order given, until a page is full. `covered` is how many `seqs` it got through. */
  async readWhileFitting(view: View, seqs: number[]): Promise<{ items: Event[]; covered: number }> {
    const read: SizedEvent[] = [];
    let covered = 0;
    let bytes = 0;
    while (covered < seqs.length && bytes <= this.settings.maxPageBytes) {
      const some = seqs.slice(covered, covered + FIRST_SLICE);
      for (const stored of await this.redactAll(view, await selectSeqs(this.database.reads, view.state.key, some))) {
        read.push(stored);
        bytes += stored.bytes;
      }
      covered += some.length;
    }
    const items = this.limits.fitPage(read, (each) => each.bytes).map((each) => each.event);
    return { items, covered: items.length < read.length ? seqs.indexOf(items.at(-1)!.seq) + 1 : covered };
  }

  private async redactAll(view: View, stored: SizedEvent[]): Promise<SizedEvent[]> {
    const events = await loadPresent(
      this.database.reads,
      stored.map(({ event }) => [view.state.key, event]),
    );
    const shown = await withSummaries(
      this.database.reads,
      events.map((present) => [view, this.overlay(view, redactFor(view, present))]),
    );
    return shown.map((event, i) => {
      const hasGrown = event.edited ?? event.message?.thread ?? event.reacted?.removed;
      return { event, bytes: hasGrown ? encode(Event, event).length : stored[i]!.bytes };
    });
  }
}
