import { describeStandalone, eventually, until } from "../support/index.js";
import { endHistoryAt, numbered, useClients, watchCalls } from "./clients.js";

describeStandalone("the SDK's state in a user interface", {}, (server) => {
  const sdk = useClients(server);

  test("everything keeps its identity, across a sync too, until it changes", async () => {
    const [aliceId, bobId, carolId, danId, erinId] = server.users("alice", "bob", "carol", "dan", "erin");
    const [alice, bob] = await Promise.all([sdk.fragile(aliceId), sdk.ready(bobId)]);
    const chat = alice.with(bobId);
    await alice.people.block(carolId);
    await alice.people.requestFriend(danId);
    await alice.people.requestFriend(bobId);
    await bob.people.acceptFriend(aliceId);
    await (await bob.createGroup()).members.invite([aliceId]);
    await bob.with(aliceId).send({ text: "hi", data: new Uint8Array([1]) });
    await alice.people.watch([bobId]);
    await eventually(() => expect([alice.invitations.length, chat.messages.length]).toEqual([1, 1]));
    await until("Bob's receipt, which changes the description", () => chat.info?.peerDeliveredSeq === 2);

    const { people } = alice;
    const read = (): Record<string, unknown> => ({
      conversations: alice.conversations,
      invitations: alice.invitations,
      unsent: alice.unsent,
      friends: people.friends,
      friendRequests: people.friendRequests,
      firstRequest: people.friendRequests[0],
      blocked: people.blocked,
      presence: people.presenceOf(bobId),
      messages: chat.messages,
      info: chat.info,
      lastMessage: chat.info!.lastMessage,
      typists: chat.typists,
    });
    let before = read();
    function changedSince(): string[] {
      const [earlier, now] = [before, read()];
      before = now;
      return Object.keys(now).filter((name) => now[name] !== earlier[name]);
    }

    expect(changedSince()).toEqual([]);
    await alice.cut();
    alice.network.heal();
    await chat.refresh();
    await people.watch([bobId]);
    expect(changedSince()).toEqual([]);

    await people.requestFriend(erinId);
    await until("the request", () => people.friendRequests.length === 2);
    expect(changedSince()).toEqual(["friendRequests"]);
    await chat.markRead();
    expect(changedSince()).toEqual(["info"]);
    bob.with(aliceId).setTyping();
    await until("the typist", () => chat.typists.length);
    expect(changedSince()).toEqual(["typists"]);
    await alice.cut();
    const reacting = chat.react(chat.messages[0]!.seq, "👍");
    expect(changedSince()).toEqual(["messages", "info", "lastMessage"]);
    expect(changedSince()).toEqual([]);
    alice.network.heal();
    await reacting;
  });

  test("a chat that is opened before the user is known stays the same object, and loads once", async () => {
    const [aliceId, bobId] = server.users("alice", "bob");
    const bob = await server.connect(bobId);
    const [{ sentAt }] = (await Promise.all(numbered(1, 120).map((text) => bob.send(aliceId, text)))).slice(-1);
    await endHistoryAt(Number(sentAt));
    const network = await sdk.proxy();
    network.cut();
    const alice = sdk.make(aliceId, { url: network.url });
    const chat = alice.with(bobId);
    chat.open()();
    const close = chat.open();
    await until("the first failure", () => alice.errors.pop());
    expect([alice.with(bobId) === chat, chat.isLoading]).toEqual([true, true]);

    network.heal();
    await eventually(() => expect([chat.messages.length, chat.isLoading]).toEqual([50, false]));
    close();
    chat.open();
    expect([chat.messages.length, chat.isLoading]).toEqual([50, false]);
  });

  test("presence subscriptions add up, in one call, and a user whom nobody follows is unknown again", async () => {
    const [aliceId, bobId, carolId] = server.users("alice", "bob", "carol");
    const [{ people }] = await Promise.all([sdk.ready(aliceId), sdk.ready(bobId)]);
    const calls = watchCalls();
    const stop = people.subscribe([bobId, carolId]);
    people.subscribe([bobId, ""]);
    const online = () => [bobId, carolId].map((userId) => people.presenceOf(userId)?.online);
    await eventually(() => expect(online()).toEqual([true, false]));
    expect(calls()).toEqual(["watchPresence"]);
    stop();
    await eventually(() => expect(online()).toEqual([true, undefined]));
  });
});
