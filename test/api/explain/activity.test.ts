import { describeBothModes, eventually, range, refusal, TRANSPORTS } from "../../support/index.js";
import { describeDeliveries, HOOK } from "./fixture.js";

const setup = { env: { TIDINGS_MAX_DEVICES: 2 }, apps: { single: { loginPolicy: "one" } } };

describeDeliveries("a user's activity", setup, (fixture) => {
  /** Waits until the activity matches, and gives it. */
  const shows = (userId: string, expected: object, app = {}) =>
    eventually(async () => {
      const activity = await fixture.server.admin(app).call("getUserActivity", { userId });
      expect(activity).toMatchObject(expected);
      return activity;
    });

  test("sign-ins are listed with how they ended", async () => {
    const { server } = fixture;
    const SINGLE = { app: "single" };
    const [bob] = server.users("bob");
    const open = (deviceId: string) => server.connect(bob, { ...SINGLE, deviceId, platform: "ios", acks: true });
    const closed = await open("closed");
    closed.socket.close();
    await closed.waitForClose();
    const displaced = await open("displaced");
    const signedOut = await open("signed-out");
    await displaced.waitForClose();
    await server.admin(SINGLE).call("signOut", { userId: bob, deviceId: "signed-out" });
    await signedOut.waitForClose();
    await open("open");
    const connections = [
      { deviceId: "open", platform: "ios", reason: "", disconnectedAt: 0, acks: true },
      { deviceId: "signed-out", reason: "SIGNED_OUT" },
      { deviceId: "displaced", reason: "DISPLACED", text: expect.stringContaining("loginPolicy") },
      { deviceId: "closed", reason: "GONE" },
    ];
    const activity = await shows(bob, { connections }, SINGLE);
    expect(activity.connections[3].disconnectedAt).toBeGreaterThanOrEqual(activity.connections[3].connectedAt);
    await shows(bob, { connections: [], refusals: [] });
  });

  test("refusals are counted on every transport, without what was written", async () => {
    const { server } = fixture;
    const [alice, bob] = server.users("alice", "bob");
    await fixture.as(bob).call("block", { userId: alice });
    for (const transport of TRANSPORTS) await refusal((await server.enter(transport, alice)).send(bob, "the secret"));
    const conversationId = `private:${alice}:${bob}`;
    const blocked = { method: "send", reason: "BLOCKED", conversationId, count: TRANSPORTS.length };
    await shows(alice, { refusals: [{ ...blocked, text: "One of you has blocked the other." }] });

    await refusal(server.http(alice).call("pull", { conversationId: "the secret" }));
    const activity = await shows(alice, { refusals: [{ method: "pull", conversationId: "" }, blocked] });
    expect(JSON.stringify(activity)).not.toContain("secret");
  });

  test("a refused sign-in is recorded if the token is the user's own, and explains why they were offline", async () => {
    const { server } = fixture;
    const [alice, expired, banned, crowded] = server.users("alice", "expired", "banned", "crowded");
    await refusal(server.connect(expired, { token: `${server.token(expired)}x` }));
    await refusal(server.connect(expired, { token: server.token(expired, { exp: 1 }) }));
    await server.admin().call("banUser", { userId: banned });
    await refusal(server.http(banned).call("sync"));
    for (const node of [0, 1]) await server.connect(crowded, { node });
    await refusal(server.connect(crowded, { deviceId: "third" }));

    await shows(expired, { refusals: [{ method: "hello", reason: "TOKEN_EXPIRED", count: 1 }] });
    await shows(banned, { refusals: [{ method: "hello", reason: "USER_BANNED" }] });
    await shows(crowded, { connections: [{}, {}], refusals: [{ reason: "TOO_MANY_DEVICES", deviceId: "third" }] });
    const { steps } = await fixture.explains(expired, await fixture.as(alice).send(expired, "hi"), {});
    expect(steps[1].text).toContain("Their sign-in had been refused with TOKEN_EXPIRED.");
  });

  test("a flood takes two rows, and pushes out only the flooder's oldest entries of that kind", async () => {
    const { server } = fixture;
    const [bob, pestId] = server.users("bob", "pest");
    await refusal(server.http(bob).send("group:nowhere", "hello"));
    const missed = await fixture.as(bob).send(pestId, "before");
    for (const n of range(1, 25)) {
      const client = await server.connect(pestId, { deviceId: `${n}`, node: 0 });
      client.socket.close();
      await client.waitForClose();
    }
    const pest = await server.connect(pestId, { deviceId: "last", node: 0 });
    await Promise.all(range(1, 500).map((n) => refusal(pest.send(`group:nowhere-${n}`, "spam"))));

    const twenty = range(1, 20).map(() => ({}));
    const { connections } = await shows(pestId, { connections: twenty, refusals: twenty });
    expect(connections[0].deviceId).toBe("last");
    expect(await server.sql("SELECT kind FROM user_activity WHERE user = ?", [`default/${pestId}`])).toHaveLength(2);
    await shows(bob, { refusals: [{ reason: "NOT_FOUND" }] });
    await fixture.explains(pestId, missed, { connection: "NO_RECORD" });
  });

  test("the records are exported with their user, and erased with them", async () => {
    const { server } = fixture;
    const [alice, bobId] = server.users("alice", "bob");
    const admin = server.admin(HOOK);
    const sent = await fixture.as(alice, HOOK).send(bobId, "hello");
    await fixture.explains(bobId, sent, { notification: "SENT" }, HOOK);
    const token = server.token(bobId, HOOK);
    const bob = await server.connect(bobId, { token });
    expect((await admin.call("exportUser", { userId: bobId })).notificationPreviews).toBeUndefined();
    await bob.call("setNotifications", { previews: false });
    await refusal(bob.send("group:nowhere", "hello"));
    await eventually(async () =>
      expect(await admin.call("exportUser", { userId: bobId })).toMatchObject({
        notificationPreviews: false,
        connections: [{ deviceId: "" }],
        refusals: [{ reason: "NOT_FOUND" }],
        notifications: [{ conversationId: sent.conversationId, seq: sent.seq, attempt: { result: "sent" } }],
      }),
    );

    await admin.call("eraseUser", { userId: bobId });
    await bob.waitForClose();
    await refusal(server.connect(bobId, { token }));
    // Each node reports in order, so these come after whatever the erased user left.
    for (const node of range(0, server.tier("connect").length - 1)) {
      const [later] = server.users("later");
      await server.connect(later, { ...HOOK, node, acks: true });
      await refusal(server.http(later, { ...HOOK, node }).send("group:nowhere", "hello"));
      await shows(later, { connections: [{ acks: true }], refusals: [{}] }, HOOK);
    }
    for (const table of ["user_activity", "notification_records"])
      expect(await server.sql(`SELECT user FROM ${table} WHERE user = ?`, [`hook/${bobId}`])).toEqual([]);
  });

  test("old records are deleted", async () => {
    const { server } = fixture;
    const [alice, old, young] = server.users("alice", "old", "young");
    for (const userId of [old, young]) {
      await refusal(server.http(userId, HOOK).send("group:nowhere", "hello"));
      await fixture.explains(userId, await fixture.as(alice, HOOK).send(userId, "hi"), { notification: "SENT" }, HOOK);
      await shows(userId, { refusals: [{}] }, HOOK);
    }
    const tables = ["user_activity", "notification_records"];
    for (const table of tables) await server.sql(`UPDATE ${table} SET recorded_at = 1 WHERE user = ?`, [`hook/${old}`]);
    const countOf = async (userId: string, table: string) =>
      (await server.sql(`SELECT user FROM ${table} WHERE user = ?`, [`hook/${userId}`])).length;
    for (const table of tables)
      await eventually(async () => expect([await countOf(old, table), await countOf(young, table)]).toEqual([0, 1]));
  });

  test("tidings explain prints it all", async () => {
    const { server } = fixture;
    const [alice, bob] = server.users("alice", "bob");
    const sent = await fixture.as(alice, HOOK).send(bob, "hello");
    await refusal(server.http(bob, HOOK).send("group:nowhere", "hello"));
    await shows(bob, { refusals: [{}] }, HOOK);
    const { summary } = await fixture.explains(bob, sent, { notification: "SENT" }, HOOK);
    const run = (...args: string[]) =>
      server.run(["explain", bob, ...args, "--app", "hook", "--url", server.tier("logic")[0]!.adminUrl]);

    const { code, output } = await run(sent.messageId);
    expect([code, output.split("\n")[0]]).toEqual([0, summary]);
    expect(output).toMatch(/notification +yes +A notification was sent/);
    expect(JSON.parse((await run(sent.conversationId, `${sent.seq}`, "--json")).output).summary).toBe(summary);
    expect((await run()).output).toMatch(/send +group:nowhere +NOT_FOUND/);
    expect(await run("1")).toMatchObject({ code: 1, output: expect.stringContaining("There is no such message") });
  });
});

const limited = { env: { TIDINGS_RATE_LIMIT: 1 }, nodes: { connect: 1, logic: 1, push: 1 } };

describeBothModes("a user past the rate limit", limited, (server) => {
  test.each(["json", "http"] as const)("has that recorded, by %s", async (transport) => {
    const [bob] = server.users("bob");
    const caller = await server.enter(transport, bob);
    await eventually(async () => expect(await refusal(caller.call("getUnreadTotal"))).toBeDefined());
    await eventually(async () =>
      expect((await server.admin().call("getUserActivity", { userId: bob })).refusals).toMatchObject([
        { method: "getUnreadTotal", reason: "RATE_LIMITED" },
      ]),
    );
  });
});
