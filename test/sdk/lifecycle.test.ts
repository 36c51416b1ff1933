import "fake-indexeddb/auto";
import { inspect } from "node:util";
import { indexedDbStore } from "../../client/src/index.js";
import { ServerClock } from "../../client/src/connection/server-clock.js";
import { ENDED_ROOM_MS, MAX_ENDED_ROOMS } from "../../client/src/sync/ended-rooms.js";
import { describeStandalone, eventually, range } from "../support/index.js";
import { type Client, useClients } from "./clients.js";

describeStandalone("the SDK, from a conversation's beginning to its end", {}, (server) => {
  const sdk = useClients(server);
  const store = indexedDbStore();
  const backend = (method: string, params: object) => server.admin().call(method, params);

  async function saved(client: Client) {
    await client.close();
    return (await store.open(JSON.stringify([server.nodes[0]!.wsUrl, "default", client.userId]))).records.cache;
  }

  test("with() names one of a pair's chats, also before the user is known", async () => {
    const [aliceId, bobId] = server.users("alice", "bob");
    const alice = sdk.make(aliceId);
    const [bike, main] = [alice.with(bobId, { about: "bike: 50%" }), alice.with(bobId)];
    const bob = await sdk.ready(bobId);
    await bike.send({ text: "Is this yours?", file: new File(["abc"], "bike.txt") });
    await main.send("Hello");
    expect(alice.with(bobId, { about: "bike: 50%" })).toBe(bike);
    for (const text of ["Is this yours?", "Hello"]) await bob.waitForText(text);
    const theirs = bob.with(aliceId, { about: "bike: 50%" });
    expect(theirs.messages).toMatchObject([{ text: "Is this yours?", conversationId: bike.id, seq: 1 }]);
    await theirs.markRead();
    await eventually(() => expect(bike.info).toMatchObject({ about: "bike: 50%", peerId: bobId, peerReadSeq: 1 }));
    await eventually(() => expect(main.info).toMatchObject({ about: "", peerReadSeq: 0 }));
    expect(() => alice.with(bobId, { about: 7 as never })).toThrow("about must be a string.");
  });

  test("a member who is added with the history has it unread, and loads it as history", async () => {
    const agent = await sdk.ready(server.users("agent")[0]);
    const { conversationId } = await backend("createGroup", { memberIds: ["customer"] });
    await server.http("customer").send(conversationId, "It is broken");
    await backend("addMembers", { conversationId, userIds: [agent.userId], withHistory: true });
    await eventually(() => expect(agent.unread).toBe(1));
    const ticket = agent.conversation(conversationId);
    await ticket.loadOlder();
    expect(ticket.messages).toMatchObject([{ text: "It is broken" }]);
    await ticket.markRead();
    expect(agent.unread).toBe(0);
  });

  describe.each(["online", "away"])("a client that is %s", (mode) => {
    test("drops what the backend deletes: a private chat, a group, and one that the user had left", async () => {
      const [aliceId, bobId] = server.users("alice", "bob");
      const first = await sdk.ready(bobId, { store });
      const alice = server.http(aliceId);
      const newGroup = () => alice.createGroup([bobId], { name: "secret name" });
      const ids = [`private:${aliceId}:${bobId}`, await newGroup(), await newGroup()];
      for (const id of ids) await alice.send(id, "secret text");
      await eventually(() => expect([first.conversations.length, first.texts.length]).toEqual([3, 3]));
      await first.conversation(ids[2]!).leave();
      expect(inspect(await saved(first), { depth: null })).toMatch(/secret name[^]*secret text/);

      const second = await sdk.ready(bobId, { store });
      if (mode === "away") await second.close();
      for (const conversationId of ids) await backend("deleteConversation", { conversationId });
      const shown = (client: Client, id: string) =>
        inspect([client.conversation(id).messages, client.conversation(id).info], { depth: null });
      if (mode === "online") {
        await eventually(() => expect(shown(second, ids[0]!) + shown(second, ids[1]!)).not.toContain("secret"));
        await second.close();
      }
      // A former member hears of it only by a sync.
      const third = await sdk.ready(bobId, { store });
      await eventually(() => expect(ids.map((id) => shown(third, id)).join()).not.toContain("secret"));
      await eventually(() => expect([third.conversations, third.unread]).toEqual([[], 0]));
      expect(inspect(await saved(third), { depth: null })).not.toContain("secret");
    });

    test("hears every finished match once, keeps the last few, and none after a day", async () => {
      const [playerId] = server.users("player");
      const first = await sdk.ready(playerId, { store });
      if (mode === "away") await first.close();
      const matches = range(1, MAX_ENDED_ROOMS + 10).map((n) => `${playerId}-${n}`);
      for (const id of matches) {
        const { conversationId } = await backend("createRoom", { id, memberIds: [playerId] });
        await server.admin().send(conversationId, id);
        await server.http(playerId).call("markRead", { conversationId, seq: 2 });
        await backend("closeConversation", { conversationId });
      }
      const held = (client: Client) => matches.filter((id) => client.conversation(`room:${id}`).info);
      const playing = mode === "away" ? await sdk.ready(playerId, { store }) : first;
      await eventually(() => expect([...playing.texts].sort()).toEqual([...matches].sort()));
      await eventually(() => expect(held(playing)).toEqual(matches.slice(10)));
      await playing.close();

      const next = await sdk.ready(playerId, { store });
      await eventually(() => expect(held(next)).toEqual(matches.slice(10)));
      expect(next.texts).toEqual([]);
      await next.close();
      jest.spyOn(ServerClock.prototype, "now").mockImplementation(() => Date.now() + ENDED_ROOM_MS + 1000);
      const tomorrow = await sdk.ready(playerId, { store });
      // A room whose description an earlier client had yet to fetch is kept until this one has done so.
      await eventually(() => expect(held(tomorrow)).toEqual([]));
      const keys = [...(await saved(tomorrow)).keys()];
      expect(keys.filter((key) => /^(conversation|item conversations) room:/.test(key))).toEqual([]);
    });
  });
});
