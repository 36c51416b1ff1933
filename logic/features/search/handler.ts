import { Refusal, tooLarge } from "../../../common/errors.js";
import { checkId } from "../../../common/ids.js";
import type { SearchPage, SearchRequest } from "../../../proto/gen/tidings/v1/search.js";
import { openEndedCost } from "../../api/costs.js";
import { query, type Handler } from "../../api/handler.js";
import { Caller } from "../../auth/caller.js";
import { checkLength } from "../../core/model/limits.js";
import { BLOCK_EVENTS } from "./blocks.js";
import { Candidates } from "./candidates.js";
import { openCursor, sealCursor } from "./cursor.js";
import type { Deps } from "./deps.js";
import { findHits } from "./hits.js";
import type { Indexer } from "./indexer.js";
import { bySeq, byTime, LAST_KEY, TOP } from "./places.js";
import { needlesOf, type Query } from "./query.js";
import { loadOneSource, loadUserSources, type Source, type Sources } from "./sources.js";
import { Work } from "./work.js";

const MAX_QUERY_LENGTH = 256;
const DEFAULT_LIMIT = 20;
const MAX_LIMIT = 100;

function queryOf({ query: text, senderId, type, limit }: SearchRequest): Query {
  if (!text.trim()) throw new Refusal("INVALID_FIELD", "query must not be empty.");
  checkLength("query", text, MAX_QUERY_LENGTH);
  if (senderId) checkId("senderId", senderId);
  if (type) checkId("type", type);
  if (limit > MAX_LIMIT) throw tooLarge("limit", MAX_LIMIT, "items");
  return { needles: needlesOf(text), senderId, type };
}

/** Whose rights the search has. */
function readerOf({ userId }: SearchRequest, caller: Caller): Caller {
  if (!userId || userId === caller.userId) return caller;
  if (!caller.isSystem) throw new Refusal("FORBIDDEN", "Only the backend may search what another user sees.");
  return Caller.user(caller.app, checkId("userId", userId));
}

async function loadSources(deps: Deps, request: SearchRequest, reader: Caller, maxKey: number): Promise<Sources> {
  const db = deps.database.reads;
  if (request.conversationId) return loadOneSource(db, await deps.reader.open(reader.conversationIn(request), reader));
  const userId = reader.userId || request.senderId;
  if (!userId) throw new Refusal("INVALID_FIELD", "Give conversationId, userId or senderId.");
  return loadUserSources(db, reader, userId, maxKey);
}

const isBehind = ({ visible, indexedSeq, revisedSeq, followedSeq }: Source) =>
  visible.toSeq >= indexedSeq + BLOCK_EVENTS || (indexedSeq > 0 && revisedSeq > followedSeq);

async function search(deps: Deps, indexer: Indexer, request: SearchRequest, caller: Caller): Promise<SearchPage> {
  const { secret } = deps.installation;
  const query = queryOf(request);
  const reader = readerOf(request, caller);
  const cursor = request.cursor ? openCursor(secret, request.cursor) : { maxKey: LAST_KEY, place: TOP };
  const { sources, nextMaxKey } = await loadSources(deps, request, reader, cursor.maxKey);
  const work = new Work(caller);
  work.addRows(sources.length);
  if (query.needles.length === 0) return { items: [], matches: [], nextCursor: "" };
  for (const source of sources) {
    // An index that nothing keeps up would miss edits.
    if (!deps.settings.searchIndex) source.indexedSeq = 0;
    else if (isBehind(source)) indexer.request(source.visible.conversation);
  }

  const order = request.conversationId ? bySeq : byTime;
  const bounds = { order, start: cursor.place, after: request.after, before: request.before || LAST_KEY };
  const candidates = new Candidates(deps.database.reads, query, bounds, work);
  await candidates.addSources(sources);
  const refs = new Map(sources.map(({ visible, ref }) => [visible.conversation, ref]));
  const limit = request.limit || DEFAULT_LIMIT;
  const { next, ...page } = await findHits(deps, { query, reader, refs, candidates, bounds, work, limit });

  // The first page fixes the highest key, so that new conversations do not shift the parts of a large account.
  if (next)
    return { ...page, nextCursor: sealCursor(secret, { maxKey: sources[0]!.visible.conversation, place: next }) };
  return { ...page, nextCursor: nextMaxKey ? sealCursor(secret, { maxKey: nextMaxKey, place: TOP }) : "" };
}

export const searchHandler = (deps: Deps, indexer: Indexer): Handler =>
  query(["chat/search", "admin/search"], openEndedCost, (request, caller) => search(deps, indexer, request, caller));
