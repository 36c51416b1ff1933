import { readFileSync } from "node:fs";
import { describeMode, range, seqs, texts, type TestServer } from "../support/index.js";
import { fileOf, jsonLines, KILLED_MIDWAY, refused, succeed, useInstallations } from "../support/installations.js";
import { APPS } from "../support/scenario.js";

const EXAMPLE = /```jsonl\n([^`]*)```/.exec(readFileSync("docs/operating/data.md", "utf8"))![1]!;
const T = Date.UTC(2015, 0, 1);
const CLUB = { conversationId: "group:club" };
const LONG = { conversationId: "group:long" };
const LONG_MESSAGES = 2500;

const said = (at: number, senderId: string, text: string, more: object = CLUB) => ({
  type: "message",
  senderId,
  sentAt: T + at,
  text,
  ...more,
});

/** A user who is named twice for one emoji has that reaction once. */
const REPEATED_REACTIONS = [
  { emoji: "👍", userIds: ["dan", 42] },
  { emoji: "👍", userIds: ["dan"] },
];

/** Newest first, as many systems give them. */
const CLUB_LINES = [
  { type: "read", ...CLUB, userId: "dan", at: T + 25 },
  said(50, "fay", "gone", { ...CLUB, id: "m5", recalled: true }),
  said(40, "a stranger", "third", { ...CLUB, id: "m4", mentions: ["dan"], editedAt: T + 45, replyTo: null }),
  said(20, "fay", "second", { ...CLUB, id: "m2", reactions: REPEATED_REACTIONS }),
  said(10, "fay", "first 😀", { ...CLUB, id: "m1", sentAt: "2015-01-01 01:00:00.010+01" }),
  { type: "member", ...CLUB, userId: 42, joinedAt: String(T + 15), leftAt: "2015-01-01T05:30:00.030+0530" },
  { type: "member", ...CLUB, userId: "dan", role: "admin" },
  { type: "member", ...CLUB, userId: "fay", role: "owner" },
  { type: "conversation", ...CLUB, name: "Club", settings: { slowModeMs: 1000 } },
  { type: "user", userId: "fay", dataJson: { level: 3 } },
  { type: "block", userId: "dan", blockedId: "fay" },
];

const THREADS = { conversationId: "group:threads" };
const THREAD_LINES = [
  { type: "conversation", ...THREADS, memberIds: ["jo", "kim"] },
  said(10, "jo", "root", { ...THREADS, id: "t1", thread: "t1" }),
  said(20, "kim", "read", { ...THREADS, id: "t2", thread: "t1" }),
  { type: "read", ...THREADS, userId: "jo", at: T + 25 },
  said(30, "kim", "gone", { ...THREADS, id: "t3", thread: "t1", recalled: true }),
  said(40, "kim", "for all", { ...THREADS, id: "t4", thread: "t2", alsoToTimeline: true }),
  said(50, "kim", "no root", { ...THREADS, id: "t5", thread: "missing" }),
];

const LONG_LINES = [
  { type: "conversation", ...LONG, ownerId: "gus", memberIds: ["hal"] },
  { type: "member", ...LONG, userId: "ivy", joinedAt: T + 2, leftAt: T + LONG_MESSAGES - 1 },
  { type: "read", ...LONG, userId: "hal", upTo: 1 },
  ...range(1, LONG_MESSAGES).map((id) =>
    said(id, "gus", String(id).padEnd(1000), { ...LONG, id, replyTo: id > 1 ? 1 : null }),
  ),
];

for (const mode of ["standalone", "cluster"] as const) {
  describeMode(mode, "history from another system", () => {
    const install = useInstallations();
    let server: TestServer;
    let path: string;
    const as = (userId: string) => server.admin({ as: userId });
    const listOf = async (userId: string) => (await as(userId).call("listConversations")).items;
    const itemsOf = async (userId: string, list: string) => (await as(userId).call("pullList", { list })).items;

    beforeAll(async () => {
      server = await install(mode, { apps: APPS });
      const clean = `${EXAMPLE}\n  \n${jsonLines([...LONG_LINES, ...CLUB_LINES, ...THREAD_LINES])}`;
      path = fileOf(server, `\uFEFF${clean.trimEnd().replaceAll("\n", "\r\n")}`);
      expect(await server.run(["import", path], KILLED_MIDWAY)).toMatchObject({ code: "SIGKILL" });
      const stored = await server.count("events");
      expect(stored > 100 && stored < LONG_MESSAGES).toBe(true);
      expect(await succeed(server, ["import", path])).toMatch(/Imported \d+ more messages/);
      const later = jsonLines([
        ...CLUB_LINES,
        said(60, "fay", "later", { ...CLUB, replyTo: "m1" }),
        said(60, "kim", "later", { ...THREADS, id: "t6", thread: "t4" }),
      ]);
      expect(await succeed(server, ["import", fileOf(server, later)])).toContain("Imported 2 messages");
      expect([await server.count("outbox"), await server.count("feed")]).toEqual([0, 0]);
      await server.start();
    });

    test("replies join their thread, also by way of another reply, and a read mark covers them", async () => {
      const { items } = await as("jo").call("listThreads");
      expect(items).toMatchObject([{ unread: 2, root: { message: { text: "root", thread: { replyCount: 3 } } } }]);
      const pull = async (part: object) => texts((await as("jo").call("pull", { ...THREADS, ...part })).items);
      expect(await pull({ threadSeq: items[0].threadSeq })).toEqual(["read", "", "for all", "later"]);
      expect(await pull({ timelineOnly: true })).toEqual(["root", "for all", "no root"]);
    });

    test("a line's dataJson becomes its data", async () => {
      const { items } = await as("dan").call("getProfiles", { userIds: ["fay"] });
      expect(items).toMatchObject([{ data: btoa('{"level":3}') }]);
    });

    test("the documented example gives its times, members, marks and friendship", async () => {
      expect(await listOf("bob")).toMatchObject([
        { conversationId: "group:hikers", unread: 1, lastMessage: { message: { text: "Hi, Carol" } } },
        { conversationId: "private:alice:bob", unread: 0, maxSeq: 3, readSeq: 3 },
      ]);
      expect(await listOf("alice")).toMatchObject([{ unread: 0 }, { unread: 1 }]);
      expect(await as("bob").history("private:alice:bob")).toMatchObject([
        { seq: 1, befriended: {} },
        { seq: 2, senderId: "alice", sentAt: Date.UTC(2021, 2, 4, 9), message: { text: "Lunch?" } },
        { seq: 3, senderId: "bob", message: { replyToSeq: 2 } },
      ]);
      expect(texts(await as("carol").history("group:hikers"))).toEqual(["Hi, Carol"]);
      expect(await itemsOf("bob", "friends")).toMatchObject([
        { id: "alice", friend: { since: Date.UTC(2020, 0, 5, 10) } },
      ]);
      expect(await itemsOf("carol", "groups")).toMatchObject([{ id: "group:hikers" }]);
      expect(await itemsOf("bob", "conversations")).toHaveLength(2);
      expect((await as("bob").call("getProfiles", { userIds: ["alice"] })).items).toMatchObject([{ name: "Alice" }]);
    });

    test("lines in any order are sorted by time, and a later file adds only what is new", async () => {
      const events = await as("dan").history(CLUB.conversationId);
      const times = events.map(({ sentAt }) => sentAt);
      expect(times).toEqual(times.toSorted((a, b) => a - b));
      expect(events.filter(({ message }) => message)).toMatchObject([
        { sentAt: T + 10, message: { text: "first 😀", clientId: "import:m1" } },
        { sentAt: T + 20, message: { reactions: [{ emoji: "👍", userIds: ["dan", "42"] }] } },
        { sentAt: T + 40, senderId: "a stranger", message: { editedAt: T + 45 } },
        { sentAt: T + 50, message: { text: "", recalled: true } },
        { sentAt: T + 60, message: { text: "later", replyToSeq: events.find(({ message }) => message).seq } },
      ]);
      expect(texts(await as("42").history(CLUB.conversationId))).toEqual(["second"]);
      expect([await listOf("42"), await itemsOf("42", "groups")]).toMatchObject([[], [{ removed: true }]]);
      expect(await listOf("dan")).toMatchObject([{ unread: 2, mentioned: true, role: "admin", memberCount: 2 }]);
      await expect(as("fay").send("dan", "hi")).rejects.toMatchObject({ reason: "BLOCKED" });
    });

    test("an import that was killed ends with each message once, in order", async () => {
      const events = await as("hal").history(LONG.conversationId);
      expect(seqs(events)).toEqual(range(1, LONG_MESSAGES + 3));
      expect(texts(events).map(Number)).toEqual(range(1, LONG_MESSAGES));
      expect(events.at(-1).message.replyToSeq).toBe(2);
      expect(events.at(-2).membersRemoved.userIds).toEqual(["ivy"]);
      expect(await listOf("hal")).toMatchObject([{ readSeq: 2, unread: 999, memberCount: 2 }]);
    });

    test("the next send follows on, reaches a sync, and has an id of its own", async () => {
      const { token } = await as("alice").call("sync");
      const imported = (await as("bob").history("private:alice:bob"))[1];
      const sent = await as("alice").send("bob", "native", { clientId: "71" });
      expect(sent.seq).toBe(4);
      const { conversations } = await as("alice").call("sync", { token });
      expect(conversations).toMatchObject([{ items: [{ seq: 4, message: { text: "native" } }] }]);
      expect(await server.admin().call("findMessage", { messageId: imported.message.messageId })).toEqual(imported);
      const repeated = "SELECT 1 FROM events WHERE message_id > 0 GROUP BY message_id HAVING COUNT(*) > 1";
      expect(await server.sql(repeated)).toEqual([]);
    });

    test("a finished file is not imported twice, and nothing goes before a conversation's end", async () => {
      await server.nodes[0]!.kill();
      const stored = await server.count("events");
      expect(await succeed(server, ["import", path])).toContain("imported already");
      const early = fileOf(server, jsonLines([said(70, "fay", "fine"), said(55, "fay", "too early")]));
      expect(await refused(server, ["import", early])).toContain("line 2: sentAt is before 2015-01-01T00:00:00.060Z");
      expect(await server.count("events")).toBe(stored);
    });
  });
}

describeMode("standalone", "bad lines of history", () => {
  const install = useInstallations();
  const chat = (more: object) => said(1, "a", "hi", { to: "b", ...more });

  async function expectProblems(cases: [line: object | string | Buffer, problem?: string][]) {
    const server = await install("standalone");
    const bytes = cases.map(([line]) =>
      Buffer.isBuffer(line) ? line : Buffer.from(typeof line === "string" ? line : JSON.stringify(line)),
    );
    const path = fileOf(server, Buffer.concat(bytes.flatMap((line) => [Buffer.from("\n"), line]).slice(1)));
    expect((await refused(server, ["import", path])).match(/line \d+: .*/g)).toEqual(
      cases.flatMap(([, problem], i) => (problem ? [expect.stringContaining(`line ${i + 1}: ${problem}`)] : [])),
    );
    expect([await server.count("events"), await server.count("users")]).toEqual([0, 0]);
  }

  test("those that are wrong in themselves are all named, and nothing is stored", () =>
    expectProblems([
      [chat({})],
      [""],
      ['{"type": "message",', "It is not JSON"],
      ["[]", "It is not a JSON object"],
      [Buffer.from(JSON.stringify(chat({ text: "café" })), "latin1"), "It is not UTF-8"],
      [{ type: "post" }, "type must be one of"],
      [chat({ sentAt: undefined }), "sentAt is missing"],
      [chat({ sentAt: T / 1000 }), "sentAt is before 1973"],
      [chat({ sentAt: T * 1000 }), "sentAt is in the future"],
      [chat({ sentAt: "2021-03-04 09:00" }), "sentAt must be epoch milliseconds, or a time with its zone"],
      [chat({ body: "hi" }), "body is not a field here"],
      [chat({ id: 2 ** 60 }), "id would lose digits"],
      [chat({ text: "\uD800" }), "text has a lone surrogate"],
      [chat({ to: "x".repeat(129) }), "to must be 1 to 128 bytes"],
      [chat(CLUB), "Give either conversationId or to"],
      [said(1, "a", "hi", { conversationId: "general" }), "conversationId must be group:<id>"],
      [{ type: "member", ...CLUB, userId: "a", joinedAt: T + 1, leftAt: T }, "leftAt is before joinedAt"],
      [{ type: "friendship", userId: "a", friendId: "a" }, "It names one user twice"],
    ]));

  test("a file whose lines end in CR alone is one bad line", () =>
    expectProblems([
      [jsonLines([chat({}), chat({})]).replaceAll("\n", "\r"), "It is not JSON: its lines end in CR alone"],
    ]));

  test("those that do not fit the rest are named too", () =>
    expectProblems([
      [{ type: "user", userId: "a", name: "A" }],
      [chat({ id: 1 })],
      [chat({ id: 1, text: "another" }), "Another message in private:a:b has the same id"],
      [chat({ text: "" }), "text is empty"],
      [chat({ text: "x".repeat(40_000) }), "The message's content"],
      [said(1, "c", "hi", { conversationId: "private:a:b" }), "senderId is not one of the users"],
      [said(1, "a", "hi", LONG), "group:long has no line of type conversation"],
      [{ type: "conversation", ...CLUB, memberIds: ["a"], settings: { capacity: 1 } }],
      [{ type: "conversation", ...CLUB }, "group:club has a line of type conversation already"],
      [{ type: "member", ...CLUB, userId: "b" }, "This group is full"],
    ]));
});
