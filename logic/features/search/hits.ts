// Fills a page. The index only proposes: each candidate is read as `pull` would give it, and checked against the query.
import { encode } from "../../../common/codec/protobuf.js";
import { Refusal, type Reason } from "../../../common/errors.js";
import type { ConversationRef } from "../../../common/ids.js";
import { Event } from "../../../proto/gen/tidings/v1/event.js";
import type { SearchPage } from "../../../proto/gen/tidings/v1/search.js";
import type { Caller } from "../../auth/caller.js";
import type { View } from "../../core/reader/conversation-reader.js";
import type { Bounds, Candidates } from "./candidates.js";
import type { Deps } from "./deps.js";
import type { Place } from "./places.js";
import { matches, matchOf, type Query } from "./query.js";
import { Slices } from "./slices.js";
import type { Work } from "./work.js";

/** Each is a query of its own, and may be a large message. */
const CHECKS_AT_ONCE = 8;
/** A hit is folded again to find its ranges, and that takes three times as long. */
const FOLDS_PER_CHECK = 4;
/** Such a conversation has no hits. Any other refusal, such as an outage, fails the search. */
const UNREADABLE = new Set<Reason>(["NOT_FOUND", "NOT_MEMBER", "BANNED"]);

export interface Search {
  query: Query;
  reader: Caller;
  refs: Map<number, ConversationRef>;
  candidates: Candidates;
  bounds: Bounds;
  work: Work;
  limit: number;
}

function readerFor({ reader: conversations, history }: Deps, { reader, refs }: Search) {
  const views = new Map<number, Promise<View | undefined>>();
  const open = (conversation: number) =>
    conversations.open(refs.get(conversation)!, reader).catch((error: unknown) => {
      if (error instanceof Refusal && UNREADABLE.has(error.reason)) return undefined;
      throw error;
    });
  return async ({ conversation, toSeq }: Place): Promise<Event | undefined> => {
    if (!views.has(conversation)) views.set(conversation, open(conversation));
    const view = await views.get(conversation);
    return view && history.event(view, toSeq);
  };
}

/** `next` is where the next page begins, unless nothing is left. It looks for one hit more, so that the last page says so. */
export async function findHits(deps: Deps, search: Search): Promise<Omit<SearchPage, "nextCursor"> & { next?: Place }> {
  const { query, candidates, bounds, work, limit } = search;
  const read = readerFor(deps, search);
  const slices = new Slices();
  const page: Omit<SearchPage, "nextCursor"> = { items: [], matches: [] };
  let pageBytes = 0;
  while (candidates.top) {
    // It goes on until it is past its start, so that every page makes progress.
    if (work.isSpent && bounds.order(candidates.top, bounds.start) < 0) return { ...page, next: candidates.top };
    await work.takeTurns();
    const places = candidates.take(Math.min(CHECKS_AT_ONCE, limit + 1 - page.items.length));
    if (places.length === 0) await candidates.narrow();

    for (const [i, event] of (await Promise.all(places.map(read))).entries()) {
      const bytes = event ? encode(Event, event).length : 0;
      work.addCheck(bytes);
      await slices.add(FOLDS_PER_CHECK * bytes);
      if (!event || !matches(query, event)) continue;
      pageBytes += bytes;
      const isFull = page.items.length === limit || (page.items.length > 0 && pageBytes > deps.settings.maxPageBytes);
      if (isFull) return { ...page, next: places[i] };
      page.items.push(event);
      page.matches.push(matchOf(query, event.message!));
    }
  }
  return page;
}
