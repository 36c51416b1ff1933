// Turns the lines about messages and read marks into events and writes.
import { groupBy } from "../../common/collections.js";
import { isId, SYSTEM } from "../../common/ids.js";
import type { Message } from "../../proto/gen/tidings/v1/event.js";
import { recalledForm } from "../core/model/message.js";
import { isLobby, isPrivate } from "../core/model/permissions.js";
import { prefsWrite, readUpTo } from "../features/conversations/member-prefs.js";
import { readAllThreads } from "../features/threads/reply-index.js";
import type { LineOf } from "./history-lines.js";
import { refuse } from "./line-file.js";
import type { OnOmission } from "./omissions.js";
import { ID_PREFIX, UNDATED, type Replay, type Rules } from "./replay.js";

type Links = Pick<Message, "replyToSeq" | "threadSeq">;

function messageIn({ limits, newMessageId }: Rules, line: LineOf<"message">, seq: number, links: Links): Message {
  const { text = "", messageType: type = "text", data, id } = line;
  const clientId = id === undefined ? `import#${seq}` : ID_PREFIX + id;
  if (!isId(clientId)) refuse(`id must leave room for "${ID_PREFIX}" within 128 bytes.`);
  if (!text && !data?.length && !line.recalled && type === "text")
    refuse("text is empty, and the message has nothing else. If it was deleted, set recalled to true.");
  limits.content(text, data);
  const message: Message = {
    messageId: newMessageId(),
    clientId,
    text,
    type,
    data,
    ...links,
    alsoToTimeline: links.threadSeq && line.alsoToTimeline ? true : undefined,
    mentions: line.mentions ? limits.ids("mentions", line.mentions) : [],
    mentionAll: false,
    clientSentAt: 0,
    editedAt: line.editedAt ?? 0,
    recalled: false,
    streaming: false,
    interrupted: false,
    urgent: false,
    reactions: [],
    revisedSeq: 0,
    editedSeq: 0,
  };
  return line.recalled ? recalledForm(message) : message;
}

/** Whether an earlier import has stored this very message. Another message with the same id is refused. */
function isStored(replay: Replay, { id, sentAt }: LineOf<"message">): boolean {
  const seq = id === undefined ? undefined : replay.seqs.get(id);
  if (!seq) return false;
  if (seq <= replay.storedHead && replay.timeOf(seq) === sentAt) return true;
  return refuse(`Another message in ${replay.state.ref.id} has the same id.`);
}

function requireAppendable({ state }: Replay, sentAt: number): void {
  if (state.meta.closed) refuse(`${state.ref.id} is closed in this database.`);
  if (sentAt >= state.changedAt) return;
  const storedUpTo = new Date(state.changedAt).toISOString();
  refuse(`sentAt is before ${storedUpTo}, up to which ${state.ref.id} is stored. An import can only add to its end.`);
}

/** Reactions are imported as events, since that is how erasing a user finds theirs. */
function react(replay: Replay, seq: number, reactions: NonNullable<LineOf<"message">["reactions"]>): void {
  for (const [emoji, entries] of groupBy(reactions, (each) => each.emoji)) {
    // A line may name an emoji more than once, and a user has each reaction only once.
    const userIds = new Set(entries.flatMap((each) => replay.rules.limits.ids("reactions.userIds", each.userIds)));
    for (const userId of userIds) {
      replay.requireParty("reactions.userIds", userId);
      replay.decide(userId, UNDATED, { events: [{ reacted: { seq, emoji, removed: false, remaining: [] } }] });
    }
  }
}

/** Some systems give a root its own id as its thread, and some let a reply name the reply before it. */
function rootOf(replay: Replay, { id, thread }: LineOf<"message">, omit: OnOmission): number | undefined {
  if (!thread || thread === id) return undefined;
  const seq = replay.seqs.get(thread);
  if (isLobby(replay.state.ref)) omit("Replies imported as plain messages, as a lobby has no threads");
  else if (seq === undefined) omit("Replies imported as plain messages, as thread names no earlier message");
  else return replay.roots.get(seq) ?? seq;
  return undefined;
}

export function send(replay: Replay, line: LineOf<"message">, omit: OnOmission): void {
  const { id, senderId, sentAt, replyTo } = line;
  if (senderId !== SYSTEM) replay.requireParty("senderId", senderId);
  if (isStored(replay, line)) return;
  if (replay.isPruned(sentAt)) return omit("Messages passed over, as retention has deleted their time");
  requireAppendable(replay, sentAt);

  const seq = replay.state.head + 1;
  const replyToSeq = replyTo ? replay.seqs.get(replyTo) : 0;
  if (replyToSeq === undefined) omit("Replies imported as plain messages, as replyTo names no earlier message");
  const threadSeq = rootOf(replay, line, omit);
  if (threadSeq) replay.roots.set(seq, threadSeq);
  if (id !== undefined) replay.seqs.set(id, seq);
  const message = messageIn(replay.rules, line, seq, { replyToSeq: replyToSeq ?? 0, threadSeq });
  // In slow mode a message changes its sender's membership, which must then be loaded.
  if (replay.state.settings.slowModeMs) replay.member(senderId);
  replay.decide(senderId, sentAt, { events: [{ message }] });
  if (line.reactions && !message.recalled) react(replay, seq, line.reactions);
}

export function markRead(replay: Replay, { userId, upTo, at }: LineOf<"read">, omit: OnOmission): void {
  const { state } = replay;
  if (isLobby(state.ref)) refuse("A lobby has no read marks.");
  replay.requireParty("userId", userId);
  const member = isPrivate(state.ref) ? undefined : replay.member(userId);
  if (member?.from_seq === 0) return omit("Read marks passed over, as their user is no member");
  const namedSeq = upTo === undefined ? undefined : replay.seqs.get(upTo);
  if (upTo !== undefined && namedSeq === undefined && at === undefined)
    return omit("Read marks passed over, as upTo names no message and there is no time in at");

  const seq = namedSeq ?? replay.seqAt(at ?? Infinity);
  const hasLeft = member && member.state !== "member";
  if (seq === 0 || hasLeft) return;
  const update = readUpTo(seq, at ?? replay.timeOf(seq) ?? 0);
  replay.decide(userId, UNDATED, {
    writes: [prefsWrite({ state, userId, update }), ...readAllThreads(state, userId, seq)],
  });
}
