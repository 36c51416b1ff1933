import { FREQUENT_RETENTION } from "../../support/aging.js";
import { placesWith } from "../../support/content.js";
import { describeBothModes, eventually, range, refusal, type Setup } from "../../support/index.js";
import { callSession, followLink, linkFromCommand, secretOf, signInOperator } from "../../support/operators.js";
import { itemsOf, outcome } from "../../support/users.js";

const setup: Setup = {
  apps: { other: {}, bounded: { auditMaxEntries: 3 }, brief: { auditKeepMs: 1000 } },
  env: FREQUENT_RETENTION,
  nodes: { connect: 1, push: 1 },
};

describeBothModes("operators' sessions and the audit trail", setup, (server) => {
  const newLink = async (name: string, role = "viewer") =>
    (await server.admin().call("createConsoleLink", { name, role })).url;
  const trail = (filter: object, app?: string) => itemsOf(server.admin({ app }), "listAudit", { ...filter, limit: 2 });
  const adminUrls = () => server.tier("logic").map(({ adminUrl }) => adminUrl);

  test("a link signs in once, even when it is opened on every node at once, and its secret is stored nowhere", async () => {
    const secret = secretOf(await newLink("Zoë"));
    expect(await outcome(server.admin({ token: secret }).call("getTraffic"))).toBe("TOKEN_INVALID");
    const attempts = await Promise.allSettled(
      [...adminUrls(), ...adminUrls()].map((url) => callSession(url, "POST", secret)),
    );
    const sessions = attempts.flatMap((attempt) => (attempt.status === "fulfilled" ? [attempt.value] : []));
    expect(sessions).toMatchObject([{ name: "Zoë", role: "viewer", allApps: false, apps: ["default"] }]);
    const [{ token }] = sessions;
    for (const node of [0, 1]) expect(await outcome(server.admin({ token, node }).call("getTraffic"))).toBe("ok");
    expect(await outcome(callSession(adminUrls()[0]!, "POST", token))).toBe("TOKEN_INVALID");
    expect([...(await placesWith(server, secret)), ...(await placesWith(server, token))]).toEqual([]);
    expect(await trail({ operator: "Zoë" })).toMatchObject([{ kind: "signIn", role: "viewer", outcome: "OK" }]);
  });

  test("links and sessions expire, and their rows go", async () => {
    const { url, expiresAt } = await server.admin().call("createConsoleLink", { name: "late", role: "admin" });
    expect(expiresAt - Date.now()).toBeLessThanOrEqual(10 * 60_000);
    const operator = await followLink(await newLink("late"));
    await server.sql("UPDATE operator_sessions SET ends_at = ? WHERE name = 'late'", [Date.now() - 1]);
    expect((await refusal(followLink(url))).message).toContain("has expired");
    expect((await refusal(operator.call("getTraffic"))).message).toContain("session has ended");
    await eventually(async () =>
      expect(await server.sql("SELECT 1 FROM operator_sessions WHERE name = 'late'")).toEqual([]),
    );
  });

  test("a bad name, role or app is refused with its cause", async () => {
    const create = (params: object) => refusal(server.admin().call("createConsoleLink", params));
    expect((await create({ name: "a\nb", role: "admin" })).message).toMatch(/^name must be/);
    expect((await create({ name: "ann" })).message).toBe("role must be one of: viewer, moderator, admin.");
    expect(await linkFromCommand(server, "ann", "--app", "missing")).toContain('has no app "missing"');
    expect(await linkFromCommand(server, "ann", "--role", "king")).toContain("viewer, moderator, admin");
  });

  test("signing an operator out ends their sessions and links in that app, at once on every node", async () => {
    const [name] = server.users("leaver");
    const { token } = (await followLink(await newLink(name))).session;
    const unused = await newLink(name, "admin");
    const elsewhere = await followLink(await linkFromCommand(server, name, "--app", "other", "--role", "moderator"));
    expect(elsewhere.session).toMatchObject({ role: "moderator", apps: ["other"] });
    const listed = await itemsOf(server.admin(), "listOperatorSessions", { limit: 1 });
    expect(listed.flatMap((each) => (each.name === name ? [each.state] : [])).sort()).toEqual(["link", "session"]);

    const admin = await signInOperator(server, "admin");
    expect(await admin.call("signOutOperator", { name })).toEqual({ count: 2 });
    for (const node of [0, 1])
      expect(await outcome(server.admin({ token, node }).call("getTraffic"))).toBe("TOKEN_INVALID");
    expect(await outcome(followLink(unused))).toBe("TOKEN_INVALID");
    expect(await outcome(elsewhere.call("getTraffic"))).toBe("ok");
    expect((await trail({ operator: admin.session.name }))[0]).toMatchObject({
      method: "signOutOperator",
      details: { name },
    });
  });

  test("a role in all apps shows in each, and only its like or the command can end it", async () => {
    const [first, second] = await Promise.all(
      ["chief", "deputy"].map(async (name) => followLink(await linkFromCommand(server, name))),
    );
    expect(await trail({ operator: "chief" }, "other")).toMatchObject([
      { kind: "signIn", details: { allApps: "true" } },
    ]);
    for (const caller of [server.admin(), await signInOperator(server, "admin")])
      expect(await caller.call("signOutOperator", { name: "deputy" })).toEqual({ count: 0 });
    expect(await first!.call("signOutOperator", { name: "deputy" })).toEqual({ count: 1 });
    expect(await linkFromCommand(server, "chief", "--sign-out")).toBe(
      "Signed chief out. Sessions and links that ended: 1.",
    );
    for (const operator of [first!, second!]) expect(await outcome(operator.call("getTraffic"))).toBe("TOKEN_INVALID");
  });

  test("the trail says who did what to whom, with the outcome, and holds no message and no search", async () => {
    const [aliceId, bobId] = server.users("alice", "bob");
    const conversationId = await server.admin().createGroup([aliceId, bobId]);
    const { seq }: { seq: number } = await server.http(aliceId).send(conversationId, "whisper");
    const moderator = await signInOperator(server, "moderator");
    for (const limit of [1, 2]) await moderator.call("pull", { conversationId, limit });
    await moderator.call("search", { senderId: aliceId, query: "whisper" });
    await moderator.send(conversationId, "whisper less");
    await moderator.call("recall", { conversationId, seq });
    await outcome(moderator.call("recall", { conversationId, seq: 99 }));
    await moderator.call("ban", { conversationId, userIds: [aliceId, bobId], durationMs: 60_000, reason: "spam" });

    const entries = await trail({ conversationId });
    const ban = { kind: "change", method: "ban", details: { durationMs: "60000" }, reason: "spam", outcome: "OK" };
    expect(entries).toMatchObject([
      { ...ban, userId: bobId },
      { ...ban, userId: aliceId },
      { method: "recall", details: { seq: "99" }, outcome: "MESSAGE_NOT_FOUND" },
      { method: "recall", details: { seq: String(seq) }, outcome: "OK" },
      { method: "send", details: { seq: String(seq + 1) } },
      { kind: "read", method: "search", userId: aliceId },
      { kind: "read", method: "pull", operator: moderator.session.name, role: "moderator" },
    ]);
    expect(JSON.stringify(entries)).not.toContain("whisper");
    expect(await trail({ userId: aliceId, kind: "change" })).toEqual([entries[1]]);
    expect(await trail({ conversationId }, "other")).toEqual([]);
  });

  test("a request with absurd fields is refused as the backend's would be, and is recorded cut short", async () => {
    const admin = await signInOperator(server, "admin");
    const long = "😀".repeat(100_000);
    expect(await outcome(admin.call("silence", { conversationId: long, userId: long, reason: long }))).toMatch(
      /INVALID_FIELD|TOO_LARGE/,
    );
    const [entry] = await trail({ operator: admin.session.name, kind: "change" });
    expect(entry.outcome).toMatch(/INVALID_FIELD|TOO_LARGE/);
    expect(JSON.stringify(entry).length).toBeLessThan(3000);
  });

  test("nothing is read or changed while the trail cannot be written", async () => {
    const conversationId = await server.admin().createGroup([]);
    const admin = await signInOperator(server, "admin");
    await server.sql("ALTER TABLE audit RENAME TO audit_away");
    const outcomes = [
      await outcome(admin.call("pull", { conversationId })),
      await outcome(admin.send(conversationId, "hi")),
    ];
    await server.sql("ALTER TABLE audit_away RENAME TO audit");
    expect(outcomes).toEqual(["INTERNAL", "INTERNAL"]);
    expect(await server.admin().history(conversationId)).toHaveLength(1);
  });

  test("erasing a user removes what operators wrote about them, and leaves who erased them", async () => {
    const [userId, reporterId] = server.users("gone", "reporter");
    const admin = await signInOperator(server, "admin");
    const { reportId } = await server.http(reporterId).call("report", { userId });
    await admin.call("actOnReport", { reportId, sanction: "silence", note: "lives at 12 Elm Street" });
    expect(await trail({ userId })).toMatchObject([
      { reason: "lives at 12 Elm Street", details: { sanction: "silence" } },
    ]);
    await admin.call("eraseUser", { userId });
    expect(await trail({ userId })).toMatchObject([{ method: "eraseUser", outcome: "OK" }, { reason: "" }]);
    await eventually(async () => expect(await placesWith(server, "Elm Street")).toEqual([]));
  });

  test("the trail is bounded by count for each kind, and by age", async () => {
    const admin = await signInOperator(server, "admin", { app: "bounded" });
    await admin.createGroup([]);
    for (const n of range(1, 5)) await admin.call("exportUser", { userId: `user-${n}` });
    await signInOperator(server, "admin", { app: "brief" });
    await eventually(async () => {
      const kept = (await trail({ operator: admin.session.name }, "bounded")).map(({ userId, kind }) => userId || kind);
      expect(kept).toEqual(["user-5", "user-4", "user-3", "change", "signIn"]);
      expect(await trail({}, "brief")).toEqual([]);
    });
  });

  test("the console and the OpenAPI document are on logic's admin port, and on no other", async () => {
    const { adminUrl, httpUrl } = server.tier("logic")[0]!;
    const page = await fetch(`${adminUrl}/console`);
    expect([page.status, page.url]).toEqual([200, `${adminUrl}/console/`]);
    expect(page.headers.get("content-security-policy")).toMatch(/default-src 'none'.*frame-ancestors 'none'/);
    expect((await (await fetch(`${adminUrl}/openapi.json`)).json()).openapi).toBe("3.1.0");
    const socketUrl = new URL(server.tier("connect")[0]!.wsUrl.replace("ws:", "http:")).origin;
    for (const url of [httpUrl, socketUrl])
      for (const path of ["console/", "console/main.js", "openapi.json"])
        expect((await fetch(`${url}/${path}`)).ok).toBe(false);
    expect(await outcome(callSession(httpUrl, "POST", secretOf(await newLink("public"))))).toBe("UNKNOWN_METHOD");
  });
});
