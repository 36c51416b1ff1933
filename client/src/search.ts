import type { SearchMatch } from "../../proto/gen/tidings/v1/search.js";
import type { CallOptions } from "./base/task-scope.js";
import type { Params } from "./connection/methods.js";
import type { Core } from "./core.js";
import { toMessage, type Message } from "./model/message.js";

/** A query, with what narrows it. */
export type Search = Omit<Params<"search">, "userId"> & { query: string };

/** A message as it was when it was found, and the parts of it that matched. */
export interface SearchHit extends Message {
  readonly match: SearchMatch;
}

export interface SearchResults {
  /** Newest first. It is empty only if nothing is left to find. */
  readonly items: readonly SearchHit[];
  /** The `cursor` of the next page, or empty on the last. */
  readonly nextCursor: string;
}

/** The server answers with an empty page when one call has done enough work, and this asks on. */
export async function search(core: Core, request: Search, options?: CallOptions): Promise<SearchResults> {
  let { cursor } = request;
  while (true) {
    const { items, matches, nextCursor } = await core.connection.call("search", { ...request, cursor }, options);
    if (items.length > 0 || !nextCursor)
      return { items: items.map((event, i) => ({ ...toMessage(event, core.userId), match: matches[i]! })), nextCursor };
    cursor = nextCursor;
  }
}
