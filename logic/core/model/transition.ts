import { addRange } from "../../../common/earlier-ranges.js";
import type { ConversationMeta } from "../../../proto/gen/tidings/internal/v1/stored.js";
import type { Created, Event, MemberChanged, MembersRemoved, Message } from "../../../proto/gen/tidings/v1/event.js";
import type { MemberState, Role } from "../../database/tables.js";
import { askedUntil } from "./join-requests.js";
import { isOnlyInThread } from "./message.js";
import { NO_META, NON_MEMBER, type ConversationState, type Member } from "./state.js";

/** Called for each member whose row must be written. */
export type MemberListener = (userId: string, member: Member) => void;

function withItem<T>(items: readonly T[], item: T, isPresent: boolean): T[] {
  const others = items.filter((other) => other !== item);
  return isPresent ? [...others, item] : others;
}

/** The changes that one event can make to a conversation's state. */
export class Transition {
  constructor(
    readonly state: ConversationState,
    readonly event: Event,
    private readonly changed: MemberListener,
  ) {}

  updateMeta(changes: Partial<ConversationMeta>): void {
    this.state.meta = { ...this.state.meta, ...changes };
  }

  updateMember(userId: string, changes: Partial<Member>): void {
    const member = { ...this.state.member(userId), ...changes };
    this.state.setMember(userId, member);
    this.changed(userId, member);
  }

  addMessage(message: Message): void {
    const { state } = this;
    const { seq, sentAt } = this.event;
    if (message.threadSeq) {
      state.lastReplySeq = seq;
      state.lastReplyAt = sentAt;
    }
    if (!isOnlyInThread(message)) {
      state.lastMessageSeq = seq;
      state.activeAt = sentAt;
    }
    this.startSlowModeWait();
  }

  startSlowModeWait(): void {
    const { senderId, sentAt } = this.event;
    if (senderId && this.state.settings.slowModeMs) this.updateMember(senderId, { last_sent_at: sentAt });
  }

  /** Earlier rows of the log have been rewritten, so whatever has cached them must read them again. */
  markRevised(): void {
    this.state.revisedSeq = this.event.seq;
  }

  setPinned(seq: number, isPinned: boolean): void {
    const { pinnedSeqs } = this.state.meta;
    if (isPinned || pinnedSeqs.includes(seq)) this.updateMeta({ pinnedSeqs: withItem(pinnedSeqs, seq, isPinned) });
  }

  setBlocking(isBlocking: boolean): void {
    this.updateMeta({ blockerIds: withItem(this.state.meta.blockerIds, this.event.senderId, isBlocking) });
  }

  create({ settings, ownerId, managed, memberIds }: Created): void {
    const { state, event } = this;
    state.meta = { ...NO_META, settings, ownerId, managed };
    state.floorSeq = event.seq - 1;
    state.lastMessageSeq = 0;
    state.activeAt = event.sentAt;
    for (const userId of memberIds)
      state.setMember(userId, { ...NON_MEMBER, earlier_ranges: endedRangesOf(state.member(userId)) });
    this.addMembers(memberIds);
    if (ownerId) this.updateMember(ownerId, { role: "owner" });
  }

  addMembers(userIds: string[], withHistory = false): void {
    const { state, event } = this;
    const { seq, sentAt } = event;
    const from_seq = withHistory || state.settings.openHistory ? state.floorSeq + 1 : seq;
    for (const userId of userIds) {
      this.updateMember(userId, {
        state: "member",
        role: "member",
        from_seq,
        to_seq: 0,
        joined_seq: seq,
        joined_at: sentAt,
        history_unread: withHistory ? 1 : 0,
        changed_seq: seq,
        earlier_ranges: endedRangesOf(state.member(userId)),
      });
    }
    state.memberCount += userIds.length;
    state.membersSeq = seq;
  }

  removeMembers({ userIds, banned, bannedUntil = 0 }: MembersRemoved): void {
    const { state, event } = this;
    for (const userId of userIds) {
      const wasMember = state.member(userId).state === "member";
      const ended = wasMember && { to_seq: event.seq, changed_seq: event.seq };
      const left = wasMember && userId === event.senderId && { left_seq: event.seq };
      this.updateMember(userId, {
        state: banned ? "banned" : "none",
        role: "member",
        banned_until: bannedUntil,
        ...ended,
        ...left,
      });
      if (wasMember) state.memberCount--;
      if (userId === state.meta.ownerId) this.updateMeta({ ownerId: "" });
    }
    state.membersSeq = event.seq;
  }

  changeMember({ userId, role, silencedUntil, state }: MemberChanged): void {
    if (role === "owner") {
      const previous = this.state.meta.ownerId;
      if (previous) this.setRole(previous, "admin");
      this.updateMeta({ ownerId: userId, managed: false });
    }
    if (role !== undefined) this.setRole(userId, role as Role);
    if (silencedUntil !== undefined) this.updateMember(userId, { silenced_until: silencedUntil });
    if (state !== undefined) this.updateMember(userId, { state: state as MemberState });
    if (state === "requested")
      this.updateMember(userId, { asked_until: askedUntil(this.state.member(userId), this.event.sentAt) });
  }

  /** The members' rows are ended in bulk, since there may be very many. */
  close(): void {
    const { state, event } = this;
    this.updateMeta({ closed: true });
    state.membersSeq = event.seq;
    state.memberCount = 0;
    state.members?.forEach((member, userId) => state.setMember(userId, endedAt(member, event.seq)));
  }

  /** Hides every earlier event, and forgets what they added up to. Two users' blocks and friendship stay. */
  deleteHistory(): void {
    const { state, event } = this;
    const { closed, blockerIds, friends } = state.meta;
    state.meta = { ...NO_META, closed, blockerIds, friends };
    state.floorSeq = event.seq - 1;
    state.lastMessageSeq = 0;
    state.activeAt = 0;
    this.markRevised();
  }

  /** A role decides which events a member sees, so push must learn of it as of a membership. */
  private setRole(userId: string, role: Role): void {
    this.updateMember(userId, { role, changed_seq: this.event.seq });
    this.state.membersSeq = this.event.seq;
  }
}

function endedRangesOf({ earlier_ranges, from_seq, joined_seq, to_seq }: Member): string | null {
  if (!to_seq) return earlier_ranges;
  return addRange(earlier_ranges, { fromSeq: from_seq, joinedSeq: joined_seq, toSeq: to_seq });
}

/** A member as the closing of their conversation at `seq` leaves them. */
export function endedAt<Row extends Member>(member: Row, seq: number): Row {
  const ended = member.state === "member" && { to_seq: seq, changed_seq: seq };
  return { ...member, state: "none", role: "member", silenced_until: 0, ...ended };
}
