import { describeNotifications, DELAYED, PROMPT } from "../notifications/fixture.js";

describeNotifications("notifications of replies", { standalone: ["full"], cluster: ["full"] }, (fixture) => {
  const { webhook } = fixture;

  async function newThread(app = PROMPT) {
    const ids = fixture.server.users("alice", "bob", "carol", "dave");
    const [alice, bob, carol] = ids.map((id) => fixture.server.http(id, app));
    const conversationId = await alice!.createGroup(ids.slice(1, 3));
    const { seq: threadSeq } = await alice!.send(conversationId, "root");
    return { ids, alice: alice!, bob: bob!, carol: carol!, conversationId, threadSeq };
  }

  test("they reach followers, the mentioned and those who cannot see the root, and add to no badge", async () => {
    const { ids, alice, bob, conversationId, threadSeq } = await newThread();
    const [aliceId, , carolId, daveId] = ids;
    await alice.call("addMembers", { conversationId, userIds: [daveId] });
    const reply = async (text: string, more: object = {}) => {
      await fixture.flush();
      return bob.send(conversationId, text, { threadSeq, ...more });
    };
    const { seq } = await reply("followers");
    expect((await webhook.nth(aliceId)).payload).toMatchObject({ seq, threadSeq, badge: 0 });
    await reply("mention", { mentions: [carolId] });
    await fixture.flush();
    await alice.call("followThread", { conversationId, threadSeq, remove: true });
    await reply("after stopping");
    await reply("for all", { alsoToTimeline: true });
    await fixture.flush();
    expect([aliceId, carolId, daveId].map((id) => webhook.texts(id))).toEqual([
      ["followers", "mention", "for all"],
      ["root", "mention", "after stopping", "for all"],
      ["followers", "mention", "after stopping", "for all"],
    ]);
  });

  test("reading the thread in time holds one back, and reading the conversation does not", async () => {
    const { ids, alice, bob, carol, conversationId, threadSeq } = await newThread(DELAYED);
    const [aliceId, , carolId] = ids;
    await carol.call("followThread", { conversationId, threadSeq });
    const { seq } = await bob.send(conversationId, "reply", { threadSeq });
    await alice.call("markRead", { conversationId, threadSeq, seq });
    await carol.call("markRead", { conversationId, seq });
    await webhook.nth(carolId);
    await fixture.flush();
    expect([webhook.texts(aliceId), webhook.texts(carolId)]).toEqual([[], ["reply"]]);
  });
});
