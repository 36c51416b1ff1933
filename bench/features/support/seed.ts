// Fills MySQL with conversations far faster than sends could: the server builds the events' rows itself.
import { chunks } from "../../../common/collections.js";
import { privateId, qualify } from "../../../common/ids.js";
import { DEFAULT_SETTINGS } from "../../../logic/core/model/state.js";
import { ConversationMeta } from "../../../proto/gen/tidings/internal/v1/stored.js";
import { Event } from "../../../proto/gen/tidings/v1/event.js";
import { TEXT_BYTES } from "../../stamp.js";
import type { Installation } from "./installation.js";

/** Far above the keys that logic allocates. */
const FIRST_KEY = 1_000_000_000;
const EVENTS_PER_STATEMENT = 100_000;
const ROWS_PER_STATEMENT = 2000;
/** The newest conversation was last written to this long ago, and the others one more such gap apart. */
const GAP_MS = 120_000;
/** The unread counts, repeated down each user's list. */
const UNREAD = [3, 0, 25, 1, 0, 0, 100, 8, 0, 350];
export const SEEDED_TEXT = "x".repeat(TEXT_BYTES);

export interface Seeded {
  key: number;
  conversationId: string;
  userId: string;
  peerId: string;
  head: number;
  /** Before the cap of 999. */
  unread: number;
  activeAt: number;
}

let keysGiven = 0;

/** A user's conversations, newest first. Every fifth is a group, and the first is `deepHead` long and far from read. */
export function planFor(userId: string, count: number, head: number, deepHead: number): Seeded[] {
  return Array.from({ length: count }, (_, i) => {
    const peerId = `peer-${i}`;
    return {
      key: FIRST_KEY + keysGiven++,
      conversationId: i % 5 === 0 ? `group:${userId}-${i}` : privateId(userId, peerId),
      userId,
      peerId,
      head: i === 0 ? deepHead : head,
      unread: i === 0 ? deepHead / 2 : Math.min(head, UNREAD[i % UNREAD.length]!),
      activeAt: Date.now() - (i + 1) * GAP_MS,
    };
  });
}

/** A protobuf number may be padded, so SQL can write it at a fixed width. */
const varint = (value: string, bytes: number) =>
  `CHAR(${Array.from({ length: bytes }, (_, i) => `(${value}) >> ${7 * i} & 127 | ${i < bytes - 1 ? 128 : 0}`).join()})`;

const SENDER = "IF(n <= read_seq AND n % 2 = 1, user_id, peer_id)";
const SENT_AT = "active_at - (head - n) * 1000";
const MESSAGE = { messageId: "123456789012345678", clientId: "0000000", type: "text", text: SEEDED_TEXT };
const MESSAGE_BYTES = Buffer.from(Event.encode(Event.fromPartial({ message: MESSAGE })).finish());
// Field by field: conversationId, seq, senderId, sentAt, and the message.
const payloadOf = (sender: string) => `CONCAT(CHAR(10, LENGTH(id)), id, CHAR(16), ${varint("n", 3)},
  CHAR(26, LENGTH(${sender})), ${sender}, CHAR(32), ${varint(SENT_AT, 6)}, ?)`;
const insertEventsFrom = (sender: string, source: string) =>
  `INSERT INTO events (conversation, seq, sender, client_id, message_id, counts, sent_at, payload)
  SELECT STRAIGHT_JOIN conversation, n, ${sender}, LPAD(n, 7, '0'), conversation * 1000000 + n, 1, ${SENT_AT},
    ${payloadOf(sender)} FROM ${source}`;
const INSERT_EVENTS = insertEventsFrom(
  SENDER,
  "seed_plan JOIN seed_numbers WHERE conversation BETWEEN ? AND ? AND n <= ?",
);

export async function insert(tidings: Installation, table: string, rows: object[]): Promise<void> {
  for (const some of chunks(rows, ROWS_PER_STATEMENT))
    await tidings.sql(`INSERT INTO ${table} (${Object.keys(some[0]!).join()}) VALUES ?`, [
      some.map((row) => Object.values(row) as unknown[]),
    ]);
}

async function insertEvents(tidings: Installation, plan: Seeded[]): Promise<void> {
  const id = "VARBINARY(128)";
  await tidings.sql("CREATE TABLE seed_numbers (n INT PRIMARY KEY)");
  await tidings.sql(
    `CREATE TABLE seed_plan (conversation BIGINT PRIMARY KEY, id ${id}, user_id ${id}, peer_id ${id}, head INT, read_seq INT, active_at BIGINT)`,
  );
  await insert(
    tidings,
    "seed_numbers",
    Array.from({ length: Math.max(...plan.map(({ head }) => head)) }, (_, i) => ({ n: i + 1 })),
  );
  await insert(
    tidings,
    "seed_plan",
    plan.map(({ key, conversationId, userId, peerId, head, unread, activeAt }) => ({
      conversation: key,
      id: conversationId,
      user_id: userId,
      peer_id: peerId,
      head,
      read_seq: head - unread,
      active_at: activeAt,
    })),
  );

  // Each statement fills consecutive conversations of the same length.
  const runs: Seeded[][] = [];
  for (const each of plan) {
    const run = runs.at(-1);
    if (run?.[0]!.head === each.head && run.length * each.head < EVENTS_PER_STATEMENT) run.push(each);
    else runs.push([each]);
  }
  const waiting = runs.values();
  const work = async () => {
    for (const run of waiting)
      await tidings.sql(INSERT_EVENTS, [MESSAGE_BYTES, run[0]!.key, run.at(-1)!.key, run[0]!.head]);
  };
  await Promise.all([work(), work()]);
}

export async function seed(tidings: Installation, plan: Seeded[]): Promise<void> {
  const details = Buffer.from(
    ConversationMeta.encode(
      ConversationMeta.fromPartial({ settings: { ...DEFAULT_SETTINGS, name: "A group" } }),
    ).finish(),
  );
  const isGroup = ({ conversationId }: Seeded) => conversationId.startsWith("group:");
  await insert(
    tidings,
    "conversations",
    plan.map((each) => ({
      conversation: each.key,
      id: qualify("default", each.conversationId),
      kind: isGroup(each) ? "group" : "private",
      head: each.head,
      floor_seq: 0,
      members_seq: Number(isGroup(each)),
      revised_seq: 0,
      last_message_seq: each.head,
      member_count: 2,
      active_at: each.activeAt,
      changed_at: each.activeAt,
      details: isGroup(each) ? details : null,
    })),
  );
  await insert(
    tidings,
    "members",
    plan.flatMap((each) =>
      [each.userId, each.peerId].map((userId) => ({
        conversation: each.key,
        user: qualify("default", userId),
        state: "member",
        from_seq: 1,
        joined_seq: Number(isGroup(each)),
        changed_seq: Number(isGroup(each)),
        read_seq: userId === each.userId ? each.head - each.unread : each.head,
      })),
    ),
  );
  await insertEvents(tidings, plan);
  await tidings.sql("ANALYZE TABLE conversations, members, events");
}

/** Gives a user `count` private chats, in each of which the peer has written and the user has answered. */
export async function seedChats(tidings: Installation, userId: string, count: number): Promise<void> {
  const firstKey = FIRST_KEY + keysGiven;
  keysGiven += count;
  const digits = `(${Array.from({ length: 10 }, (_, d) => `SELECT ${d} AS d`).join(" UNION ALL ")})`;
  const places = [0, 1, 2, 3, 4];
  // The peers' ids sort after the user's, as a private id needs.
  await tidings.sql(
    `CREATE TABLE seed_chats (PRIMARY KEY (conversation))
     SELECT ${firstKey} + i AS conversation, CONCAT(_binary'private:', ?, ':peer-', i) AS id, CAST(? AS BINARY) AS user_id,
       CONCAT(_binary'peer-', i) AS peer_id, ${Date.now() - GAP_MS} - i * 1000 AS active_at, 2 AS head
     FROM (SELECT ${places.map((place) => `t${place}.d * ${10 ** place}`).join(" + ")} AS i
       FROM ${places.map((place) => `${digits} t${place}`).join()}) numbers WHERE i < ${count}`,
    [userId, userId],
  );
  const sender = "IF(n = 1, peer_id, user_id)";
  const both = "seed_chats JOIN (SELECT 1 AS n UNION ALL SELECT 2) two";
  await Promise.all([
    tidings.sql(`INSERT INTO conversations (conversation, id, kind, head, floor_seq, members_seq, revised_seq,
        last_message_seq, member_count, active_at, changed_at)
      SELECT conversation, CONCAT('default/', id), 'private', head, 0, 0, 0, head, 0, active_at, active_at FROM seed_chats`),
    tidings.sql(`INSERT INTO members (conversation, user, state, from_seq)
      SELECT STRAIGHT_JOIN conversation, CONCAT('default/', ${sender}), 'member', 1 FROM ${both}`),
    tidings.sql(insertEventsFrom(sender, both), [MESSAGE_BYTES]),
  ]);
  await tidings.sql("DROP TABLE seed_chats");
  await tidings.sql("ANALYZE TABLE conversations, members, events");
}
