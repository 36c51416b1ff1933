import { describeBothModes, range, refusal, type Caller } from "../../support/index.js";

const idsOf = (name: string, count: number) => range(1, count).map((n) => `${name}-${n}`);

/** How many users each event names. */
const sizesIn = async (caller: Caller, conversationId: string) =>
  (await caller.history(conversationId)).map(
    (event: any) => (event.created?.memberIds ?? (event.membersAdded ?? event.membersRemoved).userIds).length,
  );

describeBothModes("a change to many members", {}, (server) => {
  const countOf = async (conversationId: string) =>
    (await server.admin().call("getConversation", { conversationId })).memberCount;

  test("a user's is made in steps of 100, and the backend's in one", async () => {
    const [aliceId] = server.users("alice");
    const alice = server.http(aliceId);
    const [first, later] = [idsOf(`${aliceId}-first`, 250), idsOf(`${aliceId}-later`, 101)];
    const conversationId = await alice.createGroup(first);
    expect(await alice.call("addMembers", { conversationId, userIds: later })).toEqual({ seq: 5 });
    expect(await alice.call("removeMembers", { conversationId, userIds: first })).toEqual({ seq: 8 });
    await server.admin({ as: aliceId }).call("addMembers", { conversationId, userIds: first });
    expect(await sizesIn(alice, conversationId)).toEqual([101, 100, 50, 100, 1, 100, 100, 50, 250]);
    expect(await countOf(conversationId)).toBe(352);
    expect((await server.http(later[100]!).call("pullList", { list: "groups" })).items).toMatchObject([
      { id: conversationId },
    ]);
  });

  test("one that its last step would be refused for changes nothing", async () => {
    const [aliceId] = server.users("alice");
    const alice = server.http(aliceId);
    const userIds = idsOf(aliceId, 250);
    const tooSmall = { settings: { capacity: 250 } };
    expect(await refusal(alice.createGroup(userIds, tooSmall))).toMatchObject({ reason: "FULL" });
    expect((await alice.call("listConversations", {})).items).toEqual([]);

    const conversationId = await alice.createGroup([], tooSmall);
    const ask = (method: string, ids = userIds) => alice.call(method, { conversationId, userIds: ids });
    expect(await refusal(ask("addMembers"))).toMatchObject({ reason: "FULL" });
    expect(await refusal(ask("ban", [...userIds, aliceId]))).toMatchObject({ reason: "FORBIDDEN" });
    const { seq } = await ask("ban", userIds.slice(-1));
    expect(await refusal(ask("invite"))).toMatchObject({ reason: "BANNED" });
    expect(seq).toBe(2);
    expect(await alice.history(conversationId)).toHaveLength(2);
  });

  test("a creation that is tried again adds whom it had not reached, and brings nobody back", async () => {
    const [aliceId] = server.users("alice");
    const alice = server.http(aliceId);
    const userIds = idsOf(aliceId, 250);
    // As after a crash between two steps.
    const conversationId = await alice.createGroup(userIds.slice(0, 200), { clientId: "once" });
    await alice.call("removeMembers", { conversationId, userIds: [userIds[150]] });
    expect(await alice.createGroup(userIds, { clientId: "once" })).toBe(conversationId);
    expect(await sizesIn(alice, conversationId)).toEqual([101, 100, 1, 50]);
  });
});
