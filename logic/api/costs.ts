// What calls cost. A unit is about the work of one send. docs/guide/limits.md lists these for users.

/**
 * A method's cost, besides the bytes of its request and result. A function is asked before the call for an estimate,
 * by which calls take turns, and again with the result for what the caller is charged.
 */
export type Cost<Request, Result> = number | ((request: Request, result?: Result) => number);

/** It shares its queries and its commit with the calls around it. */
export const SHARED = 1;
/** It has a few queries, or a commit, of its own. */
export const OWN_QUERIES = 4;
/** It reads as much as a page can hold. */
export const WHOLE_PAGE = 50;

/** Each user who is added, removed or invited gets a row, a list entry and a delivery. */
const PER_MEMBER_WRITTEN = 0.5;
/** One row among many of a query or a statement. */
export const PER_ROW = 0.05;
/** Describing a conversation takes several rows, and a count of its unread messages. */
export const PER_SUMMARY = 0.25;
/** The cost that one user may have running. */
export const USER_WINDOWS = { read: 16, write: 64 };
/** The estimate of a call that is usually short, and may be long. */
export const OPEN_ENDED = USER_WINDOWS.read / 2;
/** A user's call that changes more members does so in steps. */
export const MEMBERS_PER_STEP = 100;

/** A call with steps fills its user's window, so that their next call cannot come between the steps. */
export function membersCost({ length }: readonly string[]): number {
  const cost = OWN_QUERIES + PER_MEMBER_WRITTEN * length;
  return length > MEMBERS_PER_STEP ? Math.max(cost, USER_WINDOWS.write) : cost;
}

/** For a read that reports its work in `extraCost`. */
export const openEndedCost = (_request: unknown, result?: unknown) => (result ? OWN_QUERIES : OPEN_ENDED);

export const mentionsCost = ({ mentions }: { mentions: string[] }) => SHARED + PER_ROW * mentions.length;

/**
 * For a change to a message or a conversation. What it rewrites and whom it reaches is known only afterwards, and is
 * charged as `extraCost`.
 */
export const changeCost = (_request: unknown, result?: unknown) => (result ? SHARED : OPEN_ENDED);

export const lookupCost = ({ userIds }: { userIds: string[] }) => SHARED + PER_ROW * userIds.length;

/**
 * A page is charged for the items that it has. Its estimate is capped, because clients that catch up ask for the
 * largest page and mostly get a short one. If those counted as heavy, a node would serve them one at a time.
 */
export const pageCost =
  (perItem = PER_ROW, defaultSize = 100) =>
  ({ limit }: { limit: number }, page?: { items: unknown[] }) => {
    if (page) return SHARED + perItem * page.items.length;
    return Math.min(OPEN_ENDED, OWN_QUERIES + perItem * (limit || defaultSize));
  };
