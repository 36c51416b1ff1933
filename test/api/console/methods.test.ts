// The methods that the console's screens need, as a backend calls them.
import { createECDH } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { messageAt, writeWordList } from "../../support/content.js";
import { newWebhookSecret, WebhookBackend } from "../../support/backends.js";
import { describeBothModes, eventually, range, refusal, type Setup } from "../../support/index.js";
import { followLink, linkFromCommand } from "../../support/operators.js";
import { itemsOf, outcome } from "../../support/users.js";

/** Longer than the two seconds between samples. */
const STALL_MS = 2500;

const hook = new WebhookBackend();
afterAll(() => hook.stop());

const apps: Record<string, any> = { finding: {}, words: { wordFilter: { file: "words.txt", action: "refuse" } } };
beforeAll(async () => {
  const url = await hook.start();
  hook.answer = 500;
  apps.failing = { feedWebhookUrl: url, webhookSecret: hook.secret };
  const webPush = { subject: "https://example.com", privateKey: "E".repeat(43), origins: [new URL(url).origin] };
  apps.devices = { notifications: { webPush }, webhookSecret: newWebhookSecret() };
});
const setup: Setup = { apps, before: writeWordList };

describeBothModes("the console's methods", setup, (server, mode) => {
  // First, so that the points hold no other test's calls.
  test("the traffic adds up every node's sends, connections, latency and refusals, also over a stall", async () => {
    const admin = server.admin();
    // A point is a rate over two seconds.
    const total = (points: any[], of: (point: any) => number | undefined) =>
      points.reduce<number>((sum, point) => sum + 2 * (of(point) ?? 0), 0);
    const users = await Promise.all(range(1, 8).map((n) => server.connect(`busy-${n}`)));
    for (const user of users) await Promise.all(range(1, 25).map(() => user.send("busy-1", "hello")));
    for (const user of users) await outcome(user.call("pull", { conversationId: "group:missing" }));
    // Connect refuses the first kind, and logic's HTTP port the second.
    for (const user of users) await outcome(user.call("noSuchMethod"));
    await Promise.all(users.map(() => outcome(server.http("", { token: "wrong" }).call("sync"))));
    for (const node of server.tier("logic")) node.freeze();
    await sleep(STALL_MS);
    for (const node of server.tier("logic")) node.thaw();

    await eventually(async () => {
      const { points, nodes } = await admin.call("getTraffic");
      expect(total(points, ({ sends }) => sends)).toBeCloseTo(200);
      for (const reason of ["NOT_FOUND", "UNKNOWN_METHOD", "TOKEN_INVALID"])
        expect(total(points, ({ refusals }) => refusals[reason])).toBeCloseTo(8);
      expect(points.at(-1).connections).toBe(8);
      for (const stage of ["commitMs", "deliveryMs"]) expect(total(points, (point) => point[stage])).toBeGreaterThan(0);
      expect(nodes.map(({ tier }: any) => tier).sort()).toEqual(server.nodes.map(({ role }) => role).sort());
      for (const node of nodes) expect(node.memoryBytes).toBeGreaterThan(1e7);
    });
  });

  test("users are found by the start of an id or a part of a name, with or without a profile", async () => {
    const app = "finding";
    const admin = server.admin({ app });
    await admin.call("updateProfile", { userId: "u1", name: "Ann de Wit" });
    await admin.call("updateProfile", { userId: "u2", name: "JOANNA 张", avatar: "wit.png" });
    await admin.createGroup(["ann", "ann😀", "anz", "erased"]);
    await server.connect("annie", { app });
    await admin.call("eraseUser", { userId: "erased" });
    await server.admin().call("updateProfile", { userId: "ann-elsewhere", name: "Ann" });
    const find = async (query: string) =>
      (await itemsOf(admin, "findUsers", { query, limit: 2 })).map(({ userId }) => userId);

    await eventually(async () => expect(await find("")).toEqual(["ann", "annie", "ann😀", "anz", "u1", "u2"]));
    expect(await find("ann")).toEqual(["ann", "annie", "ann😀", "u1", "u2"]);
    expect(await find("wit")).toEqual(["u1"]);
    expect(await find("张")).toEqual(["u2"]);
    for (const query of ["%", "_", "' or 1=1 --", "\0"]) expect(await find(query)).toEqual([]);
    expect(await outcome(find("x".repeat(257)))).toBe("TOO_LARGE");
  });

  test("a search by name goes on past the stretch that one call reads", async () => {
    const digits = `(${range(0, 9)
      .map((digit) => `SELECT ${digit} AS d`)
      .join(" UNION ALL ")})`;
    const id =
      mode === "cluster"
        ? "CONCAT('words/n', a.d, b.d, c.d, e.d, f.d)"
        : "'words/n' || a.d || b.d || c.d || e.d || f.d";
    await server.sql(
      `INSERT INTO users (user) SELECT ${id} FROM ${["a", "b", "c", "e", "f"].map((name) => `${digits} ${name}`).join()}`,
    );
    const admin = server.admin({ app: "words" });
    for (const userId of ["a", "y", "z"]) await admin.call("updateProfile", { userId, name: "Needle" });
    const first = await admin.call("findUsers", { query: "needle" });
    const second = await admin.call("findUsers", { query: "needle", cursor: first.nextCursor });
    expect([first, second]).toMatchObject([
      { items: [{ userId: "a" }] },
      { items: [{ userId: "y" }, { userId: "z" }], nextCursor: "" },
    ]);
  });

  test("conversations are found by id or name, unless they are deleted", async () => {
    const admin = server.admin({ app: "finding" });
    const names = { "hike-1": "Alps", "hike-2": "Deleted", other: "Weekend Hike", third: "Chess" };
    for (const [id, name] of Object.entries(names)) await admin.call("createRoom", { id, name });
    await admin.call("deleteConversation", { conversationId: "room:hike-2" });
    const find = async (query: string) =>
      (await itemsOf(admin, "findConversations", { kind: "room", query, limit: 1 })).map(
        ({ conversationId }) => conversationId,
      );
    expect(await find("hike")).toEqual(["room:hike-1", "room:other"]);
    expect(await find("")).toEqual(["room:hike-1", "room:other", "room:third"]);
    // That is the join policy, which is in the same column as the name.
    expect(await find("invite")).toEqual([]);
  });

  test("a user's conversations include the hidden ones, and their devices come without tokens", async () => {
    const [admin, bob] = [server.admin({ app: "devices" }), server.http("bob", { app: "devices" })];
    const conversationId = await bob.createGroup([]);
    await bob.send(conversationId, "hello");
    await bob.call("setPreferences", { conversationId, hidden: true });
    const keys = { p256dh: createECDH("prime256v1").generateKeys("base64url"), auth: "A".repeat(22) };
    await bob.call("registerDevice", { deviceId: "laptop", provider: "webpush", token: hook.url, ...keys });
    expect((await admin.call("listUserConversations", { userId: "bob" })).items).toMatchObject([
      { conversationId, hidden: true },
    ]);
    expect((await admin.call("listDevices", { userId: "bob" })).items).toEqual([
      { deviceId: "laptop", provider: "webpush", environment: "", registeredAt: expect.any(Number) },
    ]);
  });

  test("the word list is read from wherever it comes, and it or another can be tried", async () => {
    const admin = server.admin({ app: "words" });
    expect(await server.admin().call("getWordFilter")).toEqual({
      words: [],
      allowed: [],
      action: "mask",
      source: "none",
    });
    expect(await admin.call("getWordFilter")).toEqual({
      words: ["darn", "坏蛋"],
      allowed: [],
      action: "refuse",
      source: "file",
    });
    const text = "Darn it, heck";
    expect(await admin.call("tryWordFilter", { text })).toEqual({ matches: ["Darn"], masked: "**** it, heck" });
    const list = { words: ["heck", "it"], allowed: ["darn it"] };
    expect(await admin.call("tryWordFilter", { text, ...list })).toEqual({
      matches: ["heck"],
      masked: "Darn it, ****",
    });
    expect((await refusal(admin.call("tryWordFilter", { text, words: ["a\tb"] }))).message).toContain("words[0]");
    await admin.call("setWordFilter", list);
    expect(await admin.call("getWordFilter")).toEqual({ ...list, action: "refuse", source: "api" });
    expect((await admin.call("tryWordFilter", { text })).matches).toEqual(["heck"]);
  });

  test("acting on a report recalls, sanctions and resolves once, and shortens no sanction", async () => {
    const [trollId, bobId] = server.users("troll", "bob");
    const [admin, troll, bob] = [server.admin(), server.http(trollId), server.http(bobId)];
    const sent = await troll.send(bobId, "insult");
    const { reportId } = await bob.call("report", { conversationId: sent.conversationId, seq: sent.seq });
    const ofUser = await bob.call("report", { userId: trollId });
    expect(await outcome(admin.call("actOnReport", { reportId, recall: true, sanction: "flog" }))).toBe(
      "INVALID_FIELD",
    );
    expect(await outcome(admin.call("actOnReport", { ...ofUser, recall: true, sanction: "ban" }))).toBe(
      "INVALID_FIELD",
    );
    expect((await messageAt(bob, sent)).text).toBe("insult");

    const action = { reportId, recall: true, sanction: "silence", note: "n".repeat(1000) };
    expect(await admin.call("actOnReport", action)).toMatchObject({
      state: "resolved",
      note: action.note,
      message: { text: "insult" },
    });
    expect((await messageAt(bob, sent)).recalled).toBe(true);
    expect(await outcome(admin.call("actOnReport", { reportId, sanction: "ban" }))).toBe("TOO_LATE");
    await admin.call("actOnReport", { ...ofUser, sanction: "silence", durationMs: 1000 });
    expect(await admin.call("getUser", { userId: trollId })).toMatchObject({
      silencedUntil: Number.MAX_SAFE_INTEGER,
      bannedUntil: 0,
    });
  });

  test("the health has what status complains of, with its remedy, and nothing of another app", async () => {
    await server.admin({ app: "failing" }).send("bob", "for the feed");
    const ofAll = await followLink(await linkFromCommand(server, "chief", "--role", "viewer"));
    const ofFeed = async (caller: typeof ofAll | ReturnType<typeof server.admin>) =>
      (await caller.call("getHealth")).problems.filter(({ text }: any) => text.includes("feed webhook"));
    // Each node keeps its diagnosis for a while, so everyone asks the node that the operator's link leads to.
    const [problem] = await eventually(async () => {
      const problems = await ofFeed(server.admin({ app: "failing", node: 0 }));
      expect(problems).toMatchObject([{ app: "failing", remedy: expect.stringContaining("Repair the webhook") }]);
      return problems;
    });
    expect(await ofFeed(ofAll)).toHaveLength(1);
    expect(await ofFeed(server.admin({ node: 0 }))).toEqual([]);
    expect((await server.run(["status"])).output).toContain(problem.remedy);
  });
});
