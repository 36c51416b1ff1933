import { z } from "zod";
import { hashOf } from "../../../common/cluster/rendezvous.js";
import { encode } from "../../../common/codec/protobuf.js";
import { chunks } from "../../../common/collections.js";
import type { Qualified } from "../../../common/ids.js";
import { Conversation } from "../../../proto/gen/tidings/v1/conversations.js";
import { Page } from "../../../proto/gen/tidings/v1/messages.js";
import { Watermarks, type ConversationChange, type SyncResponse } from "../../../proto/gen/tidings/v1/sync.js";
import { fromCursor, toCursor } from "../../api/cursors.js";
import { OPEN_ENDED, OWN_QUERIES, pageCost, PER_ROW, PER_SUMMARY, SHARED } from "../../api/costs.js";
import { query, type Handler } from "../../api/handler.js";
import type { Caller } from "../../auth/caller.js";
import { checkChoice } from "../../core/model/limits.js";
import { itemOf, LISTS } from "../../core/user-lists/user-lists.js";
import type { Db } from "../../database/database.js";
import { usingIndex } from "../../database/hints.js";
import { loadViews, summarize } from "../conversations/summaries.js";
import { loadWatermarks } from "../conversations/watermarks.js";
import { findChanges, type Changes } from "./changes.js";
import type { Deps } from "./deps.js";
import { readInboxChanges } from "./inbox-changes.js";
import { digestLevels } from "./levels.js";
import { cursorOf, readPositions, sumPositions } from "./sync-token.js";

const FIRST_MISSED_EVENTS = 20;
const PAGES_AT_ONCE = 8;
/** In place of a version: the inbox was too far behind to stand for what the user had. */
const BEHIND = -1;

const count = z.int().nonnegative();
const tokenShape = z.object({
  /** A hash of the epoch and the user. */
  owner: count,
  version: count,
  sum: count,
  digest: count,
  time: count,
  recent: z.array(z.tuple([count, count])).max(100),
  /** A token from release 0.1.0 has no levels. */
  levelSum: count.default(0),
  levels: z.string().default(""),
  /** Only a large account's token has the version of its inbox, or `BEHIND`. */
  inbox: z.int().optional(),
});

function readToken(token: string) {
  try {
    return fromCursor(token, tokenShape);
  } catch {
    return undefined;
  }
}

async function listsChangedSince(db: Db, user: Qualified, version: number): Promise<string[]> {
  const newer = db
    .selectFrom(usingIndex("list_items", "by_seq"))
    .select("seq")
    .where("user", "=", user)
    .where("seq", ">", version);
  const found = await db
    .selectNoFrom(LISTS.map((list) => newer.where("list", "=", list).orderBy("seq").limit(1).as(list)))
    .executeTakeFirstOrThrow();
  return LISTS.filter((list) => found[list] !== null);
}

/** Nothing, if the conversations and watermarks alone would overfill a page. Events fill what is left of it. */
async function describeChanges(
  deps: Deps,
  caller: Caller,
  { moved, others }: Changes,
): Promise<{ conversations: ConversationChange[]; watermarks: Watermarks[] } | undefined> {
  const db = deps.database.reads;
  const watermarks = await loadWatermarks(db, await loadViews(db, caller, others));
  const views = await loadViews(db, caller, [...moved.keys()]);
  const changes = (await summarize(db, views, caller)).map((conversation, i) => ({
    conversation,
    items: [] as Page["items"],
    view: views[i]!,
  }));
  let room = deps.settings.maxPageBytes;
  for (const { conversation } of changes) room -= encode(Conversation, conversation).length;
  for (const each of watermarks) room -= encode(Watermarks, each).length;
  if (room < 0) return undefined;

  for (const some of chunks(changes, PAGES_AT_ONCE)) {
    if (room < 0) break;
    await Promise.all(
      some.map(async (change) => {
        const { view } = change;
        const oldSeq = moved.get(view.state.key);
        if (oldSeq === undefined) return;
        const afterSeq = Math.max(oldSeq, change.conversation.joinedSeq - 1);
        const page = await deps.history.page(view, { afterSeq, limit: FIRST_MISSED_EVENTS });
        room -= encode(Page, page).length;
        if (room >= 0) change.items = page.items;
      }),
    );
  }
  return { conversations: changes, watermarks };
}

async function sync(deps: Deps, token: string, caller: Caller): Promise<SyncResponse> {
  const db = deps.database.reads;
  const { user } = caller;
  const owner = hashOf(`${deps.installation.epoch} ${user}`);
  const given = readToken(token);
  const [counter, inbox] = await Promise.all([
    db.selectFrom("users").select("version").where("user", "=", user).executeTakeFirst(),
    deps.inboxes.of(caller),
  ]);
  const version = counter?.version ?? 0;
  // Sums cover other conversations with an inbox than without.
  const isComparable = given?.owner === owner && (inbox ? (given.inbox ?? BEHIND) >= 0 : given.inbox === undefined);
  const earlier = isComparable ? given : undefined;
  const sums = earlier && (await sumPositions(db, user, inbox));
  const inInbox = inbox ? await readInboxChanges(deps, caller, inbox, earlier?.inbox) : { changed: [] };
  // A token that is ahead of the database is from a past that a restore has undone.
  const isAhead = earlier && (inbox ? earlier.inbox! > (inInbox.version ?? Infinity) : earlier.sum > sums!.sum);
  const isUsable = given?.owner === owner && given.version <= version && !isAhead;
  const listsVersion = isUsable ? given.version : 0;
  const lists = version === listsVersion ? [] : await listsChangedSince(db, user, listsVersion);
  const listSeq = version - listsVersion > deps.settings.maxPageItems ? version : undefined;
  const unchanged = {
    reset: token !== "" && !isUsable,
    relist: false,
    lists,
    listSeq,
    conversations: [],
    watermarks: [],
  };
  const before = isUsable ? earlier : undefined;
  const entries = inInbox.changed;
  if (before && before.sum === sums!.sum && before.levelSum === sums!.levelSum && entries?.length === 0)
    return { ...unchanged, token: toCursor({ ...before, version }) };

  const positions = await readPositions(db, user, inbox);
  const levels = digestLevels(positions);
  const next = toCursor({
    owner,
    version,
    ...cursorOf(positions),
    levelSum: positions.reduce((sum, { level }) => sum + level, 0),
    levels: levels.toString("base64url"),
    inbox: inbox && (inInbox.version ?? BEHIND),
  });
  const changes =
    before &&
    entries &&
    (await findChanges(db, { user, before, positions, levels, entries }, deps.settings.maxPageItems));
  const described = changes && (await describeChanges(deps, caller, changes));
  return { ...unchanged, token: next, relist: !described, ...described };
}

function syncCost(_request: unknown, result?: SyncResponse): number {
  if (!result) return OPEN_ENDED;
  const { conversations, watermarks } = result;
  // Each changed conversation has a summary and a query for its events.
  return OWN_QUERIES + (PER_SUMMARY + SHARED) * conversations.length + PER_ROW * watermarks.length;
}

export const syncHandlers = (deps: Deps): Handler[] => [
  query(["chat/sync"], syncCost, ({ token }, caller) => sync(deps, token, caller)),

  query(["chat/pullList"], pageCost(), async ({ list, afterSeq, limit }, caller) => {
    const size = deps.limits.pageSize(limit);
    const rows = await deps.database.reads
      .selectFrom("list_items")
      .select(["seq", "payload"])
      .where("user", "=", caller.user)
      .where("list", "=", checkChoice("list", list, LISTS))
      .where("seq", ">", afterSeq)
      .orderBy("seq")
      .limit(size + 1)
      .execute();
    const shown = deps.limits.fitPage(rows.slice(0, size), ({ payload }) => payload.length);
    return {
      items: shown.map(itemOf),
      maxSeq: shown.at(-1)?.seq ?? afterSeq,
      isCompleted: shown.length === rows.length,
    };
  }),
];
