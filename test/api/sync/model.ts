import type { Shown } from "../../support/device.js";

/** The simple model: a conversation is its messages, and for each member the points after which they count. */
export interface Place {
  id: string;
  head: number;
  messages: (Shown & { mentions: string[]; editedSeq?: number })[];
  /** It stays listed when retention has taken every message. */
  hasHadMessage: boolean;
  isClosed: boolean;
  joined: Map<string, number>;
  read: Map<string, number>;
  cleared: Map<string, number>;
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
});

export function expectedOf({ messages, joined, read, cleared }: Place, userId: string, blocks: Set<string>) {
  const visible = messages.filter(({ seq }) => seq > Math.max(joined.get(userId)!, cleared.get(userId) ?? 0));
  const unread = visible.filter(
    (each) => each.seq > (read.get(userId) ?? 0) && each.senderId !== userId && !each.recalled,
  );
  return {
    messages: visible.map(({ seq, senderId, text, recalled }) => ({ seq, senderId, text, recalled })),
    unread: unread.length,
    mentioned: unread.some(
      ({ senderId, mentions }) => mentions.includes(userId) && !blocks.has(`${userId} ${senderId}`),
    ),
  };
}
