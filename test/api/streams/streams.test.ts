import { describeBothModes, eventually, range, type Setup, TRANSPORTS } from "../../support/index.js";
import { endOf, messageAt, openStream, party, reasonOf, writeWordList } from "../../support/content.js";
import { FREQUENT_RETENTION } from "../../support/aging.js";

const setup: Setup = {
  nodes: { connect: 1, push: 1 },
  apps: {
    hasty: { editWindowMs: 0, recallWindowMs: 0 },
    impatient: { editWindowMs: 0, recallWindowMs: 0, streamIdleMs: 6000 },
    brief: { streamLifeMs: 2000 },
    masking: { wordFilter: { file: "words.txt" } },
  },
  env: { ...FREQUENT_RETENTION, TIDINGS_STREAM_CACHE_BYTES: 1 << 20 },
  before: writeWordList,
};

describeBothModes("streams", setup, (server) => {
  test.each(TRANSPORTS)("pieces sent over %s arrive live, and history holds one message", async (transport) => {
    const { bob, carol, aliceId, conversationId } = await party(server);
    const alice = await server.enter(transport, aliceId);
    const stream = await openStream(alice, conversationId, "你");
    await alice.call("appendStream", { ...stream, text: "好🙂" });
    await alice.call("appendStream", { ...stream, text: "!", offset: 10 });
    expect(await messageAt(server.http(aliceId), stream)).toMatchObject({ text: "你好🙂!", streaming: true });
    expect(await reasonOf(alice.call("edit", { ...stream, text: "x" }))).toBe("FORBIDDEN");
    expect((await alice.call("finishStream", stream)).seq).toBeGreaterThan(stream.seq);

    for (const reader of [bob, carol]) {
      expect(await endOf(reader, stream)).toEqual({
        seq: stream.seq,
        text: "你好🙂!",
        streaming: false,
        interrupted: false,
        editedAt: 0,
        mentions: [],
        mentionAll: false,
      });
      expect(reader.received("streamPiece")).toEqual([
        { ...stream, offset: 3, text: "好🙂" },
        { ...stream, offset: 10, text: "!" },
      ]);
    }
    const messages = (await bob.history(conversationId)).flatMap((event) => event.message ?? []);
    expect(messages).toMatchObject([{ text: "你好🙂!", streaming: false, editedAt: 0 }]);
    expect(await alice.call("finishStream", stream)).toEqual({ seq: 0 });
    expect(await reasonOf(alice.call("appendStream", { ...stream, text: "x" }))).toBe("STREAM_CLOSED");
    expect(await reasonOf(alice.call("finishStream", { ...stream, text: "other" }))).toBe("STREAM_CLOSED");
  });

  test("500 appends and a finish, sent without waiting, keep their order and make few events", async () => {
    const { alice, bob, bobId } = await party(server);
    const stream = await openStream(alice, bobId);
    const pieces = range(1, 500).map((n) => `${n} `);
    const startedAt = Date.now();
    const appends = pieces.map((text) => alice.call("appendStream", { ...stream, text }));
    const [finished] = await Promise.all([alice.call("finishStream", stream), ...appends]);
    expect(finished.seq - stream.seq).toBeLessThanOrEqual(2 + (Date.now() - startedAt) / 1000);
    expect((await endOf(bob, stream)).text).toBe(pieces.join(""));
    expect(bob.received("streamPiece").map(({ text }) => text)).toEqual(pieces);
  });

  test("offsets make a repeat harmless and a gap known, and the finish may replace the text", async () => {
    const { alice, bob, conversationId } = await party(server);
    const stream = await openStream(alice, conversationId);
    const append = (offset: number, text: string) => alice.call("appendStream", { ...stream, offset, text });
    await append(0, "ab");
    await append(0, "ab");
    await append(1, "bé");
    expect(await reasonOf(append(5, "x"))).toBe("STREAM_GAP");
    expect(await reasonOf(append(3, "é"))).toBe("INVALID_FIELD");
    expect((await messageAt(bob, stream)).text).toBe("abé");
    await alice.call("finishStream", { ...stream, text: "whole" });
    expect(await endOf(bob, stream)).toMatchObject({ text: "whole", interrupted: false });
    expect((await messageAt(bob, stream)).editedAt).toBeGreaterThan(0);
    expect(await alice.call("finishStream", { ...stream, text: "whole" })).toEqual({ seq: 0 });
  });

  test("only the sender appends, and pieces reach nobody who cannot see the message", async () => {
    const { alice, bob, carol, dave, carolId, daveId, conversationId } = await party(server);
    const stream = await openStream(alice, conversationId);
    for (const method of ["appendStream", "finishStream"]) {
      expect(await reasonOf(bob.call(method, { ...stream, text: "x" }))).toBe("FORBIDDEN");
      expect(await reasonOf(dave.call(method, { ...stream, text: "x" }))).toBe("NOT_FOUND");
      expect(await reasonOf(alice.call(method, { conversationId, seq: 99 }))).toBe("MESSAGE_NOT_FOUND");
    }
    expect(await reasonOf(openStream(server.admin(), conversationId))).toBe("FORBIDDEN");
    await alice.call("addMembers", { conversationId, userIds: [daveId] });
    await alice.call("removeMembers", { conversationId, userIds: [carolId] });
    await alice.call("appendStream", { ...stream, text: "secret" });
    expect(JSON.stringify(await carol.history(conversationId))).not.toContain("secret");
    await alice.call("finishStream", stream);
    await dave.waitForEvent(await alice.send(conversationId, "after"));
    await carol.waitForEvent(await alice.send(carolId, "after"));
    await bob.waitFor("streamPiece");
    for (const outsider of [carol, dave]) expect(JSON.stringify(outsider.notifications)).not.toContain("secret");
  });

  test.each([
    ["silence", "SILENCED"],
    ["removeMembers", "NOT_MEMBER"],
    ["block", "BLOCKED"],
  ])("%s ends a stream with what members had seen", async (method, reason) => {
    const { alice, bob, aliceId, bobId, conversationId } = await party(server);
    const stream = await openStream(bob, method === "block" ? aliceId : conversationId);
    await bob.call("appendStream", { ...stream, text: "seen" });
    const params = { silence: { conversationId, userId: bobId }, removeMembers: { conversationId, userIds: [bobId] } };
    await alice.call(method, (params as any)[method] ?? { userId: bobId });
    expect([reason, "STREAM_CLOSED"]).toContain(await reasonOf(bob.call("appendStream", { ...stream, text: "more" })));
    expect([reason, "STREAM_CLOSED"]).toContain(await reasonOf(bob.call("finishStream", { ...stream, text: "more" })));
    expect(await endOf(alice, stream)).toMatchObject({ text: "seen", interrupted: true });
    expect(JSON.stringify(alice.notifications)).not.toContain("more");
  });

  test("a recall ends a stream, and so does the end of its conversation", async () => {
    const { alice, bob, conversationId } = await party(server);
    const [recalled, cut] = [await openStream(bob, conversationId), await openStream(bob, conversationId, "cut")];
    await bob.call("appendStream", { ...recalled, text: "oops" });
    await alice.call("recall", recalled);
    for (const method of ["appendStream", "finishStream"])
      expect(await reasonOf(bob.call(method, { ...recalled, text: "more" }))).toBe("MESSAGE_NOT_FOUND");
    expect(await messageAt(alice, recalled)).toMatchObject({ recalled: true, text: "", streaming: false });
    await alice.call("closeConversation", { conversationId });
    expect(await reasonOf(bob.call("appendStream", { ...cut, text: "more" }))).toBe("NOT_MEMBER");
    expect(await messageAt(alice, cut)).toMatchObject({ text: "cut", streaming: false, interrupted: true });
  });

  test("the content limit covers the whole stream", async () => {
    const { alice, bob, conversationId } = await party(server);
    const stream = await openStream(alice, conversationId, "", { data: Buffer.alloc(1024).toString("base64") });
    const text = "x".repeat(31 * 1024);
    await alice.call("appendStream", { ...stream, text });
    expect(await reasonOf(alice.call("appendStream", { ...stream, text: "y" }))).toBe("TOO_LARGE");
    expect(await endOf(bob, stream)).toMatchObject({ text, interrupted: true });
    const second = await openStream(alice, conversationId);
    expect(await reasonOf(alice.call("finishStream", { ...second, text: text + text }))).toBe("TOO_LARGE");
  });

  test("a stream that others push out of memory goes on from the database, given an offset", async () => {
    const { alice, bob, conversationId } = await party(server);
    const stream = await openStream(alice, conversationId, "first");
    await Promise.all(range(1, 12).map(() => openStream(alice, conversationId, "x".repeat(30_000))));
    expect(await reasonOf(alice.call("appendStream", { ...stream, text: "?" }))).toBe("STREAM_GAP");
    await alice.call("appendStream", { ...stream, text: " second", offset: 5 });
    await alice.call("finishStream", stream);
    expect((await endOf(bob, stream)).text).toBe("first second");
  });

  test("a stream that others push out of memory keeps its appended text when it is interrupted", async () => {
    const { alice, bob, conversationId } = await party(server);
    const stream = await openStream(alice, conversationId, "first");
    await alice.call("appendStream", { ...stream, text: " second" });
    await Promise.all(range(1, 12).map(() => openStream(alice, conversationId, "x".repeat(30_000))));
    await alice.call("finishStream", { ...stream, interrupted: true });
    expect(await endOf(bob, stream)).toMatchObject({ text: "first second", interrupted: true });
  });

  test("an abandoned stream is closed with what it had", async () => {
    const { alice, bob, conversationId } = await party(server, "impatient");
    const [left, never] = [await openStream(alice, conversationId), await openStream(alice, conversationId, "opening")];
    await alice.call("appendStream", { ...left, text: "half a thou" });
    expect(await endOf(bob, left)).toMatchObject({ text: "half a thou", editedAt: 0, interrupted: true });
    expect((await endOf(bob, never)).text).toBe("opening");
    expect(await reasonOf(alice.call("appendStream", { ...left, text: "ght" }))).toBe("STREAM_CLOSED");
  });

  test("a finish that does not go on from what was shown is an edit, and is refused as one", async () => {
    const { alice, bob, conversationId } = await party(server);
    await alice.call("updateConversation", { conversationId, settings: { forbidEdits: true } });
    const stream = await openStream(bob, conversationId, "I will ");
    await bob.call("appendStream", { ...stream, text: "pay 100" });
    for (const text of ["I will pay 1", "I will not pay", ""])
      expect(await reasonOf(bob.call("finishStream", { ...stream, text }))).toBe("FORBIDDEN");
    await bob.call("finishStream", { ...stream, text: "I will pay 100 today" });
    expect(await endOf(alice, stream)).toMatchObject({ text: "I will pay 100 today", editedAt: 0, interrupted: false });

    const hasty = await party(server, "hasty");
    const late = await openStream(hasty.bob, hasty.conversationId, "said");
    expect(await reasonOf(hasty.bob.call("finishStream", { ...late, text: "unsaid" }))).toBe("TOO_LATE");
  });

  test("a sender can say that the text is not the whole, and an edit takes that back", async () => {
    const { alice, bob, conversationId } = await party(server);
    const stream = await openStream(alice, conversationId, "half", { mentions: ["x"], data: "AQI=" });
    await alice.call("finishStream", { ...stream, interrupted: true });
    expect(await endOf(bob, stream)).toMatchObject({ text: "half", interrupted: true, mentions: ["x"], data: "AQI=" });
    expect(await reasonOf(alice.call("appendStream", { ...stream, text: "x", offset: 4 }))).toBe("STREAM_CLOSED");
    await alice.call("edit", { ...stream, text: "whole" });
    expect(await messageAt(bob, stream)).toMatchObject({ text: "whole", interrupted: false });
  });

  test("appends do not keep a stream open beyond its longest life", async () => {
    const { alice, bob, conversationId } = await party(server, "brief");
    const stream = await openStream(alice, conversationId, "forever");
    await eventually(async () => expect(await reasonOf(alice.call("appendStream", stream))).toBe("STREAM_CLOSED"));
    expect(await endOf(bob, stream)).toMatchObject({ text: "forever", interrupted: true });
  });

  /** While two starting nodes find each other, a conversation's owner may move, which rightly gives STREAM_GAP. */
  const startOneLogicNode = () => server.tier("logic")[0]!.start();
  const startAllLogicNodes = () => Promise.all(server.tier("logic").map((node) => node.start()));

  test("a stop loses no acknowledged text, and readers learn of a sender who does not come back", async () => {
    const { alice, aliceId, conversationId } = await party(server, "masking");
    const [resumed, left] = [await openStream(alice, conversationId), await openStream(alice, conversationId)];
    // The filter holds the last character back, since it may begin a listed word.
    await Promise.all([resumed, left].map((stream) => alice.call("appendStream", { ...stream, text: "acked, 坏" })));
    await Promise.all(server.tier("logic").map((node) => node.stop()));
    await startOneLogicNode();

    const again = server.http(aliceId, { app: "masking" });
    expect((await messageAt(again, left)).text).toBe("acked, ");
    await again.call("appendStream", { ...resumed, text: "蛋!" });
    await again.call("finishStream", resumed);
    expect(await messageAt(again, resumed)).toMatchObject({ text: "acked, **!", interrupted: false });

    await eventually(async () =>
      expect(await messageAt(again, left)).toMatchObject({ streaming: false, interrupted: true }),
    );
    await again.call("appendStream", { ...left, text: "了, but late" });
    expect(await messageAt(again, left)).toMatchObject({ streaming: true, interrupted: false });
    await again.call("finishStream", left);
    expect(await messageAt(again, left)).toMatchObject({ text: "acked, 坏了, but late", streaming: false });
    await startAllLogicNodes();
  });

  test("after logic is killed, a stream goes on from its saved text, or is closed with it", async () => {
    const { alice, bob, aliceId, conversationId } = await party(server, "masking");
    const [resumed, left] = [await openStream(alice, conversationId), await openStream(alice, conversationId)];
    for (const stream of [resumed, left]) await alice.call("appendStream", { ...stream, text: "坏蛋!" });
    for (const { seq } of [resumed, left])
      await bob.waitFor("event", ({ edited }) => edited?.seq === seq && edited.text === "**!" && edited.streaming);
    await Promise.all(server.tier("logic").map((node) => node.kill()));
    // As if the idle time had passed.
    const key = "(SELECT conversation FROM conversations WHERE id = ?)";
    const abandon = `UPDATE streams SET due_at = 0 WHERE conversation = ${key} AND seq = ?`;
    await server.sql(abandon, [`masking/${conversationId}`, left.seq]);
    await startOneLogicNode();

    const again = server.http(aliceId, { app: "masking" });
    await eventually(async () => expect(await messageAt(again, left)).toMatchObject({ text: "**!", streaming: false }));
    expect(await reasonOf(again.call("finishStream", resumed))).toBe("STREAM_GAP");
    await again.call("appendStream", { ...resumed, text: " more", offset: 7 });
    await again.call("finishStream", resumed);
    expect(await messageAt(again, resumed)).toMatchObject({ text: "**! more", streaming: false });
    await startAllLogicNodes();
  });
});
