// Two numbers that `sync` compares, for one of a user's rows of `members` joined to its conversation.
import { sql } from "kysely";
import type { Qualified } from "../../../common/ids.js";
import { hasNoBlockWith } from "../users/ties.js";
import { REMOVED_AT } from "./removals.js";

/** Keeps a sum of many times far below 2^53. */
const TIME_MODULUS = sql.lit(1_000_000_007);

/** `sync` covers neither lobbies nor those who were only invited, or asked to join. */
export const IS_SYNCED = sql<boolean>`(from_seq > 0 and kind <> 'lobby')`;

/** How far the user can see. It only grows. */
export const POSITION = sql<number>`case when to_seq > 0 then to_seq else head end`;

/** What is deleted outside a member's range must not show in their token. */
const withinRange = (column: string) => {
  const seq = sql.ref(column);
  return sql`case when ${seq} < members.from_seq then 0
    when members.to_seq > 0 and ${seq} > members.to_seq then members.to_seq else ${seq} end`;
};

/** A main chat without `details` never had a block. The id of a chat with `about` has a third colon. */
const WAS_NEVER_BLOCKED = sql`(details is null and conversations.id not like '%:%:%:%')`;

/** The sum of the peer's read and delivered marks, or 0 under a block, as `hasReceipts` has it. */
function peerMarks(user: Qualified) {
  return sql`case when kind <> 'private' then 0 else coalesce((
    select peer.read_seq + peer.delivered_seq from members as peer
    where peer.conversation = members.conversation and peer.user <> members.user
      and (${WAS_NEVER_BLOCKED} or ${hasNoBlockWith(user, "peer.user")})), 0) end`;
}

/** A conversation's level changes when any of its watermarks does. */
export const levelFor = (user: Qualified) =>
  sql<number>`${withinRange("pruned_seq")} + ${withinRange("floor_seq")} + members.cleared_seq
    + (${REMOVED_AT}) % ${TIME_MODULUS} + ${peerMarks(user)}`;
