// Every type of event declares itself here. A body that `Event` has and this table lacks does not compile.
import type { Event, Message } from "../../../proto/gen/tidings/v1/event.js";
import { recalledForm, contentOf, emojisOf, withReaction } from "./message.js";
import type { ConversationState } from "./state.js";
import type { Transition } from "./transition.js";

export type EventBody = Omit<Event, "conversationId" | "seq" | "senderId" | "sentAt">;
export type BodyName = keyof EventBody;

/** No member is optional, so that each new type makes every decision. `null` means that it does not apply. */
export interface EventType<Body> {
  /** How it changes the conversation's state. */
  apply(transition: Transition, body: Body): void;
  /** The `seq` of the earlier message that it is about. Whoever may not see that message does not see the event. */
  about: ((body: Body) => number) | null;
  /** Returns that message as it is after the event. */
  revise: ((message: Message, body: Body, event: Event) => Message) | null;
  /** Members who may not see the event get a bare `seq`. */
  visibleTo: "members" | "sender" | ModeratorsOnly<Body>;
  /** For a body whose content is stored only in that message's row, so that a recall removes it too. */
  redaction: Redaction<Body> | null;
  /** What is left of the body when its sender is erased. With `null`, erasure leaves the body as it is. */
  erase: ((body: Body, revisedSeq: number) => Body | undefined) | null;
  /** What it does to the connections in a lobby. `state` is the state after the event. */
  lobbyEffect: ((body: Body, state: ConversationState) => LobbyEffect | undefined) | null;
}

/**
 * Returns the non-members whom a body is about, if `listMembers` shows that only to moderators. Then only they, the
 * moderators and the sender see the event.
 */
type ModeratorsOnly<Body> = (body: Body) => string[] | undefined;

interface Redaction<Body> {
  /** The body as the log stores it. It is the same object if nothing is left out. */
  toStored(body: Body): Body;
  /** A stored body as it is read, given the message as it is now. Nothing, if it has no content any more. */
  toPresent(body: Body, message: Message, senderId: string): Body | undefined;
  /** It shows the message's text, which a former member may not see once it has been edited again. */
  showsText: boolean;
}

/** Connections are removed from the lobby, or must ask again whether they may stay. */
export type LobbyEffect = { evict: "everyone" | string[] } | { recheck: true };

const isOpen = (state: ConversationState) => state.settings.joinPolicy === "open";

export const EVENT_TYPES: { [Name in BodyName]-?: EventType<NonNullable<Event[Name]>> } = {
  message: {
    apply: (transition, message) => transition.addMessage(message),
    about: null,
    revise: null,
    visibleTo: "members",
    redaction: null,
    erase: (message, revisedSeq) => (message.recalled ? message : { ...recalledForm(message), revisedSeq }),
    lobbyEffect: null,
  },
  edited: {
    apply: (transition) => transition.markRevised(),
    about: ({ seq }) => seq,
    revise: (message, edited, { seq }) => ({ ...message, ...contentOf(edited), editedSeq: seq }),
    visibleTo: "members",
    redaction: {
      toStored: (edited) => ({ ...edited, text: "", data: undefined, mentions: [] }),
      toPresent: ({ seq }, message) => ({ seq, ...contentOf(message) }),
      showsText: true,
    },
    erase: null,
    lobbyEffect: null,
  },
  recalled: {
    apply(transition, { seq }) {
      transition.markRevised();
      transition.setPinned(seq, false);
    },
    about: ({ seq }) => seq,
    revise: recalledForm,
    visibleTo: "members",
    redaction: null,
    erase: null,
    lobbyEffect: null,
  },
  reacted: {
    apply(transition, { removed }) {
      transition.markRevised();
      if (!removed) transition.startSlowModeWait();
    },
    about: ({ seq }) => seq,
    revise: (message, reacted, { senderId }) => ({
      ...message,
      reactions: withReaction(message.reactions, senderId, reacted),
    }),
    visibleTo: "members",
    redaction: {
      toStored: (reacted) => (reacted.removed ? { ...reacted, emoji: "", remaining: [] } : reacted),
      toPresent(reacted, message, senderId) {
        const remaining = emojisOf(message, senderId);
        if (reacted.removed) return { ...reacted, emoji: "", remaining };
        return remaining.includes(reacted.emoji) ? reacted : undefined;
      },
      showsText: false,
    },
    erase: () => undefined,
    lobbyEffect: null,
  },
  pinned: {
    apply: (transition, { seq, removed }) => transition.setPinned(seq, !removed),
    about: ({ seq }) => seq,
    revise: null,
    visibleTo: "members",
    redaction: null,
    erase: null,
    lobbyEffect: null,
  },
  created: { ...announcement(), apply: (transition, created) => transition.create(created) },
  updated: {
    ...announcement(),
    apply: (transition, { settings }) => transition.updateMeta({ settings }),
    lobbyEffect: (_updated, state) => (isOpen(state) ? undefined : { recheck: true }),
  },
  closed: {
    ...announcement(),
    apply: (transition) => transition.close(),
    lobbyEffect: () => ({ evict: "everyone" }),
  },
  membersAdded: {
    ...announcement(),
    apply: (transition, { userIds, withHistory }) => transition.addMembers(userIds, withHistory),
  },
  membersRemoved: {
    ...announcement(),
    apply: (transition, removed) => transition.removeMembers(removed),
    visibleTo: ({ userIds, nonMembers }) => (nonMembers ? userIds : undefined),
    lobbyEffect: ({ userIds, banned }, state) => (banned || !isOpen(state) ? { evict: userIds } : undefined),
  },
  memberChanged: {
    ...announcement(),
    apply: (transition, changed) => transition.changeMember(changed),
    visibleTo: ({ userId, state }) => (state === undefined ? undefined : [userId]),
  },
  blocked: {
    ...announcement(),
    apply: (transition, { removed }) => transition.setBlocking(!removed),
    // The other user must not learn that they are blocked.
    visibleTo: "sender",
  },
  befriended: { ...announcement(), apply: (transition, { removed }) => transition.updateMeta({ friends: !removed }) },
  deleted: { ...announcement(), apply: (transition) => transition.deleteHistory() },
  erased: { ...announcement(), apply: (transition) => transition.markRevised() },
};

/** An event that tells all members of a change to the conversation itself, and is about no message. */
function announcement() {
  return { about: null, revise: null, visibleTo: "members", redaction: null, erase: null, lobbyEffect: null } as const;
}
