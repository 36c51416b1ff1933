import { inspect } from "node:util";
import { createSigner } from "fast-jwt";
import { memoryStore, Tidings } from "../../client/src/index.js";
import { TaskScope } from "../../client/src/base/task-scope.js";
import { describeStandalone, eventually, range, until } from "../support/index.js";
import { rejection, useClients, watchCalls } from "./clients.js";

/** A token is renewed when 30% of its life is left. With this life, that outlasts a stall of either process. */
const RENEWED_LIFE_SECONDS = 12;

describeStandalone("the SDK's connection", { apps: { single: { loginPolicy: "one" } } }, (server) => {
  const sdk = useClients(server);
  const shortToken = (userId: string) => server.token(userId, { exp: Math.ceil(Date.now() / 1000) + 4 });
  const reasons = ({ errors }: { errors: { reason: string }[] }) => errors.splice(0).map(({ reason }) => reason);

  test("a token is renewed in place, even when the token function fails once", async () => {
    const [aliceId] = server.users("alice");
    let fetched = 0;
    const token = () => {
      if (++fetched === 2) throw new Error("the backend is away");
      return server.token(aliceId, {
        exp: Math.ceil(Date.now() / 1000) + (fetched === 1 ? RENEWED_LIFE_SECONDS : 600),
      });
    };
    const alice = await sdk.ready(aliceId, { token });
    const firstExpiresAt = Date.now() + (RENEWED_LIFE_SECONDS + 1) * 1000;
    const states: string[] = [];
    alice.on("state", ({ state }) => states.push(state));
    await until("the first token to expire", () => Date.now() > firstExpiresAt);
    await alice.with(aliceId).send("still here");
    expect([fetched, states]).toEqual([3, []]);
  });

  /** Sets this process's wall clock wrong. Returns a function that gives the true time, in seconds. */
  function shiftClock(shift: { ms: number }): () => number {
    const trueNow = Date.now.bind(Date);
    jest.spyOn(Date, "now").mockImplementation(() => trueNow() + shift.ms);
    return () => Math.floor(trueNow() / 1000);
  }

  test("a client whose clock is 299 s fast keeps a five-minute token, also when the clock jumps", async () => {
    const [aliceId] = server.users("alice");
    const shift = { ms: 299_000 };
    const now = shiftClock(shift);
    let fetched = 0;
    const token = () => (fetched++, server.token(aliceId, { iat: now(), exp: now() + 300 }));
    const alice = await sdk.fragile(aliceId, { token });
    const startedAt = now();
    await until("over a second", () => now() > startedAt + 1);
    shift.ms = 24 * 60 * 60 * 1000;
    await alice.cut();
    alice.network.heal();
    await alice.waitForState("online");
    expect(fetched).toBe(1);
  });

  test("a client whose clock is slow renews an old token before it expires", async () => {
    const [aliceId] = server.users("alice");
    const now = shiftClock({ ms: -3_600_000 });
    let fetched = 0;
    const token = () =>
      server.token(aliceId, { iat: now() - 600, exp: now() + (++fetched === 1 ? RENEWED_LIFE_SECONDS : 600) });
    const alice = await sdk.ready(aliceId, { token });
    const states: string[] = [];
    alice.on("state", ({ state }) => states.push(state));
    await until("the next token", () => fetched === 2);
    expect(states).toEqual([]);
  });

  test("typing is told once in three seconds, even if the clock jumps", async () => {
    const [aliceId, bobId] = server.users("alice", "bob");
    const chat = (await sdk.ready(aliceId)).with(bobId);
    const shift = { ms: 0 };
    shiftClock(shift);
    const calls = watchCalls();
    chat.setTyping();
    shift.ms = 3_600_000;
    chat.setTyping();
    expect(calls()).toEqual(["typing"]);
  });

  test("fresh tokens that have expired by the server's clock do not close the client", async () => {
    const [aliceId] = server.users("alice");
    let fetched = 0;
    const token = () => server.token(aliceId, ++fetched <= 5 ? { iat: 1000, exp: 1300 } : {});
    const alice = await sdk.ready(aliceId, { token });
    expect(reasons(alice)).toEqual(["TOKEN_EXPIRED"]);
  });

  test("a token whose nbf or iat is too far ahead is kept until it is valid", async () => {
    const [aliceId] = server.users("alice");
    let fetched = 0;
    // Like an issuer whose clock is fast, it would only give another token that is too early.
    const early = (claim: string) => (fetched++, server.token(aliceId, { [claim]: Math.ceil(Date.now() / 1000) + 63 }));
    const clients = [sdk.make(aliceId, { token: () => early("nbf") }), sdk.make(aliceId, { token: early("iat") })];
    await Promise.all(clients.map(({ ready }) => ready));
    expect([fetched, ...clients.map(reasons)]).toEqual([2, ["TOKEN_INVALID"], ["TOKEN_INVALID"]]);
  });

  test("a token that is a plain string ends the client when it expires", async () => {
    const [aliceId] = server.users("alice");
    const alice = await sdk.ready(aliceId, { token: shortToken(aliceId) });
    await alice.waitForState("closed");
    expect(reasons(alice)).toEqual(["TOKEN_EXPIRED"]);
    expect((await rejection(alice.with("bob").send("hi"))).reason).toBe("TOKEN_EXPIRED");
  });

  test("a wrongly signed token stops the client, and no error quotes it", async () => {
    const token = createSigner({ key: "wrong".repeat(8), expiresIn: 60_000 })({ sub: "alice" });
    const alice = sdk.make("alice", { token: () => token });
    const sending = rejection(alice.with("bob").send("hi"));
    expect((await rejection(alice.ready)).reason).toBe("TOKEN_INVALID");
    expect((await sending).reason).toBe("TOKEN_INVALID");
    expect(inspect([alice.errors.splice(0), alice], { depth: null })).not.toContain(token.split(".")[2]);
  });

  test("a token function that returns something else is told what to return", async () => {
    const alice = sdk.make("alice", { token: () => ({ token: "x" }) as any });
    expect((await rejection(alice.ready)).message).toContain("JWT string");
    expect(new Set(reasons(alice))).toEqual(new Set(["TOKEN_INVALID"]));
  });

  test("another user's token ends the client, so that nothing is sent in their name", async () => {
    const [aliceId, bobId] = server.users("alice", "bob");
    const userIds = [aliceId];
    const alice = await sdk.ready(aliceId, { token: () => shortToken(userIds.pop() ?? bobId) });
    await alice.waitForState("closed");
    expect(reasons(alice)).toEqual(["USER_CHANGED"]);
  });

  test.each([
    ["signOut", "SIGNED_OUT"],
    ["banUser", "USER_BANNED"],
  ])("after %s the client stops, whether it was connected or not", async (method, reason) => {
    const [aliceId] = server.users("alice");
    const [connected, away] = await Promise.all([sdk.ready(aliceId), sdk.fragile(aliceId)]);
    await away.cut();
    await server.admin().call(method, { userId: aliceId });
    away.network.heal();
    for (const client of [connected, away]) {
      await client.waitForState("closed");
      expect([client.error?.reason, reasons(client)]).toEqual([reason, [reason]]);
    }
  });

  test("a displaced client stops, and leaves the newer one in peace", async () => {
    const token = server.token("alice", { app: "single" });
    const older = await sdk.ready("alice", { token });
    const newer = await sdk.ready("alice", { token });
    await older.waitForState("closed");
    await newer.with("bob").send("mine now");
    expect([reasons(older), newer.state]).toEqual([["DISPLACED"], "online"]);
  });

  test("a wrong address is reported once, and bad options are refused at once", async () => {
    const network = await sdk.proxy();
    network.cut();
    const alice = sdk.make("alice", { url: network.url });
    let attempts = 0;
    alice.on("state", () => attempts++);
    await until("three attempts", () => attempts >= 3);
    expect(reasons(alice)).toEqual(["DISCONNECTED"]);
    expect(() => new Tidings({ url: "http://localhost:7700", token: "" })).toThrow("ws://");
    expect(() => new Tidings({ url: network.url } as any)).toThrow("token");
    expect(() => alice.conversation("bob")).toThrow("with()");
  });

  test("a call that times out exposes a dead connection, which is replaced", async () => {
    const [aliceId, bobId] = server.users("alice", "bob");
    const alice = await sdk.fragile(aliceId, { timeoutMs: 1000 });
    alice.network.blackHole();
    await server.http(bobId).send(aliceId, "meanwhile");
    expect((await rejection(alice.people.getProfiles([bobId], { timeoutMs: 50 }))).reason).toBe("TIMEOUT");
    await alice.waitForState("connecting");
    alice.network.heal();
    await alice.waitForText("meanwhile");
  });

  test("a call waits for the connection, unless it is aborted", async () => {
    const [aliceId] = server.users("alice");
    const alice = await sdk.fragile(aliceId);
    await alice.cut();
    const waiting = alice.account.updateProfile({ name: "Alice" });
    const aborted = alice.createGroup({}, { signal: AbortSignal.timeout(20) });
    expect((await rejection(aborted)).reason).toBe("ABORTED");
    alice.network.heal();
    expect(await waiting).toMatchObject({ name: "Alice" });
    expect((await alice.call("listConversations", {})).items).toEqual([]);
  });

  test("clients that are dropped together come back spread out, with the tokens that they have", async () => {
    const network = await sdk.proxy();
    let fetched = 0;
    const clients = await Promise.all(
      range(1, 100).map((n) => {
        const token = () => (fetched++, server.token(`crowd-${n}`));
        return sdk.ready("", { url: network.url, token, reconnect: {} });
      }),
    );
    // This reads each client's own pause, since timers that come due during a stall all fire together.
    const sleeps = jest.spyOn(TaskScope.prototype, "sleep").mock;
    let returned = 0;
    for (const client of clients) client.on("state", ({ state }) => state === "online" && returned++);
    network.cut();
    network.heal();
    await eventually(() => expect(returned).toBe(100));
    const firstPauseOf = (scope: unknown) => sleeps.calls[sleeps.contexts.indexOf(scope)]![0];
    const pauses = [...new Set(sleeps.contexts)].map(firstPauseOf).sort((a, b) => a - b);
    expect(pauses).toHaveLength(100);
    expect(pauses[90]! - pauses[10]!).toBeGreaterThan(700);
    expect(fetched).toBe(100);
  });

  test("a restart of the server loses nothing, and a new database starts the client afresh", async () => {
    const [aliceId, bobId] = server.users("alice", "bob");
    const [alice, bob] = await Promise.all([sdk.ready(aliceId), sdk.ready(bobId, { store: memoryStore() })]);
    const [node] = server.nodes;
    let resets = 0;
    bob.on("reset", () => resets++);
    await alice.with(bobId).send("before");
    await node!.kill();
    await Promise.all([alice.with(bobId).send("during"), node!.start()]);
    await bob.waitForText("during");
    expect([bob.texts, resets]).toEqual([["before", "during"], 0]);

    await node!.stop();
    node!.env.TIDINGS_DATA_DIR = server.scratch.file("other-data");
    await node!.start();
    await eventually(() => expect([resets, bob.conversations]).toEqual([1, []]));
    await bob.with(aliceId).loadOlder();
    expect(await alice.with(bobId).send("afresh")).toMatchObject({ seq: 1 });
    await bob.waitForText("afresh");
    expect(bob.with(aliceId).messages.map(({ text }) => text)).toEqual(["afresh"]);
  });
});
