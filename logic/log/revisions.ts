// A message's content lives in one row. These are the events that rewrite that row, and how.
import { Message, type Event, type Reacted, type Reaction } from "../../proto/gen/tidings/v1/event.js";

export type MessageEvent = Event & { message: Message };

/** The earlier message that an event is about, or 0. */
export const aboutSeqOf = ({ edited, recalled, reacted, pinned }: Event) =>
  (edited ?? recalled ?? reacted ?? pinned)?.seq ?? 0;

/** The `clientId` stays, so that a late retry cannot bring the content back. */
export const blanked = ({ messageId, clientId }: Message) =>
  Message.create({ messageId, clientId, type: "text", recalled: true });

export function withReaction(
  reactions: Reaction[],
  userId: string,
  { emoji, removed }: Omit<Reacted, "seq">,
): Reaction[] {
  const all = reactions.some((each) => each.emoji === emoji) ? reactions : [...reactions, { emoji, userIds: [] }];
  const changed = ({ userIds }: Reaction) =>
    removed ? userIds.filter((other) => other !== userId) : [...userIds, userId];
  return all
    .map((each) => (each.emoji === emoji ? { emoji, userIds: changed(each) } : each))
    .filter((each) => each.userIds.length > 0);
}

/** The message as `event` leaves it, or nothing if the event does not change it. */
export function revised(message: Message, { seq, senderId, edited, recalled, reacted }: Event): Message | undefined {
  if (recalled) return { ...blanked(message), revisedSeq: seq };
  if (reacted) return { ...message, reactions: withReaction(message.reactions, senderId, reacted), revisedSeq: seq };
  if (!edited) return undefined;
  const { text, streaming, editedAt } = edited;
  return { ...message, text, streaming, editedAt, editedSeq: seq, revisedSeq: seq };
}

/** An edit is stored without its text. */
export const storedForm = (event: Event): Event =>
  event.edited ? { ...event, edited: { ...event.edited, text: "" } } : event;

/** Gives a stored edit its message's present text. */
export function withPresentText(edit: Event, { text, streaming, editedAt }: Message): Event {
  return { ...edit, edited: { seq: edit.edited!.seq, text, streaming, editedAt } };
}
