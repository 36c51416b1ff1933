import { describeBothModes, texts } from "../../support/index.js";
import { about, createUsers, listed, outcome } from "../../support/users.js";

describeBothModes("adding a member with the history", {}, (server) => {
  test("an agent who takes a ticket finds it unread, and nobody else's view changes", async () => {
    const [customer, agent, later] = await createUsers(server, ["customer", "agent", "later"]);
    const backend = server.grpcAdmin();
    const conversationId = await backend.createGroup([customer.id]);
    const ask = about(conversationId);
    await customer.send(conversationId, "It is broken");
    const last = await customer.send(conversationId, "Anyone?", { mentions: [agent.id] });

    const added = await ask(backend, "addMembers", { userIds: [agent.id], withHistory: true });
    expect((await agent.waitForEvent({ conversationId, ...added })).membersAdded.withHistory).toBe(true);
    expect(texts(await agent.history(conversationId))).toEqual(["It is broken", "Anyone?"]);
    expect(await ask(agent, "getConversation")).toMatchObject({ unread: 2, mentioned: true, minSeq: 1, readSeq: 0 });
    expect(await listed(agent, { unreadOnly: true })).toEqual([conversationId]);
    expect(await agent.call("getUnreadTotal")).toEqual({ unread: 2 });
    await ask(agent, "markRead", { seq: last.seq - 1 });
    expect(await agent.call("getUnreadTotal")).toEqual({ unread: 1 });

    await ask(backend, "removeMembers", { userIds: [agent.id] });
    await ask(backend, "addMembers", { userIds: [agent.id, later.id] });
    for (const user of [agent, later]) {
      expect(texts(await user.history(conversationId))).toEqual([]);
      expect(await user.call("getUnreadTotal")).toEqual({ unread: 0 });
    }
  });

  test("an owner may not, since the members wrote for those who were there", async () => {
    const owner = server.http("owner");
    const conversationId = await owner.createGroup([]);
    const adding = owner.call("addMembers", { conversationId, userIds: ["friend"], withHistory: true });
    expect(await outcome(adding)).toBe("FORBIDDEN");
  });
});
