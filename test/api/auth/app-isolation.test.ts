import { describeBothModes, TRANSPORTS, refusal, texts } from "../../support/index.js";

const APPS = ["default", "other"] as const;
const inBoth = <T>(make: (app: string) => Promise<T>) => Promise.all(APPS.map(make)) as Promise<[T, T]>;
const setup = { nodes: { push: 1 }, apps: { other: {}, strict: { friendsOnly: true } } };

describeBothModes("two apps with the same ids", setup, (server) => {
  test.each(TRANSPORTS)("each has its own private chat, group, room and lobby, over %s", async (transport) => {
    const [aliceId, bobId, id] = server.users("alice", "bob", "team");
    const targets = [`private:${aliceId}:${bobId}`, `group:${id}`, `room:${id}`, `lobby:${id}`];
    const sides = await inBoth(async (app) => {
      const admin = server.admin({ app });
      for (const method of ["createGroup", "createRoom"]) await admin.call(method, { id, memberIds: [aliceId, bobId] });
      await admin.call("createLobby", { id });
      const bob = await server.connect(bobId, { app });
      await bob.call("join", { conversationId: `lobby:${id}` });
      return { app, bob, alice: await server.enter(transport, aliceId, { app }) };
    });
    // The second round comes after anything that the first could have leaked.
    for (const clientId of ["first", "second"]) {
      for (const { app, alice, bob } of sides) {
        for (const target of targets) await bob.waitForEvent(await alice.send(target, app, { clientId }));
      }
    }
    for (const { app, alice, bob } of sides) {
      expect(new Set(texts(bob.events()))).toEqual(new Set([app]));
      for (const target of targets) expect(texts(await alice.history(target))).toEqual([app, app]);
      const { items } = await bob.call("listConversations");
      expect(items.map(({ unread }: any) => unread)).toEqual([2, 2, 2]);
    }
  });

  test.each(["admin", "grpcAdmin"] as const)("%s finds nothing of the other app's", async (transport) => {
    const [aliceId, id] = server.users("alice", "team");
    const [own, other] = [server[transport](), server[transport]({ app: "other" })];
    const { conversationId } = await own.call("createGroup", { id, memberIds: [aliceId] });
    await own.call("updateProfile", { userId: aliceId, name: "classified" });
    const { messageId, seq } = await server.http(aliceId).send(conversationId, "classified");

    const asAlice = server[transport]({ app: "other", as: aliceId });
    // This comes first, because an export also lists its user's refused calls, with the ids that they named.
    const answers = await Promise.all([
      other.call("getProfiles", { userIds: [aliceId] }),
      other.call("listUsers"),
      other.call("listAll", { kind: "group" }),
      other.call("exportUser", { userId: aliceId }),
      asAlice.call("listConversations"),
    ]);
    expect(JSON.stringify(answers)).not.toMatch(new RegExp(`classified|${conversationId}"`));
    for (const attempt of [
      () => other.call("pull", { conversationId }),
      () => other.call("recall", { conversationId, seq }),
      () => other.call("closeConversation", { conversationId }),
      () => other.call("findMessage", { messageId }),
      () => asAlice.call("pull", { conversationId }),
      () => asAlice.send(conversationId, "let me in"),
    ]) {
      expect((await refusal(attempt())).status).toBe("NOT_FOUND");
    }

    await other.call("eraseUser", { userId: aliceId });
    expect(texts(await server.http(aliceId).history(conversationId))).toEqual(["classified"]);
  });

  test("lobby pages, which are shared among readers, are not shared between apps", async () => {
    const [aliceId] = server.users("alice");
    await inBoth((app) => server.http(aliceId, { app }).send("lobby:main", app));
    for (const app of APPS) {
      const { headers } = server.http(aliceId, { app });
      const response = await fetch(`${server.tier("logic")[0]!.httpUrl}/v1/lobby/lobby:main`, { headers });
      expect(texts((await response.json()).items)).toEqual([app]);
    }
  });

  test("a broadcast, a block and a setting each hold in one app", async () => {
    const [aliceId, bobId] = server.users("alice", "bob");
    const bobs = await inBoth((app) => server.connect(bobId, { app }));
    const heardBy = (i: number) => bobs[i]!.waitFor("broadcast");
    for (const [i, app] of APPS.entries()) {
      await server.admin({ app }).call("broadcast", { text: app });
      expect(await heardBy(i)).toMatchObject({ text: app });
    }
    await bobs[0].call("block", { userId: aliceId });
    const send = (app: string) => server.http(aliceId, { app }).send(bobId, "hi");
    expect((await refusal(send("default"))).reason).toBe("BLOCKED");
    expect((await refusal(send("strict"))).reason).toBe("NOT_FRIENDS");
    await bobs[1].waitForEvent(await send("other"));
  });

  test("a connection cannot renew its way into another app", async () => {
    const [aliceId] = server.users("alice");
    const alice = await server.connect(aliceId);
    const token = server.token(aliceId, { app: "other" });
    expect((await refusal(alice.call("renewToken", { token }))).reason).toBe("TOKEN_INVALID");
  });
});
