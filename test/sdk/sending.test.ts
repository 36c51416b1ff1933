import { type Conversation, memoryStore } from "../../client/src/index.js";
import { describeStandalone, eventually, texts, until } from "../support/index.js";
import { numbered, rejection, useClients, watchCalls } from "./clients.js";

const statuses = ({ messages }: Conversation) => messages.map(({ text, status }) => `${text} ${status}`);

describeStandalone("sending with the SDK", { env: { TIDINGS_RATE_LIMIT: 20 } }, (server) => {
  const sdk = useClients(server);
  const stored = async (userId: string, { id }: Conversation) => texts(await server.admin({ as: userId }).history(id));

  test("messages written offline show as sending, and go out in order", async () => {
    const [aliceId, bobId] = server.users("alice", "bob");
    const alice = await sdk.fragile(aliceId);
    const chat = alice.with(bobId);
    await alice.cut();
    const sends = numbered(1, 3).map((text) => chat.send(text));
    expect(statuses(chat)).toEqual(["m1 sending", "m2 sending", "m3 sending"]);

    alice.network.heal();
    expect((await Promise.all(sends)).map(({ seq }) => seq)).toEqual([1, 2, 3]);
    await alice.waitForText("m3");
    expect(statuses(chat)).toEqual(["m1 sent", "m2 sent", "m3 sent"]);
  });

  test("a send whose answer is lost is stored once", async () => {
    const [aliceId, bobId] = server.users("alice", "bob");
    const [alice, bob] = await Promise.all([sdk.fragile(aliceId), sdk.ready(bobId)]);
    const calls = watchCalls();
    const lost = alice.network.atAnswerTo(() => true, "cut");
    const sending = alice.with(bobId).send("once");
    await Promise.all([lost, bob.waitForText("once")]);
    alice.network.heal();

    expect(await sending).toMatchObject({ seq: 1 });
    expect(calls().filter((method) => method === "send")).toHaveLength(2);
    expect(await stored(bobId, bob.with(aliceId))).toEqual(["once"]);
    await eventually(() => expect([alice.texts, statuses(alice.with(bobId))]).toEqual([["once"], ["once sent"]]));
  });

  test("the rate limit slows sends down without losing or reordering any", async () => {
    const [aliceId, bobId] = server.users("alice", "bob");
    const alice = await sdk.ready(aliceId);
    const calls = watchCalls();
    const wholeBurst = numbered(1, 210).map(() => alice.people.getProfiles([bobId]));
    await Promise.all([...wholeBurst, ...numbered(1, 20).map((text) => alice.with(bobId).send(text))]);
    expect(calls().filter((method) => method === "send").length).toBeGreaterThan(20);
    expect(await stored(bobId, alice.with(bobId))).toEqual(numbered(1, 20));
  });

  test("slow mode is waited out", async () => {
    const [aliceId, bobId] = server.users("alice", "bob");
    const [alice, bob] = await Promise.all([sdk.ready(aliceId), sdk.ready(bobId)]);
    const { id } = await alice.createGroup({ memberIds: [bobId], settings: { slowModeMs: 200 } });
    const [first, second] = await Promise.all(["m1", "m2"].map((text) => bob.conversation(id).send(text)));
    expect(second!.sentAt - first!.sentAt).toBeGreaterThanOrEqual(200);
  });

  test("a refused message shows as failed, and can be retried or discarded", async () => {
    const [aliceId, bobId] = server.users("alice", "bob");
    const [alice, bob] = await Promise.all([sdk.ready(aliceId), sdk.ready(bobId)]);
    const group = await alice.createGroup({ memberIds: [bobId] });
    const atBob = bob.conversation(group.id);
    await group.members.silence(bobId);
    const errors = await Promise.all(["m1", "m2"].map((text) => rejection(atBob.send(text))));
    expect(errors[0]).toMatchObject({ reason: "SILENCED", status: "PERMISSION_DENIED" });
    expect(statuses(atBob)).toEqual(["m1 failed", "m2 failed"]);

    await group.members.unsilence(bobId);
    const [first, second] = atBob.messages;
    atBob.discard(first!);
    await atBob.retry(second!);
    expect((await bob.waitForText("m2")).clientId).toBe(second!.clientId);
    expect(statuses(atBob)).toEqual(["m2 sent"]);
  });

  test("a send that times out or is aborted while it waits is never sent, and holds up no other", async () => {
    const [aliceId, bobId] = server.users("alice", "bob");
    const alice = await sdk.fragile(aliceId);
    const chat = alice.with(bobId);
    await alice.cut();
    const controller = new AbortController();
    const first = chat.send("first");
    const given = [chat.send("late", { timeoutMs: 50 }), chat.send("aborted", { signal: controller.signal })];
    const last = chat.send("last");
    controller.abort();
    const [late, aborted] = await Promise.all(given.map(rejection));
    expect([late!.reason, aborted!.reason]).toEqual(["TIMEOUT", "ABORTED"]);
    expect(late!.message).toContain("No connection");

    alice.network.heal();
    await Promise.all([first, last]);
    expect(await stored(bobId, chat)).toEqual(["first", "last"]);
  });

  test("what a closed client left unsent is sent by the next one on its store", async () => {
    const [aliceId, bobId] = server.users("alice", "bob");
    const store = memoryStore();
    const [alice, bob] = await Promise.all([sdk.fragile(aliceId, { store }), sdk.ready(bobId)]);
    await alice.cut();
    const sends = numbered(1, 12).map((text) => rejection(alice.with(bobId).send(text)));
    await alice.close();
    expect((await Promise.all(sends))[0]!.reason).toBe("CLOSED");

    alice.network.heal();
    await sdk.make(aliceId, { store, url: alice.network.url }).with(bobId).send("m13");
    await bob.waitForText("m13");
    expect(bob.texts).toEqual(numbered(1, 13));
  });

  test("a caller's own clientId makes a second send a repeat of the first", async () => {
    const [aliceId, bobId] = server.users("alice", "bob");
    const alice = await sdk.ready(aliceId);
    const first = await alice.with(bobId).send({ clientId: "order-1", text: "first" });
    expect(await alice.with(bobId).send({ clientId: "order-1", text: "second" })).toMatchObject({
      messageId: first.messageId,
    });
    await until("the message", () => alice.heard.length > 0);
    expect([alice.texts, statuses(alice.with(bobId))]).toEqual([["first"], ["first sent"]]);
  });

  test.each<[string, any, string, string]>([
    ["a misspelt field", { txt: "hi" }, "INVALID_FIELD", "txt"],
    ["a text that is no string", { text: { a: 1 } }, "INVALID_FIELD", "text must be of type string"],
    ["half an emoji", "\uD83D", "INVALID_FIELD", "lone surrogate"],
    ["data that is no bytes", { text: "hi", data: "abc" }, "INVALID_FIELD", "Uint8Array"],
    ["mentions that are no list", { text: "hi", mentions: "bob" }, "INVALID_FIELD", "array"],
    ["a negative seq", { text: "hi", replyToSeq: -1 }, "INVALID_FIELD", "replyToSeq"],
    ["a path for a file", { file: "/tmp/cat.png" }, "INVALID_FIELD", "Blob"],
    ["nothing", undefined, "INVALID_FIELD", "string"],
    ["more than a message holds", "x".repeat(40_000), "TOO_LARGE", "limit"],
    ["more than a frame holds", "x".repeat(300_000), "TOO_LARGE", "frame"],
  ])("%s is refused by name, and the connection goes on", async (_name, draft, reason, words) => {
    const [aliceId, bobId] = server.users("alice", "bob");
    const alice = await sdk.ready(aliceId);
    const states: string[] = [];
    alice.on("state", ({ state }) => states.push(state));
    const error = await rejection(alice.with(bobId).send(draft));
    expect([error.reason, error.message]).toEqual([reason, expect.stringContaining(words)]);
    expect(await alice.with(bobId).send("fine")).toMatchObject({ seq: 1 });
    expect(states).toEqual([]);
  });

  test("large messages to many conversations at once are split over frames", async () => {
    const [aliceId, ...peers] = server.users("alice", ...numbered(1, 20, "peer"));
    const alice = await sdk.ready(aliceId);
    const calls = watchCalls();
    await Promise.all(peers.map((peer) => alice.with(peer).send("x".repeat(30_000))));
    expect(calls().filter((method) => method === "send" || method === "hello")).toHaveLength(20);
  });
});
