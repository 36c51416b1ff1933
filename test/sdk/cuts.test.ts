import { setTimeout as sleep } from "node:timers/promises";
import { describeCluster, eventually } from "../support/index.js";
import { numbered, seeded, useClients } from "./clients.js";

const USERS = 5;
/** Each user writes this many to each other user and to the group: 10,000 in all. */
const PER_CONVERSATION = 400;
const DEADLINE_MS = 150_000;

describeCluster("the SDK on a network that keeps breaking", { nodes: { logic: 1, push: 1 } }, (server) => {
  const sdk = useClients(server);

  test("10,000 messages arrive once each and in order", async () => {
    const userIds = server.users(...numbered(1, USERS, "user"));
    const clients = await Promise.all(userIds.map((userId) => sdk.fragile(userId)));
    const group = await clients[0]!.createGroup({ memberIds: userIds.slice(1) });
    let reconnects = 0;
    for (const client of clients) client.on("state", ({ state }) => state === "online" && reconnects++);

    const sends = clients.flatMap((client) => {
      const others = userIds.filter((userId) => userId !== client.userId).map((userId) => client.with(userId));
      return [client.conversation(group.id), ...others].flatMap((conversation) =>
        numbered(1, PER_CONVERSATION).map((text) => conversation.send(text)),
      );
    });
    expect(sends).toHaveLength(10_000);
    const sending = new AbortController();
    const cutters = clients.map(async ({ network }, index) => {
      const random = seeded(index + 1);
      while (!sending.signal.aborted) {
        await sleep(50 + random() * 500);
        network.cut();
        await sleep(random() * 50);
        network.heal();
      }
    });
    await Promise.all([Promise.all(sends).finally(() => sending.abort()), ...cutters]);

    const expected = (USERS + 2 * (USERS - 1)) * PER_CONVERSATION;
    for (const { heard } of clients) {
      await eventually(() => expect(heard.length).toBeGreaterThanOrEqual(expected), DEADLINE_MS);
      const bySender = new Map<string, string[]>();
      const lastSeqs = new Map([[group.id, 1]]);
      for (const { conversationId, senderId, seq, text } of heard) {
        const key = `${conversationId} ${senderId}`;
        (bySender.get(key) ?? bySender.set(key, []).get(key)!).push(text);
        expect(seq).toBe((lastSeqs.get(conversationId) ?? 0) + 1);
        lastSeqs.set(conversationId, seq);
      }
      expect(heard).toHaveLength(expected);
      for (const texts of bySender.values()) expect(texts).toEqual(numbered(1, PER_CONVERSATION));
    }
    expect(reconnects).toBeGreaterThan(2 * USERS);
  });
});
