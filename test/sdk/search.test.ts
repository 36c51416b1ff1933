import { sendAll, sendNearMisses } from "../api/search/searching.js";
import { describeStandalone } from "../support/index.js";
import { numbered, rejection, useClients } from "./clients.js";

describeStandalone("search in the SDK", {}, (server) => {
  const sdk = useClients(server);

  test("it gives messages with what matched, page by page, and a hit can be jumped to", async () => {
    const [aliceId, bobId] = server.users("alice", "bob");
    await sendAll(server.admin(), aliceId, { to: bobId }, ["Crème brûlée", ...numbered(1, 300)]);
    const bob = await sdk.ready(bobId);
    await bob.with(aliceId).send("more creme, please");
    const first = await bob.search({ query: "creme", limit: 1 });
    expect(first.items).toMatchObject([{ mine: true, match: { text: [{ start: 5, end: 10 }] } }]);
    const second = await bob.search({ query: "creme", cursor: first.nextCursor });
    expect(second).toMatchObject({ items: [{ text: "Crème brûlée", senderId: aliceId, seq: 1 }], nextCursor: "" });

    const { conversationId, seq } = second.items[0]!;
    await bob.conversation(conversationId).loadAround(seq);
    expect(bob.conversation(conversationId).messages[0]!.text).toBe("Crème brûlée");
    expect(await rejection(bob.search(""))).toMatchObject({ reason: "INVALID_FIELD" });
  });

  test("it asks on past the server's empty pages", async () => {
    const [aliceId, bobId] = server.users("alice", "bob");
    await sendAll(server.admin(), aliceId, { to: bobId }, ["lime green"]);
    await sendNearMisses(server.admin(), aliceId, { to: bobId });
    const bob = await sdk.ready(bobId);
    expect((await bob.call("search", { query: '"lime green"' })).items).toEqual([]);
    expect((await bob.search('"lime green"')).items).toMatchObject([{ seq: 1 }]);
  });
});
