// What a page of a thread, a page of the timeline and the unread count cost as a conversation and its threads grow.
import assert from "node:assert/strict";
import { chunks } from "../../common/collections.js";
import type { Conversation } from "../../proto/gen/tidings/v1/conversations.js";
import type { Page, SendBatchResponse } from "../../proto/gen/tidings/v1/messages.js";
import { type Installation, show, type User, withInstallation } from "./support/installation.js";

const TARGET_RATIO = 3;
/** Each round adds some messages to the timeline, and then some replies to one thread. */
const ROUNDS = 200;
const PAGE = 50;
const UNREAD = 100;
const REPEATS = 101;
const TEXT = "x".repeat(128);
/** After the event that creates the group. */
const ROOT_SEQ = 2;

interface Shape {
  messages: number;
  replies: number;
}

interface Group extends Shape {
  conversationId: string;
}

const titleOf = ({ messages, replies }: Shape) =>
  `${(ROUNDS * messages).toLocaleString("en-US")} + ${(ROUNDS * replies).toLocaleString("en-US")} replies`;

/** The reader has read all but the last `UNREAD` messages of the timeline. */
async function seed(tidings: Installation, shape: Shape): Promise<Group> {
  const { conversationId } = await tidings.admin("createGroup", { memberIds: ["writer", "reader"] });
  const round = [...Array<number>(shape.messages).fill(0), ...Array<number>(shape.replies).fill(ROOT_SEQ)];
  const roots = Array.from({ length: ROUNDS }, () => round).flat();
  const sends = roots.map((threadSeq, n) => ({
    senderId: "writer",
    message: { conversationId, clientId: `${n}`, text: TEXT, threadSeq },
  }));
  const startedAt = performance.now();
  for (const messages of chunks(sends, 1000)) {
    const { items } = await tidings.admin<SendBatchResponse>("sendBatch", { messages });
    assert(items.every(({ result }) => result));
  }
  show(`Sending ${titleOf(shape)}`, (1000 * sends.length) / (performance.now() - startedAt), "a second");
  const timeline = roots.flatMap((threadSeq, n) => (threadSeq ? [] : [ROOT_SEQ + n]));
  await tidings.as("reader", "markRead", { conversationId, seq: timeline.at(-UNREAD - 1) });
  return { ...shape, conversationId };
}

async function pull(reader: User, params: object, threadSeq: number | undefined): Promise<void> {
  const { items } = await reader.call<Page>("pull", { ...params, limit: PAGE });
  assert.equal(items.filter(({ message }) => message && message.threadSeq === threadSeq).length, PAGE);
}

const READS: Record<string, (reader: User, group: Group) => Promise<void>> = {
  "The newest page of the thread": (reader, { conversationId }) =>
    pull(reader, { conversationId, threadSeq: ROOT_SEQ }, ROOT_SEQ),
  "The first page of the thread": (reader, { conversationId }) =>
    pull(reader, { conversationId, threadSeq: ROOT_SEQ, afterSeq: 0 }, ROOT_SEQ),
  "The newest page of the timeline": (reader, { conversationId }) =>
    pull(reader, { conversationId, timelineOnly: true }, undefined),
  "The first page of the timeline, with the root": (reader, { conversationId }) =>
    pull(reader, { conversationId, timelineOnly: true, afterSeq: ROOT_SEQ - 1 }, undefined),
  async "The conversation with its unread count"(reader, { conversationId }) {
    assert.equal((await reader.call<Conversation>("getConversation", { conversationId })).unread, UNREAD);
  },
};

/** The median time for each group. They take turns, so that warming up and noise fall on all alike. */
async function time(groups: Group[], read: (group: Group) => Promise<void>): Promise<number[]> {
  const times = groups.map((): number[] => []);
  for (let repeat = 0; repeat < REPEATS; repeat++) {
    for (const [i, group] of groups.entries()) {
      const startedAt = performance.now();
      await read(group);
      times[i]!.push(performance.now() - startedAt);
    }
  }
  return times.map((each) => each.sort((a, b) => a - b)[REPEATS >> 1]!);
}

async function measure(tidings: Installation, most: number): Promise<void> {
  const shapes = [
    { messages: 1, replies: 1 },
    { messages: most, replies: 1 },
    { messages: 1, replies: most / 10 },
    { messages: 1, replies: most },
  ];
  const groups: Group[] = [];
  for (const shape of shapes) groups.push(await seed(tidings, shape));
  const reader = await tidings.signIn("reader");
  for (const [title, read] of Object.entries(READS)) {
    console.log(title);
    const medians = await time(groups, (group) => read(reader, group));
    groups.forEach((group, i) => show(titleOf(group), medians[i]!, "ms", i ? TARGET_RATIO * medians[0]! : undefined));
  }
}

export async function run({ small }: { small: boolean }): Promise<void> {
  for (const isStandalone of [true, false]) {
    console.log(isStandalone ? "Standalone" : "Cluster");
    await withInstallation(small, (tidings) => measure(tidings, small ? 20 : 500), { isStandalone });
  }
}
