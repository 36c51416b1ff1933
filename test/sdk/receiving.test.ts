import { memoryStore } from "../../client/src/index.js";
import { SyncEngine } from "../../client/src/sync/sync-engine.js";
import { describeBothModes, eventually, until } from "../support/index.js";
import { endHistoryAt, holdEvents, numbered, useClients, watchCalls } from "./clients.js";
import { expectChatThroughCuts } from "./cuts.js";

describeBothModes("receiving with the SDK", {}, (server) => {
  const sdk = useClients(server);

  /** Makes what `write` sends to a user history. A delivery that push made late would reach their next client as news. */
  async function writeHistory(userId: string, write: () => Promise<any[]>): Promise<void> {
    const witness = await server.connect(userId);
    const sent = await write();
    for (const each of sent) await witness.waitForEvent(each);
    await witness.close();
    await endHistoryAt(Math.max(...sent.map(({ sentAt }) => Number(sentAt))));
  }

  test("a message reaches the peer, the sender and the sender's other device, just as history has it", async () => {
    const [aliceId, bobId] = server.users("did:plc:张三%", "😀bob");
    const [bob, phone] = await Promise.all([sdk.ready(bobId), sdk.ready(aliceId)]);
    const alice = sdk.make(aliceId);
    const data = new Uint8Array([0, 255, 1]);
    const sent = await alice.with(bobId).send({ text: "\uFEFFhi 👋", type: "poll", data, mentions: [bobId, bobId] });

    const atBob = await bob.waitForText("\uFEFFhi 👋");
    expect(atBob).toMatchObject({
      type: "poll",
      seq: 1,
      messageId: sent.messageId,
      senderId: aliceId,
      mine: false,
    });
    expect([...atBob.data!]).toEqual([0, 255, 1]);
    for (const device of [alice, phone]) expect(await device.waitForText(atBob.text)).toEqual({ ...atBob, mine: true });
    expect(bob.with(aliceId)).toBe(bob.conversation(sent.conversationId));
    expect(bob.conversations).toEqual([bob.with(aliceId)]);
    expect([alice.unread, phone.unread, bob.unread]).toEqual([0, 0, 1]);
  });

  test("catching up on 500 while 50 more arrive gives 550, once each and in order", async () => {
    const [aliceId, bobId] = server.users("alice", "bob");
    const [alice, bob] = await Promise.all([server.connect(aliceId), sdk.fragile(bobId)]);
    await bob.cut();
    await Promise.all(numbered(1, 500).map((text) => alice.send(bobId, text)));

    // The slow network makes sure that the 50 arrive while pages are on their way.
    bob.network.delayMs = 30;
    bob.network.heal();
    await bob.waitForState("online");
    expect(bob.heard.length).toBeLessThan(500);
    for (const text of numbered(501, 550)) await alice.send(bobId, text);

    await bob.waitForText("m550");
    expect(bob.texts).toEqual(numbered(1, 550));
    expect(bob.with(aliceId).info).toMatchObject({ unread: 550, lastMessage: { text: "m550" } });
  });

  test("what came before the first start is history, which scrolls back without being emitted", async () => {
    const [aliceId, bobId] = server.users("alice", "bob");
    const alice = await server.connect(aliceId);
    await writeHistory(bobId, () => Promise.all(numbered(1, 120).map((text) => alice.send(bobId, text))));
    const bob = await sdk.ready(bobId);
    const chat = bob.with(aliceId);
    expect([chat.info?.unread, chat.messages, chat.hasOlder]).toEqual([120, [], true]);

    await Promise.all([chat.loadOlder(), alice.send(bobId, "m121")]);
    await bob.waitForText("m121");
    expect(chat.messages.map(({ text }) => text)).toEqual(numbered(71, 121));
    await Promise.all([chat.loadOlder(), chat.loadOlder()]);
    expect(chat.messages.map(({ text }) => text)).toEqual(numbered(1, 121));
    expect([chat.hasOlder, bob.texts]).toEqual([false, ["m121"]]);
    expect(chat.messages).toBe(chat.messages);
  });

  test("what is stored after the client was made is emitted, however late it connects", async () => {
    const [aliceId, bobId, carolId] = server.users("alice", "bob", "carol");
    const alice = await server.connect(aliceId);
    const group = await alice.createGroup([bobId]);
    await writeHistory(bobId, () => Promise.all([alice.send(bobId, "history"), alice.send(group, "history")]));
    let allow!: () => void;
    const allowed = new Promise<void>((resolve) => (allow = resolve));
    const bob = sdk.make(bobId, { token: () => allowed.then(() => server.token(bobId)) });
    await server.http(carolId).send(bobId, "in a new chat");
    // More than one page of the search for the first of them.
    await Promise.all(numbered(1, 150).map((text) => alice.send(bobId, text)));
    await alice.send(group, "in the group");
    allow();

    await eventually(() => expect(bob.heard).toHaveLength(152));
    expect(bob.texts.filter((text) => text.startsWith("m"))).toEqual(numbered(1, 150));
    expect(bob.texts).toEqual(expect.arrayContaining(["in a new chat", "in the group"]));
  });

  test("a message that is sent before ready is emitted, even if the first sync already has it", async () => {
    const [aliceId, bobId] = server.users("alice", "bob");
    const group = await server.http(aliceId).createGroup([bobId]);
    const network = await sdk.proxy();
    // The sends are stored while the answer to `sync` is on its way, and their events come after the list.
    network.delayMs = 50;
    const release = holdEvents();
    const alice = sdk.make(aliceId, { url: network.url });
    await Promise.all([alice.with(bobId).send("private"), alice.conversation(group).send("group"), alice.ready]);
    await release();
    await eventually(() => expect(alice.texts.toSorted()).toEqual(["group", "private"]));
    expect(alice.with(bobId).messages).toMatchObject([{ text: "private", status: "sent" }]);
  });

  test("with replayUnread, a first start emits what is unread", async () => {
    const [aliceId, botId] = server.users("alice", "bot");
    const alice = await server.connect(aliceId);
    await writeHistory(botId, () => Promise.all(["answered", "waiting"].map((text) => alice.send(botId, text))));
    await server.http(botId).call("markRead", { conversationId: `private:${aliceId}:${botId}`, seq: 1 });
    const bot = sdk.make(botId, { replayUnread: true });
    await bot.waitForText("waiting");
    expect(bot.texts).toEqual(["waiting"]);
  });

  test("a new member is not told an open history as news, live or after being offline", async () => {
    const [aliceId, bobId, carolId] = server.users("alice", "bob", "carol");
    const [alice, bob, carol] = await Promise.all([sdk.ready(aliceId), sdk.ready(bobId), sdk.fragile(carolId)]);
    const group = await alice.createGroup({ settings: { openHistory: true } });
    await group.send("old");
    await carol.cut();
    await group.members.add([bobId, carolId]);
    await group.send("new");
    carol.network.heal();

    for (const member of [bob, carol]) {
      await member.waitForText("new");
      await member.conversation(group.id).loadOlder();
      expect(member.texts).toEqual(["new"]);
      expect(member.conversation(group.id).messages.map(({ text }) => text)).toEqual(["old", "new"]);
    }
  });

  test("a membership that ends and begins again leaves a gap, and says so", async () => {
    const [aliceId, bobId] = server.users("alice", "bob");
    const [alice, bob] = await Promise.all([sdk.ready(aliceId), sdk.ready(bobId)]);
    const skipped: unknown[] = [];
    bob.on("skipped", (gap) => skipped.push(gap));
    const group = await alice.createGroup({ memberIds: [bobId] });
    await group.send("m2");
    await bob.waitForText("m2");
    await group.members.remove([bobId]);
    await eventually(() => expect(bob.conversations).toEqual([]));

    await group.send("secret");
    await group.members.add([bobId]);
    await group.send("m6");
    await bob.waitForText("m6");
    expect(bob.texts).toEqual(["m2", "m6"]);
    expect(skipped).toEqual([{ conversationId: group.id, fromSeq: 4, toSeq: 4 }]);
    await eventually(() => expect(bob.conversations.map(({ info }) => info?.unread)).toEqual([1]));
  });

  test("a later client on the same store shows history before it connects, and fetches only what changed", async () => {
    const [aliceId, bobId, carolId] = server.users("alice", "bob", "carol");
    const [alice, carol] = await Promise.all([server.connect(aliceId), server.connect(carolId)]);
    await writeHistory(bobId, () => Promise.all([alice.send(bobId, "a1"), carol.send(bobId, "c1")]));
    const store = memoryStore();
    const first = await sdk.fragile(bobId, { store });
    await first.with(aliceId).loadOlder();
    await first.close();
    await carol.send(bobId, "c2");

    first.network.blackHole();
    const calls = watchCalls();
    const second = sdk.make(bobId, { store, url: first.network.url });
    await until("the saved state", () => second.conversations.length === 2);
    expect([second.state, second.with(aliceId).messages[0]?.text]).toEqual(["connecting", "a1"]);
    first.network.heal();
    await second.ready;
    expect(second.texts).toEqual(["c2"]);
    expect(calls().filter((method) => method !== "ack")).toEqual(["hello", "sync"]);
  });

  test("a message that was stamped a day ahead does not keep its chat at the top", async () => {
    const [aliceId, bobId, carolId] = server.users("alice", "bob", "carol");
    const bob = await sdk.ready(bobId);
    await server.http(aliceId).send(bobId, "first");
    await bob.waitForText("first");
    jest.spyOn(SyncEngine.prototype, "receive").mockImplementationOnce(function (this: SyncEngine, id, seq, event) {
      this.receive(id, seq, { ...event!, sentAt: event!.sentAt + 24 * 60 * 60 * 1000 });
    });
    await server.http(aliceId).send(bobId, "ahead");
    await bob.waitForText("ahead");
    await server.http(carolId).send(bobId, "later");
    await bob.waitForText("later");
    expect(bob.conversations.map(({ info }) => info?.peerId)).toEqual([carolId, aliceId]);
  });

  test("on a network that keeps breaking, 800 messages arrive once each and in order", async () => {
    await expectChatThroughCuts(server, sdk, 4, 50);
  });

  test("a listener that throws or rejects is reported, and harms nothing", async () => {
    const [aliceId, bobId] = server.users("alice", "bob");
    const bob = await sdk.ready(bobId);
    const later: string[] = [];
    bob.on("message", () => JSON.parse("{"));
    bob.on("message", () => Promise.reject(new Error("later")));
    bob.with(aliceId).on("message", ({ text }) => later.push(text));
    await server.http(bobId).send(bobId, "elsewhere");
    for (const text of ["m1", "m2"]) await server.http(aliceId).send(bobId, text);

    await eventually(() => expect(bob.errors).toHaveLength(6));
    expect(later).toEqual(["m1", "m2"]);
    expect(new Set(bob.errors.splice(0).map(({ reason }) => reason))).toEqual(new Set(["LISTENER_FAILED"]));
  });
});
