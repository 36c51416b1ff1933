import { describeBothWays, range, texts } from "../support/index.js";

const MEMBERS = 100_000;
const ONLINE = 1000;

describeBothWays("a group of 100,000 with 1,000 online", {}, (server) => {
  test("all get a message and its recall, private messages pass meanwhile, and it can be dissolved", async () => {
    const backend = server.admin();
    const conversationId = await backend.createGroup([], { ownerId: "member-1" });
    for (let first = 1; first <= MEMBERS; first += 1000)
      await backend.call("addMembers", {
        conversationId,
        userIds: range(first, first + 999).map((i) => `member-${i}`),
      });
    await expect(backend.call("addMembers", { conversationId, userIds: ["one more"] })).rejects.toMatchObject({
      reason: "FULL",
    });

    const online = [];
    for (let count = 0; count < ONLINE; count += 100)
      online.push(
        ...(await Promise.all(
          range(count + 1, count + 100).map((i) => server.connect(`member-${(i * MEMBERS) / ONLINE}`)),
        )),
      );
    const [owner, alice, bob] = [
      await server.connect("member-1"),
      await server.connect("alice"),
      await server.connect("bob"),
    ];

    /** Runs `work` while two others keep chatting. None of their messages may be refused or lost. */
    async function besideAChat(work: Promise<unknown>): Promise<void> {
      let [isDone, passed] = [false, 0];
      const done = work.finally(() => (isDone = true));
      for (; !isDone; passed++) await bob.waitForEvent(await alice.send("bob", "meanwhile"));
      await done;
      expect(passed).toBeGreaterThan(1);
    }

    const sendAndRecall = async () => {
      const sent = await owner.send(conversationId, "secret");
      const { seq } = await owner.call("recall", { conversationId, seq: sent.seq });
      for (const member of online) {
        expect((await member.waitForEvent({ conversationId, seq })).recalled).toEqual({ seq: sent.seq });
        expect((await member.waitForEvent(sent)).message.messageId).toBe(sent.messageId);
      }
    };
    await besideAChat(sendAndRecall());
    for (const userId of [`member-${MEMBERS}`, `member-${MEMBERS - 1}`])
      expect(texts(await server.http(userId).history(conversationId))).toEqual([""]);

    await besideAChat(owner.call("closeConversation", { conversationId }));
    for (const member of online) await member.waitFor("event", (event) => event.closed);
    expect((await server.http("member-99999").call("listConversations")).items).toEqual([]);
  }, 600_000);
});
