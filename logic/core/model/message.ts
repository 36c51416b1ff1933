// A message's content lives in one row, which edits, reactions and recalls rewrite.
import {
  Message,
  type Attachment,
  type Edited,
  type Event,
  type Reacted,
  type Reaction,
} from "../../../proto/gen/tidings/v1/event.js";

export type MessageEvent = Event & { message: Message };

/**
 * What is left of a recalled message. The `clientId` stays, so that a late retry cannot bring the content back. A reply
 * keeps its place in its thread.
 */
export const recalledForm = ({ messageId, clientId, threadSeq, alsoToTimeline }: Message) =>
  Message.create({ messageId, clientId, threadSeq, alsoToTimeline, type: "text", recalled: true });

/** Such a reply is not in the timeline, so it is neither the conversation's last message nor among its unread ones. */
export const isOnlyInThread = ({ threadSeq, alsoToTimeline }: Message) => threadSeq !== undefined && !alsoToTimeline;

export function withReaction(
  reactions: Reaction[],
  userId: string,
  { emoji, removed }: Pick<Reacted, "emoji" | "removed">,
): Reaction[] {
  const all = reactions.some((each) => each.emoji === emoji) ? reactions : [...reactions, { emoji, userIds: [] }];
  const changed = ({ userIds }: Reaction) =>
    removed ? userIds.filter((other) => other !== userId) : [...userIds, userId];
  return all
    .map((each) => (each.emoji === emoji ? { emoji, userIds: changed(each) } : each))
    .filter((each) => each.userIds.length > 0);
}

/** The reactions that one user has on a message. */
export const emojisOf = ({ reactions }: Message, userId: string) =>
  reactions.filter(({ userIds }) => userIds.includes(userId)).map(({ emoji }) => emoji);

/** The part of a message that an edit replaces. */
export type Content = Omit<Edited, "seq">;

export function contentOf({ text, data, mentions, mentionAll, streaming, interrupted, editedAt }: Content): Content {
  return { text, data, mentions, mentionAll, streaming, interrupted, editedAt };
}

export const countReactions = ({ reactions }: Message) =>
  reactions.reduce((sum, { userIds }) => sum + userIds.length, 0);

/** A stream that grows loses nothing. */
export const losesText = (before: Message, after: Message) =>
  after.text !== before.text && !after.text.startsWith(before.text);

/** Whether something that a person wrote is in `before` and not in `after`. */
export const losesContent = (before: Message, after: Message) =>
  losesText(before, after) ||
  after.data !== before.data ||
  after.mentions !== before.mentions ||
  countReactions(after) < countReactions(before);

/** Whether a message needs text. One of a custom type does not, since the type alone may carry its meaning. */
export const isOnlyText = (type: string, data: Uint8Array | undefined, attachment: Attachment | string | undefined) =>
  (type === "text" || type === "notice") && !data?.length && !attachment;
