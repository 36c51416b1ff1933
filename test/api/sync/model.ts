import { isOnlyInThread, type Shown } from "../../support/device.js";

export type Message = Omit<Shown, "thread"> & { mentions: string[]; editedSeq?: number };

/** The simple model: a conversation is its messages, and for each member the points after which they count. */
export interface Place {
  id: string;
  head: number;
  messages: Message[];
  /** It stays listed when retention has taken every message. */
  hasHadMessage: boolean;
  isClosed: boolean;
  joined: Map<string, number>;
  read: Map<string, number>;
  cleared: Map<string, number>;
  /** Each follower's read mark, by their id, a space and the root's `seq`. */
  follows: Map<string, number>;
}

export const newPlace = (id: string): Place => ({
  id,
  head: 0,
  messages: [],
  hasHadMessage: false,
  isClosed: false,
  joined: new Map(),
  read: new Map(),
  cleared: new Map(),
  follows: new Map(),
});

const visibleTo = ({ messages, joined, cleared }: Place, userId: string) =>
  messages.filter(({ seq }) => seq > Math.max(joined.get(userId) ?? Infinity, cleared.get(userId) ?? 0));

const repliesTo = ({ messages }: Place, rootSeq: number) => messages.filter(({ threadSeq }) => threadSeq === rootSeq);

const unreadAmong = (messages: Message[], userId: string, readSeq: number) =>
  messages.filter(({ seq, senderId, recalled }) => seq > readSeq && senderId !== userId && !recalled);

/** The part of a root's summary that the model knows. */
export function summaryOf(place: Place, rootSeq: number) {
  const replies = repliesTo(place, rootSeq);
  if (replies.length === 0) return undefined;
  return { replyCount: replies.filter(({ recalled }) => !recalled).length, lastReplySeq: replies.at(-1)!.seq };
}

/** A message from the server, with only what the model knows. */
export const modelledPart = ({ thread, ...rest }: Shown) => ({
  ...rest,
  thread: thread && { replyCount: thread.replyCount, lastReplySeq: thread.lastReplySeq },
});

export function follow(place: Place, userId: string, rootSeq: number, readSeq: number): void {
  const key = `${userId} ${rootSeq}`;
  const canSee = visibleTo(place, userId).some(({ seq }) => seq === rootSeq);
  if (canSee && !place.follows.has(key)) place.follows.set(key, readSeq);
}

export function addMessage(place: Place, message: Message, blocks: Set<string>): void {
  const root = place.messages.find(({ seq }) => seq === message.threadSeq);
  const isFirstReply = root && repliesTo(place, root.seq).length === 0;
  place.messages.push(message);
  place.head = message.seq;
  place.hasHadMessage = true;
  if (!root) return;
  for (const { seq, senderId, mentions, recalled } of isFirstReply ? [root, message] : [message]) {
    follow(place, senderId, root.seq, seq);
    for (const userId of recalled ? [] : mentions)
      if (!blocks.has(`${userId} ${senderId}`) && !blocks.has(`${senderId} ${userId}`))
        follow(place, userId, root.seq, seq - 1);
  }
}

export function expectedOf(place: Place, userId: string, blocks: Set<string>) {
  const visible = visibleTo(place, userId);
  const counted = visible.filter((each) => !isOnlyInThread(each));
  const unread = unreadAmong(counted, userId, place.read.get(userId) ?? 0);
  const isRootless = ({ threadSeq }: Message) => !visible.some(({ seq }) => seq === threadSeq);
  return {
    messages: visible.map(({ mentions: _mentions, editedSeq: _editedSeq, ...shown }) => ({
      ...shown,
      thread: summaryOf(place, shown.seq),
    })),
    timeline: visible.filter((each) => !isOnlyInThread(each) || isRootless(each)).map(({ seq }) => seq),
    unread: unread.length,
    mentioned: unread.some(
      ({ senderId, mentions }) => mentions.includes(userId) && !blocks.has(`${userId} ${senderId}`),
    ),
    followed: visible.flatMap(({ seq }) => {
      const readSeq = place.follows.get(`${userId} ${seq}`);
      const replies = repliesTo(place, seq);
      if (readSeq === undefined) return [];
      const unread = unreadAmong(replies, userId, readSeq).length;
      return [{ threadSeq: seq, unread, replies: replies.map((reply) => reply.seq) }];
    }),
  };
}
