import { at, openStream, party, reasonOf, sendFile, useAttachmentsFolder } from "../../support/content.js";
import { describeBothModes, eventually, range, seqs, texts, TRANSPORTS } from "../../support/index.js";
import { hitsOf, pagesOf, sendAll, sendNearMisses } from "./searching.js";

describeBothModes("search", { apps: { other: {} }, before: useAttachmentsFolder }, (server) => {
  test.each(TRANSPORTS)(
    "over %s, it finds texts and file names, newest first, with what matched",
    async (transport) => {
      const { alice, bobId, carolId, conversationId } = await party(server);
      await alice.send(conversationId, "The Café's menu");
      await alice.send(carolId, "a cafe that Bob cannot see");
      const file = await sendFile(alice, conversationId, "x", { name: "菜单 cafe.pdf" });
      const page = await (await server.enter(transport, bobId)).call("search", { query: "CAFE" });
      expect(page).toMatchObject({
        items: [at(file), { conversationId, message: { text: "The Café's menu" } }],
        matches: [
          { text: [], fileName: [{ start: 3, end: 7 }] },
          { text: [{ start: 4, end: 8 }], fileName: [] },
        ],
        nextCursor: "",
      });
    },
  );

  test("it covers thread replies, forwards, chats about something, and finished streams", async () => {
    const { alice, bob, bobId, conversationId } = await party(server);
    const root = at(await alice.send(conversationId, "quince"));
    const reply = await alice.send(conversationId, "quince jam", { threadSeq: root.seq });
    const forward = await alice.send(bobId, "", { forwardOf: root });
    const about = await alice.send(bobId, "quince tree", { about: "listing 7" });
    const stream = await openStream(alice, conversationId, "a ");
    await alice.call("finishStream", { ...stream, text: "a quince" });
    await alice.call("recall", root);
    const found = (await hitsOf(bob, { query: "quince" })).map(at);
    expect(found).toHaveLength(4);
    expect(found).toEqual(expect.arrayContaining([reply, forward, about, stream].map(at)));
  });

  test("the backend searches a conversation, what a user sees, or what a user sent, in its own app", async () => {
    const { alice, bob, aliceId, bobId, carolId, conversationId } = await party(server);
    await alice.send(conversationId, "plum 1");
    await bob.send(conversationId, "plum 2");
    await alice.send(carolId, "plum 3");
    await alice.call("setPreferences", { conversationId, clear: true });
    const find = async (params: object, app?: string) =>
      texts(await hitsOf(server.admin({ app }), { query: "plum", ...params })).sort();
    expect(await find({ conversationId })).toEqual(["plum 1", "plum 2"]);
    expect(await find({ userId: aliceId })).toEqual(["plum 3"]);
    expect(await find({ userId: bobId, senderId: aliceId })).toEqual(["plum 1"]);
    expect(await find({ senderId: aliceId })).toEqual(["plum 1", "plum 3"]);
    expect(await find({ senderId: aliceId }, "other")).toEqual([]);
    expect(await reasonOf(find({}))).toBe("INVALID_FIELD");
    expect(await reasonOf(bob.call("search", { query: "plum", userId: aliceId }))).toBe("FORBIDDEN");
  });

  test("a lobby is searched when it is named, and a deleted chat has only what came after", async () => {
    const { alice, bob, bobId } = await party(server);
    const lobby = await server.admin().call("createLobby", { id: bobId });
    await alice.send(lobby.conversationId, "fig in a lobby");
    const { conversationId } = await alice.send(bobId, "fig before");
    await server.admin().call("deleteConversation", { conversationId });
    await alice.send(bobId, "fig after");
    expect(texts(await hitsOf(bob, { query: "fig" }))).toEqual(["fig after"]);
    expect(texts(await hitsOf(bob, { query: "fig", conversationId: lobby.conversationId }))).toEqual([
      "fig in a lobby",
    ]);
  });

  test("no character is syntax, and a bad request says what is wrong", async () => {
    const { alice, conversationId } = await party(server);
    await alice.send(conversationId, "100% of a_b AND o'clock");
    for (const query of ["100%", "a_b", "AND", "o'clock", "+100 -of*", "(of) \\ ? \0"])
      expect([query, (await hitsOf(alice, { query })).length]).toEqual([query, 1]);
    for (const query of ["%", "_", "*", '"', "' OR 1=1 --", "of OR nothing"])
      expect([query, await hitsOf(alice, { query })]).toEqual([query, []]);

    const reasonFor = (params: object) => reasonOf(alice.call("search", { query: "a", ...params }));
    expect(await reasonFor({ query: " " })).toBe("INVALID_FIELD");
    expect(await reasonFor({ query: "a".repeat(257) })).toBe("TOO_LARGE");
    expect(await reasonFor({ limit: 101 })).toBe("TOO_LARGE");
    expect(await reasonFor({ cursor: "A".repeat(80) })).toBe("INVALID_FIELD");
  });

  test("pages neither repeat nor skip a hit while more arrive, and the last has no cursor", async () => {
    const { alice, aliceId, bobId, conversationId } = await party(server);
    const numbered = (name: string) => range(1, 600).map((n) => `pear ${name}${n}`);
    await sendAll(server.admin(), aliceId, { conversationId }, numbered("group"));
    await sendAll(server.admin(), aliceId, { to: bobId }, numbered("chat"));
    const first = await alice.call("search", { query: "pear", limit: 100 });
    await alice.send(conversationId, "pear, later");
    const rest = await pagesOf(alice, { query: "pear", limit: 100, cursor: first.nextCursor });
    expect(rest).toHaveLength(11);
    const found = texts([first, ...rest].flatMap(({ items }) => items));
    expect(found.filter((text) => text.includes("group"))).toEqual(numbered("group").reverse());
    expect(found.filter((text) => text.includes("chat"))).toEqual(numbered("chat").reverse());
  });

  test("one call's work has a bound, and its cursor leads on to the hit", async () => {
    const { alice, aliceId, conversationId } = await party(server);
    const wanted = await alice.send(conversationId, "lime green");
    await sendNearMisses(server.admin(), aliceId, { conversationId });
    for (const where of [{}, { conversationId }]) {
      const pages = await pagesOf(alice, { query: '"lime green"', ...where });
      expect(pages[0]).toMatchObject({ items: [], nextCursor: expect.stringMatching(/./) });
      expect(seqs(pages.flatMap(({ items }) => items))).toEqual([wanted.seq]);
    }
    const { items } = await alice.call("search", { query: "lime", limit: 100 });
    expect(items).toHaveLength(32);
  });

  test("an account of more than 5,000 conversations is searched whole", async () => {
    const [supportId] = server.users("support");
    for (let first = 0; first < 5100; first += 850) {
      const messages = range(first, first + 849).map((n) => ({
        senderId: `${supportId}-${n}`,
        message: { to: supportId, clientId: "1", text: n % 100 === 0 ? `ticket ${n}` : "hello" },
      }));
      await server.admin().call("sendBatch", { messages });
    }
    const found = texts(await hitsOf(server.http(supportId), { query: "ticket" }));
    expect(found.sort()).toEqual(
      range(0, 50)
        .map((n) => `ticket ${100 * n}`)
        .sort(),
    );
  });

  test("a stream's later text is found while it is still open", async () => {
    const { alice, bob, aliceId, conversationId } = await party(server);
    const stream = await openStream(alice, conversationId, "so far ");
    await sendAll(server.admin(), aliceId, { conversationId }, Array(40).fill("chatter"));
    await alice.call("appendStream", { ...stream, text: "medlar" });
    await eventually(async () => expect(seqs(await hitsOf(bob, { query: "medlar" }))).toEqual([stream.seq]));
  });
});
