import { newWebhookSecret, StreamBackend } from "../../support/backends.js";
import { at, put, useAttachmentsFolder } from "../../support/content.js";
import { oldestRelease } from "../../support/first-release.js";
import { describeBothModes, range, refusal, texts, TRANSPORTS } from "../../support/index.js";
import { about, befriend, createUsers, listed, outcome, pagesOf } from "../../support/users.js";

const LONGEST_APP = "x".repeat(32);
const apps = {
  friendly: { friendsOnly: true },
  guarded: { usersMay: { startPrivate: false } },
  small: { quotas: { chatsPerPair: 3 } },
  followed: { feedStream: true, webhookSecret: newWebhookSecret() },
  [LONGEST_APP]: {},
};
const setup = { apps, env: { TIDINGS_INBOX_THRESHOLD: 20 }, before: useAttachmentsFolder };

describeBothModes("several chats for one pair", setup, (server) => {
  test("the first one that is stored keeps release 0.1.0 out", async () => {
    const [alice, bob] = await createUsers(server, ["alice", "bob"]);
    await alice.send(bob.id, "in the main chat");
    await bob.call("block", { userId: alice.id });
    expect(await outcome(alice.send(bob.id, "refused", { about: "bike" }))).toBe("BLOCKED");
    expect(await oldestRelease(server)).toBe("0.1.0");
    await alice.send("carol", "stored", { about: "bike" });
    expect(await oldestRelease(server)).toBe("0.2.0");
  });

  test.each(TRANSPORTS)("each has its own log and unread count, over %s", async (transport) => {
    const [aliceId, bobId] = server.users("alice", "bob");
    const [alice, bob] = [await server.enter(transport, aliceId), await server.connect(bobId)];
    const main = `private:${aliceId}:${bobId}`;
    await alice.send(bobId, "hello");
    const first = await alice.send(bobId, "Is it sold?", { about: "bike:50%", clientId: "one" });
    expect(first).toMatchObject({ conversationId: `${main}:bike%3A50%25`, seq: 1 });
    expect(await alice.send(first.conversationId, "Is it sold?", { clientId: "one" })).toEqual(first);
    await bob.waitForEvent(first);
    await bob.send(aliceId, "Not yet", { about: "bike:50%" });
    await bob.waitForEvent(await alice.send(bobId, "And the lamp?", { about: "lamp", clientId: "one" }));

    expect(texts(await alice.history(first.conversationId))).toEqual(["Is it sold?", "Not yet"]);
    const { items } = await bob.call("listConversations");
    expect(items.map((each: any) => [each.about, each.kind, each.peerId, each.unread]).sort()).toEqual([
      ["", "private", aliceId, 1],
      ["bike:50%", "private", aliceId, 1],
      ["lamp", "private", aliceId, 1],
    ]);
    expect(await outcome(server.http("eve").history(first.conversationId))).toBe("NOT_FOUND");
  });

  test("a bad about or id is refused by name", async () => {
    const alice = server.http("alice");
    expect((await alice.send("bob", "fits", { about: "é".repeat(32) })).seq).toBe(1);
    for (const bad of [`${"é".repeat(32)}x`, "line\nbreak"])
      expect((await refusal(alice.send("bob", "hi", { about: bad }))).message).toMatch(/^about must be/);
    expect((await refusal(alice.send("private:alice:bob", "hi", { about: "x" }))).message).toMatch(/^about goes with/);
    for (const id of ["private:alice:bob:", "private:bob:alice:x", "private:alice:bob:x:y", "private:alice:bob:%41"])
      expect([id, await outcome(alice.send(id, "hi"))]).toEqual([id, "INVALID_FIELD"]);

    const longest = server.http("%".repeat(128), { app: LONGEST_APP });
    expect((await longest.send(":".repeat(127), "just fits", { about: "ab" })).seq).toBe(1);
    expect(await refusal(longest.send(":".repeat(127), "too long", { about: "abc" }))).toMatchObject({
      reason: "INVALID_FIELD",
      message: expect.stringContaining("would not fit"),
    });
  });

  test("files, typing, pins and receipts work as in the main chat, and a block stops them all", async () => {
    const [alice, bob] = await createUsers(server, ["alice", "bob"]);
    const newUpload = (more = { about: "bike" }) => alice.call("createUpload", { to: bob.id, size: 3, ...more });
    const { attachmentId, url } = await newUpload();
    await put(url, "abc");
    expect(await outcome(alice.send(bob.id, "", { type: "file", attachmentId }))).toBe("ATTACHMENT_NOT_FOUND");
    const sent = await alice.send(bob.id, "", { type: "file", attachmentId, about: "bike" });
    const { conversationId } = sent;
    const ask = about(conversationId);
    await alice.call("typing", { conversationId: `${conversationId}-unopened` });
    await ask(alice, "typing");
    expect(await bob.waitFor("typing", () => true)).toMatchObject({ conversationId });
    await bob.call("pin", at(sent));
    await bob.call("ack", { items: [at(sent)] });
    await alice.waitFor("receipt", (each) => each.conversationId === conversationId && each.deliveredSeq === 1);
    await bob.call("markRead", at(sent));
    await alice.waitFor("receipt", (each) => each.readSeq === 1);
    expect(await ask(alice, "getConversation")).toMatchObject({ peerReadSeq: 1, pinnedSeqs: [1] });

    await bob.call("block", { userId: alice.id });
    const attempts = () =>
      [
        alice.send(conversationId, "again"),
        bob.send(conversationId, "from the blocker"),
        alice.send(bob.id, "a new chat", { about: "lamp" }),
        newUpload(),
        ask(alice, "typing"),
        ask(alice, "edit", { seq: 1, text: "changed" }),
        ask(alice, "react", { seq: 1, emoji: "👍" }),
        ask(alice, "pin", { seq: 1, remove: true }),
      ].map(outcome);
    expect(await Promise.all(attempts())).toEqual(Array(8).fill("BLOCKED"));
    const { token } = await alice.call("sync");
    await ask(bob, "markRead", { seq: 2 });
    await alice.waitForEvent(await server.admin().send(alice.id, "after any receipt"));
    expect(alice.received("receipt").filter(({ readSeq }) => readSeq === 2)).toEqual([]);
    expect((await alice.call("sync", { token })).watermarks).toEqual([]);
    expect(await ask(alice, "getConversation")).toMatchObject({ peerReadSeq: 0, peerDeliveredSeq: 0 });
    expect((await alice.call("listConversations", { kind: "private" })).items[1].peerReadSeq).toBe(0);
    expect((await ask(alice, "readBy", { seq: 1 })).items).toEqual([]);

    await bob.call("unblock", { userId: alice.id });
    expect((await alice.call("sync", { token })).watermarks).toMatchObject([{ conversationId, peerReadSeq: 2 }]);
    expect(await Promise.all(attempts())).toEqual(Array(8).fill("ok"));
  });

  test("a block is one event, and governs every chat of a large account", async () => {
    const [alice, bob] = await createUsers(server, ["alice", "bob"]);
    const sendToAll = () => Promise.all(range(1, 60).map((n) => outcome(alice.send(bob.id, "hi", { about: `${n}` }))));
    for (let round = 0; round < 2; round++) {
      expect(await sendToAll()).toEqual(Array(60).fill("ok"));
      await bob.call("sync");
    }
    const events = await server.count("events");
    await bob.call("block", { userId: alice.id });
    expect(await server.count("events")).toBe(events + 1);
    expect(await sendToAll()).toEqual(Array(60).fill("BLOCKED"));
    expect(await bob.call("getUnreadTotal")).toEqual({ unread: 120 });
    expect(await listed(bob)).toHaveLength(60);
  });

  test("friendsOnly follows the friendship in every chat", async () => {
    const [alice, bob] = await createUsers(server, ["alice", "bob"], { app: "friendly" });
    const send = () => outcome(alice.send(bob.id, "hi", { about: "bike" }));
    expect(await send()).toBe("NOT_FRIENDS");
    await befriend(alice, bob);
    expect([await send(), await send()]).toEqual(["ok", "ok"]);
    await bob.call("removeFriend", { userId: alice.id });
    expect(await send()).toBe("NOT_FRIENDS");
  });

  test("without startPrivate, the backend opens each chat", async () => {
    const [alice, bob] = await createUsers(server, ["alice", "bob"], { app: "guarded" });
    await server.admin({ app: "guarded", as: alice.id }).send(bob.id, "opened", { about: "bike" });
    const outcomes = ["bike", "lamp", ""].map((about) => outcome(bob.send(alice.id, "hi", { about })));
    expect(await Promise.all(outcomes)).toEqual(["ok", "FORBIDDEN", "FORBIDDEN"]);
  });

  test("two users have only so many, unless the backend opens them", async () => {
    const app = "small";
    const [alice, bob] = await createUsers(server, ["alice", "bob"], { app });
    const open = (about: string, to = bob.id) => alice.send(to, "hi", { about });
    const first = await open("1");
    await open("2");
    await bob.send(alice.id, "hi", { about: "3" });
    expect(await refusal(open("4"))).toMatchObject({
      reason: "FULL",
      message: "Two users may have at most 3 chats with about (quotas.chatsPerPair).",
    });
    expect(await Promise.all([open("1"), open(""), open("4", "carol")].map(outcome))).toEqual(["ok", "ok", "ok"]);
    await server.admin({ app }).call("deleteConversation", { conversationId: first.conversationId });
    await open("4");
    expect(await outcome(open("1"))).toBe("FULL");
    expect((await server.admin({ app, as: alice.id }).send(bob.id, "hi", { about: "5" })).seq).toBe(1);

    // Each node keeps to the quota, and two nodes do not see what the other has yet to commit.
    const burst = await Promise.all(range(1, 40).map((n) => outcome(open(`${n}`, "dave"))));
    const opened = burst.filter((each) => each === "ok").length;
    expect(opened).toBeGreaterThanOrEqual(3);
    expect(opened).toBeLessThanOrEqual(3 * server.tier("logic").length);
  });

  test("the feed, an export and an erasure cover them, also those with the system", async () => {
    const app = "followed";
    const feed = new StreamBackend(server, { app });
    const backend = server.admin({ app });
    const [alice, bob] = await createUsers(server, ["alice", "bob"], { app });
    const sent = await alice.send(bob.id, "my address", { about: "bike" });
    const message = { about: "order-1", clientId: "1", text: "your order" };
    const notice = (await backend.call("sendToMany", { userIds: [alice.id], message })).items[0].result;
    expect(notice.conversationId).toBe(`private::${alice.id}:order-1`);
    expect(await about(notice.conversationId)(alice, "getConversation")).toMatchObject({ peerId: "", unread: 1 });
    expect(texts(await feed.upTo(sent))).toEqual(["my address"]);
    const parts = await pagesOf(backend, "exportUser", { userId: alice.id });
    expect(texts(parts.flatMap(({ events }) => events)).sort()).toEqual(["my address", "your order"]);

    await backend.call("eraseUser", { userId: alice.id });
    for (const { conversationId } of [sent, notice]) expect(texts(await backend.history(conversationId))).toEqual([""]);
  });
});
