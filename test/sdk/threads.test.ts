import { type Message, memoryStore } from "../../client/src/index.js";
import { describeStandalone, eventually } from "../support/index.js";
import { endHistoryAt, holdEvents, numbered, rejection, useClients } from "./clients.js";

const textsOf = ({ messages }: { messages: readonly Message[] }) => messages.map(({ text }) => text);

describeStandalone("threads, through the SDK", {}, (server) => {
  const sdk = useClients(server);

  async function newThread(bobOptions = {}) {
    const [aliceId, bobId, carolId] = server.users("alice", "bob", "carol");
    const [alice, bob] = await Promise.all([sdk.ready(aliceId), sdk.fragile(bobId, bobOptions)]);
    const group = await alice.createGroup({ memberIds: [bobId, carolId] });
    const { seq } = await group.send("root");
    await bob.waitForText("root");
    const atBob = bob.conversation(group.id);
    const storedSummary = async () =>
      (await alice.call("getMessages", { conversationId: group.id, seqs: [seq] })).items[0]!.message!.thread;
    return { alice, bob, carolId, group, atBob, seq, mine: group.thread(seq), his: atBob.thread(seq), storedSummary };
  }

  test("replies keep out of the timeline, and the root's summary follows them live", async () => {
    const { alice, bob, group, atBob, seq, mine, his, storedSummary } = await newThread();
    const updates: number[] = [];
    atBob.on("update", (message) => updates.push(message.seq));
    const sending = mine.send("one");
    expect([textsOf(mine), textsOf(group)]).toEqual([["one"], ["root"]]);
    const one = await sending;
    await bob.waitForText("one");
    expect(atBob.info).toMatchObject({ unread: 1, lastMessage: { text: "root", thread: { replyCount: 1 } } });
    const two = await his.send({ text: "two", alsoToTimeline: true });
    await bob.waitForText("two");
    await atBob.edit(two.seq, "two!");
    await mine.stream(["str", "eam"]);
    await group.recall(one.seq);
    await group.recall(seq);
    await eventually(() =>
      expect([textsOf(his), textsOf(atBob)]).toEqual([
        ["", "two!", "stream"],
        ["", "two!"],
      ]),
    );
    expect(his.root!.thread).toEqual(await storedSummary());
    expect(his.root!.thread).toMatchObject({ replyCount: 2, participantIds: [alice.userId, bob.userId] });
    expect(updates.filter((each) => each === two.seq)).toHaveLength(1);
    expect(group.thread(seq)).toBe(mine);
    expect((await rejection(group.thread(one.seq).send("nested"))).reason).toBe("INVALID_FIELD");
  });

  test("a new client pages the timeline and the thread apart, and shares its mark with other devices", async () => {
    const { bob, group, seq, mine, his } = await newThread();
    await his.follow();
    expect(his.isFollowing).toBe(true);
    const sent = await Promise.all(numbered(1, 120).map((text) => mine.send(text)));
    await bob.waitForText("m120");
    expect(his.unread).toBe(120);
    await endHistoryAt(sent.at(-1)!.sentAt);
    const phone = await sdk.ready(bob.userId);
    const thread = phone.conversation(group.id).thread(seq);
    const close = thread.open();
    await eventually(() => expect(textsOf(thread)).toEqual(numbered(71, 120)));
    await eventually(() => expect(textsOf(thread.conversation)).toEqual(["root"]));
    expect([thread.unread, thread.hasOlder, thread.root?.thread?.replyCount]).toEqual([120, true, 120]);
    expect((await phone.listThreads()).items).toMatchObject([{ root: { text: "root" }, lastReply: { text: "m120" } }]);

    await his.markRead(sent[9]!.seq);
    await eventually(() => expect(thread.unread).toBe(110));
    await thread.loadOlder(100);
    expect([textsOf(thread), thread.hasOlder]).toEqual([numbered(1, 120), false]);
    await thread.markRead();
    await eventually(() => expect(his.unread).toBe(0));
    expect(thread.conversation.info!.unread).toBe(1);
    await his.unfollow();
    await eventually(() => expect(thread.isFollowing).toBe(false));
    close();
  });

  test("what happens during a cut arrives, and what is written during it waits, each mark for its own place", async () => {
    const { bob, carolId, group, atBob, seq, mine, his, storedSummary } = await newThread();
    await his.send("mine");
    const seen = await mine.send("seen");
    await bob.waitForText("seen");
    const close = his.open();
    await eventually(() => expect(his.unread).toBe(1));
    await bob.cut();
    const waiting = [atBob.markRead(), his.markRead(seen.seq), his.send("offline")];
    await eventually(() => expect([his.unread, atBob.info!.unread]).toEqual([0, 0]));
    await group.recall((await mine.send("recalled")).seq);
    await server.http(carolId).send(group.id, "erased", { threadSeq: seq });
    await server.admin().call("eraseUser", { userId: carolId });
    bob.network.heal();
    await Promise.all(waiting);
    await eventually(() => expect(textsOf(his)).toEqual(["mine", "seen", "", "", "offline"]));
    await eventually(async () => expect(his.root!.thread).toEqual(await storedSummary()));
    expect((await bob.listThreads()).items).toMatchObject([{ readSeq: seen.seq, unread: 0 }]);
    close();
  });

  test("the store keeps replies for a start without a network, and a recall takes them from it", async () => {
    const store = memoryStore();
    const { bob, group, seq, mine, his } = await newThread({ store });
    await his.follow();
    const saved = await mine.send("saved");
    await bob.waitForText("saved");
    await bob.close();
    await group.recall(saved.seq);
    bob.network.cut();
    const again = sdk.make(bob.userId, { store, url: bob.network.url });
    const thread = again.conversation(group.id).thread(seq);
    await eventually(() => expect([textsOf(thread), thread.unread]).toEqual([["saved"], 1]));
    await eventually(() => expect(again.errors.splice(0)).toHaveLength(1));
    bob.network.heal();
    await eventually(() => expect([textsOf(thread), thread.root?.thread?.replyCount]).toEqual([[""], 0]));
  });

  test("a reply whose root is hidden is a plain message, live and in history", async () => {
    const { bob, group, atBob, seq, mine, his } = await newThread();
    await atBob.setPreferences({ clear: true });
    const { sentAt } = await mine.send("no root");
    await eventually(() => expect([textsOf(atBob), textsOf(his), his.root]).toEqual([["no root"], [], null]));
    await endHistoryAt(sentAt);
    const later = (await sdk.ready(bob.userId)).conversation(group.id);
    await later.loadOlder();
    expect(later.messages).toMatchObject([{ text: "no root", threadSeq: seq }]);
    expect([later.info!.unread, atBob.info!.unread]).toEqual([0, 0]);
  });

  test("a member who is removed follows no thread, and one who has come back meanwhile keeps what they follow", async () => {
    const { bob, group, atBob, seq, mine, his } = await newThread();
    await group.update({ openHistory: true });
    await his.follow();
    await mine.send("unread");
    await eventually(() => expect(his.unread).toBe(1));
    await group.members.remove([bob.userId]);
    await eventually(() => expect(atBob.membershipChanges.at(-1)?.action).toBe("removed"));
    expect([his.isFollowing, his.unread]).toEqual([false, 0]);

    await group.members.add([bob.userId]);
    await eventually(() => expect(atBob.info?.state).toBe("member"));
    await group.send("back");
    await bob.waitForText("back");
    const close = his.open();
    const release = holdEvents();
    await group.members.remove([bob.userId]);
    await group.members.add([bob.userId]);
    await server.http(bob.userId).call("followThread", { conversationId: group.id, threadSeq: seq });
    await eventually(() => expect(his.isFollowing).toBe(true));
    await release();
    await mine.send("followed again");
    await bob.waitForText("followed again");
    await eventually(() => expect([his.isFollowing, his.unread]).toEqual([true, 1]));
    close();
  });

  test("a private chat's sender, who gets no event, sees the same summary", async () => {
    const [aliceId, bobId] = server.users("alice", "bob");
    const chat = (await sdk.ready(aliceId)).with(bobId);
    const thread = chat.thread((await chat.send("root")).seq);
    await thread.send("reply");
    await eventually(() => expect([textsOf(chat), thread.root?.thread?.replyCount]).toEqual([["root"], 1]));
    expect(textsOf(thread)).toEqual(["reply"]);
  });
});
