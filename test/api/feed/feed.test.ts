import { readFileSync, writeFileSync } from "node:fs";
import { describeBothModes, eventually, range, seqs, texts, until } from "../../support/index.js";
import { StreamBackend, WebhookBackend } from "../../support/backends.js";

const hook = new WebhookBackend();
const otherHook = new WebhookBackend();
beforeAll(() => Promise.all([hook.start(), otherHook.start()]));
afterAll(() => [hook, otherHook].forEach((each) => each.stop()));
beforeEach(() => {
  for (const each of [hook, otherHook]) Object.assign(each, { answer: 204, headers: {}, offered: [], confirmed: [] });
});

const setup: Parameters<typeof describeBothModes>[1] = {
  nodes: { connect: 1, push: 1 },
  env: { TIDINGS_RETENTION_PAUSE_MS: 200 },
  apps: {
    // A confirmation that a stall makes late would repeat a batch.
    default: { feedTimeoutMs: 6000 },
    hooked: { webhookSecret: otherHook.secret },
    streamed: { feedStream: true },
    hasty: { feedStream: true, feedTimeoutMs: 300 },
    brief: { feedStream: true, feedKeepMs: 60_000 },
    plain: {},
  },
  before({ env }) {
    Object.assign(env, { TIDINGS_FEED_WEBHOOK_URL: hook.url, TIDINGS_WEBHOOK_SECRET: hook.secret });
    const path = String(env.TIDINGS_APPS_FILE);
    const apps = JSON.parse(readFileSync(path, "utf8"));
    apps.hooked.feedWebhookUrl = otherHook.url;
    writeFileSync(path, JSON.stringify(apps));
  },
};

describeBothModes("the event feed", setup, (server, mode) => {
  const rowsOf = (app: string) => server.sql("select size, payload from feed where app = ? order by id", [app]);
  const emptied = (app: string) => eventually(async () => expect(await rowsOf(app)).toEqual([]));

  // First, while no user's presence can join the batch between two attempts.
  test("a batch comes again under its webhook-id after a time-out, and after Retry-After", async () => {
    const [aliceId] = server.users("alice");
    await emptied("default");
    Object.assign(hook, { answer: "silence", offered: [] });
    const sent = await server.http(aliceId).send(aliceId, "again");
    await hook.offerOf("again");
    Object.assign(hook, { answer: 429, headers: { "retry-after": "1" } });
    await until("a second offer", () => hook.offered.length === 2);
    hook.answer = 204;
    await hook.upTo(sent);
    expect(hook.offered.map(({ webhookId }) => webhookId)).toEqual(Array(3).fill(hook.offered[0].ackId));
    expect(hook.offered[2].at - hook.offered[1].at).toBeGreaterThanOrEqual(1000);
  });

  test("a signed webhook gets every event once and in order, as history shows it", async () => {
    const [aliceId, bobId] = server.users("alice", "bob");
    const [alice, bob] = [await server.connect(aliceId), server.http(bobId)];
    const conversationId = await alice.createGroup([bobId]);
    await Promise.all(range(1, 600).map((n) => (n % 20 ? alice : bob).send(conversationId, `m${n}`)));
    const last = await alice.send(conversationId, "张三 😀", { type: "custom", data: "AP8=" });
    expect(await hook.upTo(last)).toEqual(await alice.history(conversationId));
    expect(new Set(hook.items.map(({ id }) => id)).size).toBe(hook.items.length);
    await emptied("default");
  });

  test("a user's coming and going are in their own app's feed", async () => {
    const [aliceId] = server.users("alice");
    const changesIn = ({ items }: WebhookBackend) =>
      items.flatMap(({ presence }) => (presence?.userId === aliceId ? [presence.online] : []));
    const alice = await server.connect(aliceId, { app: "hooked" });
    await eventually(() => expect(changesIn(otherHook)).toEqual([true]));
    alice.socket.close();
    await eventually(() => expect(changesIn(otherHook)).toEqual([true, false]));
    await hook.upTo(await server.http(aliceId).send(aliceId, "after"));
    expect(changesIn(hook)).toEqual([]);
  });

  test("an event with two audiences is one item", async () => {
    const [aliceId, bobId] = server.users("alice", "bob");
    const alice = server.http(aliceId);
    await alice.call("block", { userId: bobId });
    await alice.call("unblock", { userId: bobId });
    const events = await hook.upTo(await alice.send(bobId, "sorry"));
    expect(events).toMatchObject([{ blocked: { removed: false } }, { blocked: { removed: true } }, { seq: 3 }]);
  });

  test("a failing webhook holds nobody up, and gets the same item later without its recalled text", async () => {
    const [aliceId, bobId] = server.users("alice", "bob");
    const [alice, bob] = [server.http(aliceId), await server.connect(bobId)];
    hook.answer = 500;
    const sent = await alice.send(bobId, "regretted");
    await bob.waitForEvent(sent);
    const first = (await hook.offerOf("regretted")).items.find(({ event }: any) => event);
    expect(
      (await rowsOf("default")).map((row) => Buffer.from(row.payload as Uint8Array).toString()).join(),
    ).not.toContain("regret");
    await eventually(async () => expect(await server.sql("select id from outbox")).toEqual([]));

    await alice.call("edit", { conversationId: sent.conversationId, seq: 1, text: "regretted more" });
    await alice.call("recall", { conversationId: sent.conversationId, seq: 1 });
    await until("an offer of the recall", () => JSON.stringify(hook.offered).includes('"recalled":{'));
    hook.answer = 204;
    expect(seqs(await hook.upTo({ ...sent, seq: 3 }))).toEqual([1, 2, 3]);
    expect(hook.items.find(({ id }) => id === first.id).event.message.recalled).toBe(true);
    expect(JSON.stringify(hook.items)).not.toContain("regret");
  });

  test("apps with the same users and a stuck neighbour each get their own feed, or none", async () => {
    const [aliceId, bobId] = server.users("alice", "bob");
    const follower = new StreamBackend(server, { app: "streamed" });
    const send = (app: string) => server.http(aliceId, { app }).send(bobId, `in ${app}`);
    hook.answer = 503;
    const [sent] = await Promise.all(["default", "plain", "hooked", "streamed"].map(send));
    expect(texts(await otherHook.upTo(sent))).toEqual(["in hooked"]);
    expect(texts(await follower.upTo(sent))).toEqual(["in streamed"]);
    hook.answer = 204;
    expect(texts(await hook.upTo(sent))).toEqual(["in default"]);
    expect(new Set(follower.items.map(({ app }) => app))).toEqual(new Set(["streamed"]));
    expect(await rowsOf("plain")).toEqual([]);
    expect(await follower.leave()).toEqual({ code: 0 });
  });

  test("a late follower gets a large backlog in batches that gRPC accepts", async () => {
    const [aliceId] = server.users("alice");
    const alice = await server.connect(aliceId, { app: "streamed" });
    const sent = await Promise.all(range(1, 150).map(() => alice.send(aliceId, "x".repeat(32_000))));
    const follower = new StreamBackend(server, { app: "streamed" });
    expect(seqs(await follower.upTo(sent.at(-1)))).toEqual(range(1, 150));
    await follower.leave();
  });

  test("a second follower stands by, and gets what the first left unconfirmed", async () => {
    const [aliceId] = server.users("alice");
    const alice = server.http(aliceId, { app: "streamed" });
    await alice.send(aliceId, "one");
    const first = new StreamBackend(server, { app: "streamed", node: 0, confirms: false });
    await first.offerOf("one");
    const second = new StreamBackend(server, { app: "streamed", node: 1 });
    const last = await alice.send(aliceId, "two");
    await hook.upTo(await server.http(aliceId).send(aliceId, "meanwhile"));
    expect([first.offered.length, second.offered.length]).toEqual([1, 0]);
    first.call.cancel();
    expect(texts(await second.upTo(last))).toEqual(["one", "two"]);
    await second.leave();
  });

  test("a follower is refused by name, and loses nothing by it", async () => {
    const [aliceId] = server.users("alice");
    const endOf = (options: object, message?: object) => {
      const follower = new StreamBackend(server, { confirms: false, ...options });
      if (message) follower.call.write(message);
      return follower.ended;
    };
    expect(await endOf({ token: server.token(aliceId, { app: "hasty" }) })).toMatchObject({ reason: "TOKEN_INVALID" });
    expect(await endOf({ app: "plain" })).toMatchObject({ reason: "NOT_CONFIGURED" });
    expect(await endOf({ app: "hooked" })).toMatchObject({ reason: "NOT_CONFIGURED" });
    expect(await endOf({ app: "hasty" }, { ackId: "made up" })).toMatchObject({ reason: "INVALID_FIELD" });
    expect(await endOf({ app: "hasty" }, Buffer.from([0x0a, 0x7f]))).toMatchObject({ reason: "MALFORMED" });
    const sent = await server.http(aliceId, { app: "hasty" }).send(aliceId, "kept");
    expect((await endOf({ app: "hasty" }, { ackId: "" })).message).toContain("300 ms (feedTimeoutMs)");
    expect(texts(await new StreamBackend(server, { app: "hasty" }).upTo(sent))).toEqual(["kept"]);
  });

  test("what nobody confirms in time gives way to one gap", async () => {
    const [aliceId] = server.users("alice");
    const alice = server.http(aliceId, { app: "brief" });
    for (const text of ["a", "b", "c"]) await alice.send(aliceId, text);
    await server.sql("update feed set made_at = made_at - 60000 where app = 'brief'");
    const kept = await alice.send(aliceId, "d");
    await eventually(async () => expect((await rowsOf("brief")).map(({ size }) => Number(size))).toEqual([0, 1]));
    const follower = new StreamBackend(server, { app: "brief" });
    await follower.upTo(kept);
    expect(follower.items).toMatchObject([{ gap: {} }, { event: { seq: 4 } }]);
  });

  test("batches that were under way when their node was killed come again", async () => {
    const [aliceId] = server.users("alice");
    hook.answer = "silence";
    const send = (app: string) => server.http(aliceId, { app }).send(aliceId, "survivor");
    const [sent] = await Promise.all(["default", "streamed"].map(send));
    const posted = server.tier("logic").map((each) => each.metric("tidings_logic_feed_items_total", 'app="default"'));
    const node = (await Promise.all(posted)).findIndex((count) => count > 0);
    const doomed = new StreamBackend(server, { app: "streamed", node, confirms: false });
    const [offer] = await Promise.all([doomed.offerOf("survivor"), hook.offerOf("survivor")]);
    await server.tier("logic")[node]!.kill();
    hook.answer = 204;
    if (mode === "standalone") await server.nodes[0]!.start();
    const heir = new StreamBackend(server, { app: "streamed" });
    expect(texts(await hook.upTo(sent))).toEqual(["survivor"]);
    await heir.upTo(sent);
    expect(heir.items).toEqual(expect.arrayContaining(offer.items));
  });
});
