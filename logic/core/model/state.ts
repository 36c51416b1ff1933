import type { Selectable } from "kysely";
import { decode, encode } from "../../../common/codec/protobuf.js";
import type { ConversationRef } from "../../../common/ids.js";
import { ConversationMeta } from "../../../proto/gen/tidings/internal/v1/stored.js";
import type { Settings } from "../../../proto/gen/tidings/v1/event.js";
import type { ConversationsTable, Membership } from "../../database/tables.js";

/** A user's membership of a conversation. */
export type Member = Readonly<Membership>;

export const NON_MEMBER: Member = {
  state: "none",
  role: "member",
  from_seq: 0,
  to_seq: 0,
  joined_seq: 0,
  joined_at: 0,
  history_unread: 0,
  changed_seq: 0,
  silenced_until: 0,
  banned_until: 0,
  left_seq: 0,
  last_sent_at: 0,
  asked_until: 0,
  earlier_ranges: null,
};

export const DEFAULT_SETTINGS: Readonly<Required<Settings>> = {
  name: "",
  avatar: "",
  data: new Uint8Array(),
  joinPolicy: "invite",
  openHistory: false,
  membersCanInvite: false,
  readOnly: false,
  forbidEdits: false,
  capacity: 0,
  slowModeMs: 0,
  endsAt: 0,
  keepEvents: 0,
};

export const NO_META: Readonly<ConversationMeta> = ConversationMeta.create();

/** What governs all the chats of two users. It is part of their main chat's state. */
export type PairRules = Readonly<Pick<ConversationMeta, "blockerIds" | "friends">>;

export const borrowsPairRules = ({ about, users }: ConversationRef) => about !== "" && users.length === 2;

export type ConversationRow = Selectable<ConversationsTable>;

/** What a conversation's events add up to at its head. It holds only the members that commands have asked for. */
export class ConversationState {
  key = 0;
  /** 0 for an id that has never been used. */
  head = 0;
  floorSeq = 0;
  membersSeq = 0;
  revisedSeq = 0;
  lastMessageSeq = 0;
  lastReplySeq = 0;
  lastReplyAt = 0;
  prunedSeq = 0;
  isIndexed = false;
  memberCount = 0;
  activeAt = 0;
  changedAt = 0;
  dueAt: number | null = null;
  meta = NO_META;
  members: Map<string, Member> | undefined = undefined;
  /** In a chat with `about`: the rules of the main chat, as they were loaded. */
  borrowedRules: PairRules | undefined = undefined;

  constructor(
    readonly ref: ConversationRef,
    row?: ConversationRow,
  ) {
    if (!row) return;
    this.key = row.conversation;
    this.head = row.head;
    this.floorSeq = row.floor_seq;
    this.membersSeq = row.members_seq;
    this.revisedSeq = row.revised_seq;
    this.lastMessageSeq = row.last_message_seq;
    this.lastReplySeq = row.last_reply_seq;
    this.lastReplyAt = row.last_reply_at;
    this.prunedSeq = row.pruned_seq;
    this.isIndexed = row.is_indexed === 1;
    this.memberCount = row.member_count;
    this.activeAt = row.active_at;
    this.changedAt = row.changed_at;
    this.dueAt = row.due_at;
    // Copied, so that the cache does not hold on to the driver's whole packet.
    if (row.details) this.meta = decode(ConversationMeta, Uint8Array.from(row.details));
  }

  get settings(): Readonly<Required<Settings>> {
    return (this.meta.settings as Required<Settings> | undefined) ?? DEFAULT_SETTINGS;
  }

  /** Throws if they belong to another chat, and were not loaded. */
  get pairRules(): PairRules {
    if (!borrowsPairRules(this.ref)) return this.meta;
    if (!this.borrowedRules) throw new Error("a pair's rules were read without being loaded");
    return this.borrowedRules;
  }

  /** The first event that anyone may see. */
  get minSeq(): number {
    return Math.max(this.floorSeq, this.prunedSeq) + 1;
  }

  /** Throws unless the user's membership was loaded. */
  member(userId: string): Member {
    const member = this.members?.get(userId);
    if (!member) throw new Error("a member was read without being loaded");
    return member;
  }

  setMember(userId: string, member: Member): void {
    (this.members ??= new Map()).set(userId, member);
  }

  toRow(): Omit<ConversationRow, "pruned_seq" | "is_indexed"> {
    return {
      conversation: this.key,
      id: this.ref.qualified,
      kind: this.ref.kind,
      head: this.head,
      floor_seq: this.floorSeq,
      members_seq: this.membersSeq,
      revised_seq: this.revisedSeq,
      last_message_seq: this.lastMessageSeq,
      last_reply_seq: this.lastReplySeq,
      last_reply_at: this.lastReplyAt,
      member_count: this.memberCount,
      active_at: this.activeAt,
      changed_at: this.changedAt,
      due_at: this.dueAt,
      details: this.meta === NO_META ? null : encode(ConversationMeta, this.meta),
    };
  }
}
