// The schema as queries see it. docs/contributing/storage.md explains it, and migrations/ makes it.
import type { Generated } from "kysely";
import type { Kind, Qualified } from "../../common/ids.js";

export type Role = "owner" | "admin" | "member";
export type MemberState = "none" | "member" | "invited" | "requested" | "banned";
export type ListName = "friends" | "friendRequests" | "blocks" | "groups" | "invitations" | "conversations";
export type Flag = 0 | 1;

export interface ConversationsTable {
  /** The compact key by which other tables name it. */
  conversation: number;
  id: Qualified;
  kind: Kind;
  head: number;
  /** Events up to this one belong to an earlier use of the id. */
  floor_seq: number;
  /** The last change of membership. */
  members_seq: number;
  /** The last event that rewrote an earlier row. */
  revised_seq: number;
  /** The last message of the timeline. */
  last_message_seq: number;
  /** The last reply in any thread. While it is 0, no read looks for threads. */
  last_reply_seq: Generated<number>;
  last_reply_at: Generated<number>;
  member_count: number;
  active_at: number;
  changed_at: number;
  /** When it next needs a job: a room's end, or cleaning up after it closed. */
  due_at: number | null;
  details: Uint8Array | null;
  /** Retention has deleted the events up to this one. It moves without an event, so the writer does not cache it. */
  pruned_seq: Generated<number>;
  /** It is a private chat that has an entry in an inbox. It is set without an event, so each commit checks it. */
  is_indexed: Generated<Flag>;
}

/** The columns of a member that only events change. */
export interface Membership {
  state: MemberState;
  role: Role;
  /** They may see events from `from_seq` (0: none) to `to_seq` (0: with no end). */
  from_seq: number;
  to_seq: number;
  joined_seq: number;
  joined_at: number;
  /** What was said before they joined counts as unread. */
  history_unread: Flag;
  /** The last event that changed what they may see. */
  changed_seq: number;
  silenced_until: number;
  /** When their ban ends, or 0 if it lasts until it is lifted. */
  banned_until: number;
  /** The last event by which they left of their own accord. */
  left_seq: number;
  /** Kept only in slow mode. */
  last_sent_at: number;
  /** Their requests to join, as the time at which none of them counts any more. */
  asked_until: number;
  /** Their last few ended memberships, for deliveries that are late. */
  earlier_ranges: string | null;
}

/** The columns of a member that only they change, with no event. */
export interface MemberPrefs {
  read_seq: number;
  read_at: number;
  delivered_seq: number;
  pinned: Flag;
  muted: Flag;
  hidden_below_seq: number;
  cleared_seq: number;
}

interface MemberIndexing {
  /** The generation in which the member's inbox entry was made. Whatever outdates the entry sets it to 0. */
  indexed_in: number;
}

type WithDefaults<Columns> = { [Name in keyof Columns]: Generated<Columns[Name]> };

/** The core's tables. Each feature adds its own to this interface, in its `tables.ts`. */
export interface Tables {
  installation: { name: string; value: string };
  counters: { name: string; value: number };
  workers: { worker: number; holder: string; ends_at: number };
  conversations: ConversationsTable;
  /** By the id of two users' main chat. The version rises with each block, unblock and change of friendship. */
  pairs: { id: Qualified; version: number };
  members: { conversation: number; user: Qualified } & WithDefaults<Membership & MemberPrefs & MemberIndexing>;
  events: {
    conversation: number;
    seq: number;
    /** Not qualified: the conversation already belongs to one app. */
    sender: string;
    client_id: string | null;
    /** Past 2^53, so it is only ever compared, never selected. */
    message_id: string | null;
    /** It counts as unread: it is a message of the timeline that has not been recalled. */
    counts: Flag;
    sent_at: number;
    /** How `payload` is written. 1 is an encoded `tidings.v1.Event`. */
    format: Generated<number>;
    payload: Uint8Array;
  };
  outbox: { id: Generated<number>; due_at: number; payload: Uint8Array };
  users: {
    user: Qualified;
    version: Generated<number>;
    profile: Uint8Array | null;
    /** Apart from the profile, which a node of 0.1.0 would rewrite without it. */
    backend_data: Uint8Array | null;
    /** Counts the changes to the profile. */
    profile_version: Generated<number>;
  };
  list_items: { user: Qualified; list: ListName; id: string; seq: number; removed: Flag; payload: Uint8Array };
}
