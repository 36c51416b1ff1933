// Who begins to follow a thread through what is written in it.
import { qualify } from "../../../common/ids.js";
import type { Message } from "../../../proto/gen/tidings/v1/event.js";
import { EventsBySeq } from "../../core/store/events.js";
import type { ContentChange } from "../../core/writer/content-change.js";
import type { Db } from "../../database/database.js";
import { readTies } from "../users/ties.js";
import { follow, type FollowChange } from "./follows.js";

/** Each takes a few rows in the reply's commit. The others that a message mentions are only notified of it. */
export const MAX_MENTIONED_FOLLOWERS = 100;

/** A message, a root or a reply, whose sender and mentions may become followers. */
interface Writing {
  change: ContentChange;
  seq: number;
  senderId: string;
  /** False for an edit, which can only add mentions. */
  isNew: boolean;
  mentions: string[];
}

function newMentions(after: Message, before?: Message): string[] {
  const known = new Set(before?.mentions);
  return after.mentions.filter((userId) => !known.has(userId)).slice(0, MAX_MENTIONED_FOLLOWERS);
}

async function writingsOf(db: Db, changes: ContentChange[], firstReplies: Set<ContentChange>): Promise<Writing[]> {
  const roots = await EventsBySeq.load(
    db,
    [...firstReplies].map(({ state, after }) => [state.key, after.threadSeq!]),
  );
  const writings: Writing[] = [];
  for (const change of changes) {
    const { kind, state, seq, senderId, before, after } = change;
    const root = firstReplies.has(change) ? roots.get(state.key, after.threadSeq!) : undefined;
    if (root?.message)
      writings.push({
        change,
        seq: root.seq,
        senderId: root.senderId,
        isNew: true,
        mentions: newMentions(root.message),
      });
    writings.push({ change, seq, senderId, isNew: kind === "added", mentions: newMentions(after, before) });
  }
  return writings;
}

/** The first reply also brings in the root's sender and its mentions. A mention across a block brings in nobody. */
export async function findNewFollowers(
  db: Db,
  changes: ContentChange[],
  firstReplies: Set<ContentChange>,
): Promise<FollowChange[]> {
  const writings = await writingsOf(db, changes, firstReplies);
  const ties = await readTies(
    db,
    writings.map(({ change, senderId, mentions }) => ({
      user: qualify(change.state.ref.app, senderId),
      otherIds: mentions,
    })),
  );
  return writings.flatMap(({ change, seq, senderId, isNew, mentions }, i) => {
    const { state, after, cause } = change;
    const thread = { state, rootSeq: after.threadSeq! };
    const writers = isNew && senderId ? [senderId] : [];
    const mentioned = mentions.filter((userId) => ties[i]!.get(userId) !== "blocked");
    return [
      ...writers.map((userId) => ({ ...thread, userId, update: follow("wrote", cause.sentAt, seq) })),
      ...mentioned.map((userId) => ({ ...thread, userId, update: follow("mentioned", cause.sentAt, seq - 1) })),
    ];
  });
}
