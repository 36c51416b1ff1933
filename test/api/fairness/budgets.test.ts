import {
  describeBothModes,
  describeStandalone,
  eventually,
  range,
  refusal,
  type CallError,
  type SocketClient,
  type TestServer,
} from "../../support/index.js";

const RATE_LIMITED = { reason: "RATE_LIMITED", retryAfterMs: expect.any(Number) };
const CROWD = range(1, 999).map((n) => `member-${n}`);

/** Makes calls one after another until one is refused. */
async function untilRefused(call: (n: number) => Promise<unknown>, most: number) {
  let accepted = 0;
  const calls = async () => {
    for (; accepted < most; accepted++) await call(accepted);
  };
  const error = await refusal(calls());
  return { accepted, error };
}

const outcomesOf = (calls: Promise<unknown>[]) =>
  Promise.all(
    calls.map((call) =>
      call.then(
        () => "accepted",
        (error: unknown) => (error as CallError).reason,
      ),
    ),
  );

async function importContacts(server: TestServer): Promise<void> {
  const [aliceId] = server.users("alice");
  const alice = await server.connect(aliceId);
  await Promise.all(range(1, 400).map((n) => alice.call("requestFriend", { userId: `${aliceId}-contact-${n}` })));
  expect((await alice.call("pullList", { list: "friendRequests", limit: 1000 })).items).toHaveLength(400);
}

const oneOfEach = { connect: 1, logic: 1, push: 1 };

// With 5 calls a second, a user may make 50 at once, and each budget holds 200 units.
describeBothModes("budgets", { env: { TIDINGS_RATE_LIMIT: 5 }, nodes: oneOfEach }, (server) => {
  test.each(["json", "http", "grpc"] as const)(
    "by %s, a call is charged for the users that it names",
    async (transport) => {
      const [aliceId, bobId] = server.users("alice", "bob");
      const alice = await server.enter(transport, aliceId);
      await alice.call("createGroup", { memberIds: CROWD });
      expect(await refusal(alice.call("createGroup", { memberIds: CROWD }))).toMatchObject(RATE_LIMITED);
      expect((await alice.call("listConversations", {})).items).toHaveLength(1);
      await server.http(bobId).send(aliceId, "others are not charged");
    },
  );

  test("of large calls made at once, those that waited behind a spent budget are refused", async () => {
    const alice = await server.connect(server.users("alice")[0]);
    const outcomes = await outcomesOf(range(1, 10).map(() => alice.call("createGroup", { memberIds: CROWD })));
    expect(outcomes).toEqual(["accepted", ...range(1, 9).map(() => "RATE_LIMITED")]);
  });

  test("a read is charged for what it returns, and a spent read budget stops no send", async () => {
    const [aliceId, bobId] = server.users("alice", "bob");
    const message = (n: number) => ({
      senderId: bobId,
      message: { to: aliceId, clientId: `${n}`, text: "x".repeat(32_000) },
    });
    const { items } = await server.admin().call("sendBatch", { messages: range(1, 40).map(message) });
    const { conversationId } = items[0].result;
    const alice = await server.connect(aliceId);
    for (let i = 0; i < 10; i++) await alice.call("pull", { conversationId, afterSeq: 40, limit: 1000 });
    const { accepted, error } = await untilRefused(() => alice.call("pull", { conversationId }), 20);
    expect(error).toMatchObject({ ...RATE_LIMITED, message: expect.stringContaining("reads") });
    expect(accepted).toBeGreaterThanOrEqual(2);
    await alice.send(bobId, "still sending");
  });

  test("each avatar's URL is charged for", async () => {
    const alice = await server.connect(server.users("alice")[0]);
    const avatars = range(1, 100).map(() => `tidings:${"0".repeat(32)}`);
    const outcomes = await outcomesOf(range(1, 10).map(() => alice.call("getAvatarUrls", { avatars })));
    expect(outcomes.slice(0, 3)).toEqual(["accepted", "accepted", "accepted"]);
    expect(outcomes.at(-1)).toBe("RATE_LIMITED");
  });

  test("a request past a limit does not spend the budget that its size would have", async () => {
    const alice = await server.connect(server.users("alice")[0]);
    expect(await refusal(alice.call("listConversations", { limit: 4e9 }))).toMatchObject({ reason: "TOO_LARGE" });
    await alice.call("listConversations", {});
  });

  test("the backend has no budget, in its own name or a user's", async () => {
    const [aliceId] = server.users("alice");
    for (const backend of [server.admin(), server.admin({ as: aliceId })])
      await Promise.all(range(1, 2).map(() => backend.call("createGroup", { memberIds: CROWD })));
    await server.http(aliceId).call("createGroup", {});
  });
});

// A budget refills while the calls run. This one does so slowly enough that even slow calls spend it.
describeBothModes("a stream's budget", { env: { TIDINGS_RATE_LIMIT: 2 }, nodes: oneOfEach }, (server) => {
  test.each([
    ["appendStream", { text: "!" }],
    ["finishStream", {}],
  ])("%s is charged for saving the whole message", async (method, params) => {
    const [aliceId] = server.users("alice");
    const { conversationId } = await server.admin().call("createGroup", { ownerId: aliceId, memberIds: CROWD });
    const message = (n: number) => ({
      senderId: aliceId,
      message: { conversationId, clientId: `${n}`, text: "x".repeat(32_000), streaming: true },
    });
    await server.admin().call("sendBatch", { messages: range(1, 50).map(message) });
    const alice = await server.connect(aliceId);
    const change = (n: number) => alice.call(method, { conversationId, seq: 2 + n, ...params });
    const { error } = await untilRefused(change, 50);
    expect(error).toMatchObject({ ...RATE_LIMITED, message: expect.stringContaining("writes") });
  });
});

describeStandalone("a connection's own methods", { env: { TIDINGS_RATE_LIMIT: 1 } }, (server) => {
  const calls: Record<string, (client: SocketClient, userId: string) => Promise<unknown>> = {
    ping: (client) => client.call("ping", {}),
    ack: (client) => client.call("ack", { items: [] }),
    renewToken: (client, userId) => client.call("renewToken", { token: server.token(userId) }),
    hello: async (_client, userId) => (await server.connect(userId)).socket.close(),
  };

  test.each(Object.keys(calls))("%s in a loop is refused, apart from the user's other calls", async (method) => {
    const [aliceId, bobId] = server.users("alice", "bob");
    const alice = await server.connect(aliceId);
    const { accepted, error } = await untilRefused(() => calls[method]!(alice, aliceId), 1000);
    expect(error).toMatchObject(RATE_LIMITED);
    expect(accepted).toBeGreaterThanOrEqual(8);
    await alice.send(bobId, "still sending");
  });

  test.each([
    ["calls", '{"jsonrpc":"2.0","id":"flood","method":"ping"}'],
    ["unknown methods", '{"jsonrpc":"2.0","id":"flood","method":"nothing"}'],
    ["frames that are not JSON", "{"],
    ["batches of what is no request", JSON.stringify(range(1, 100))],
  ])("a user who goes on sending %s whatever the answers is disconnected, and may come back", async (_what, frame) => {
    const [aliceId] = server.users("alice");
    const { socket } = await server.connect(aliceId);
    socket.removeAllListeners("message");
    const closed = new Promise((resolve) => socket.once("close", resolve));
    for (let sent = 0; sent < 20_000; sent++) socket.send(frame);
    expect(await closed).toBe(4004);
    await eventually(() => server.connect(aliceId));
  });
});

describeBothModes("honest bursts", { env: { TIDINGS_RATE_LIMIT: undefined }, nodes: oneOfEach }, (server) => {
  test("a contact import succeeds whole", async () => {
    await importContacts(server);
  });

  test("calls of every cost keep their order on one connection", async () => {
    const [aliceId] = server.users("alice");
    const alice = await server.connect(aliceId);
    const { conversationId } = await alice.call("createGroup", {});
    const send = (text: string) => alice.call("send", { conversationId, clientId: text.slice(0, 9), text });
    const changes = await Promise.all([
      send("first"),
      alice.call("addMembers", { conversationId, userIds: CROWD }),
      send("x".repeat(30_000)),
      alice.call("pin", { conversationId, seq: 2 }),
      ...range(1, 100).map((n) => send(`${n}`)),
      alice.call("recall", { conversationId, seq: 2 }),
    ]);
    // The crowd joins in ten steps, and nothing comes between them.
    expect(changes.map(({ seq }) => seq)).toEqual([2, ...range(12, 115)]);
  });

  test("another user's send is answered while a burst of commits is still waiting", async () => {
    const [aliceId, bobId] = server.users("alice", "bob");
    const [alice, bob] = [await server.connect(aliceId), await server.connect(bobId)];
    await bob.send(aliceId, "warm");
    let answered = 0;
    const burst = range(1, 450).map((n) => alice.call("updateProfile", { name: `${n}` }).then(() => answered++));
    await burst[0];
    await bob.send(aliceId, "between");
    expect(answered).toBeLessThan(300);
    await Promise.all(burst);
  });
});

// Without budgets nobody is paced by the clock, so the count does not depend on time.
describeStandalone("a burst without budgets", {}, (server) => {
  test("a contact import shares its commits", async () => {
    await importContacts(server);
    expect(await server.tier("logic")[0]!.metric("tidings_logic_batch_size_count", 'lane="chat"')).toBeLessThan(80);
  });
});
