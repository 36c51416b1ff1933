import type { Caller, TestServer } from "../../support/index.js";
import { createUsers } from "../../support/users.js";

/** Alice's group with Bob and Carol, in which she has sent a root. Dave is not in it. */
export async function newThread(server: TestServer, app = "default", settings: object = {}) {
  const [alice, bob, carol, dave] = await createUsers(server, ["alice", "bob", "carol", "dave"], { app });
  const conversationId = await alice.createGroup([bob.id, carol.id], { settings });
  const threadSeq: number = (await alice.send(conversationId, "root")).seq;
  const ask = (caller: Caller, method: string, params: object = {}) =>
    caller.call(method, { conversationId, ...params });
  return {
    ...{ alice, bob, carol, dave, conversationId, threadSeq, ask },
    reply: (caller: Caller, text: string, more: object = {}) =>
      caller.send(conversationId, text, { threadSeq, ...more }),
    summaryFor: async (caller: Caller) =>
      (await ask(caller, "pull", { afterSeq: threadSeq - 1, limit: 1 })).items[0].message.thread,
    /** Undefined unless the caller follows the thread. */
    unreadOf: async (caller: Caller) => (await ask(caller, "listThreads", { threadSeq })).items[0]?.unread,
  };
}

/** Every event of a part of a log, oldest first, read `limit` at a time from its start or its end. */
export async function readPart(caller: Caller, params: object, from: "start" | "end", limit: number): Promise<any[]> {
  const events: any[] = [];
  let position: object = from === "start" ? { afterSeq: 0 } : {};
  while (true) {
    const { items, minSeq, maxSeq, isCompleted } = await caller.call("pull", { ...params, ...position, limit });
    expect(items.length).toBeLessThanOrEqual(limit);
    events.splice(from === "start" ? events.length : 0, 0, ...items);
    if (isCompleted) return events;
    position = from === "start" ? { afterSeq: maxSeq } : { beforeSeq: minSeq };
  }
}
