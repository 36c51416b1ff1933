import type { Conversation } from "../../client/src/index.js";
import { AGING, expire } from "../support/aging.js";
import { describeStandalone, eventually, range, until } from "../support/index.js";
import { endHistoryAt, numbered, rejection, useClients, watchCalls } from "./clients.js";

const app = "aging";
const textsIn = ({ messages }: Conversation) => messages.map(({ text }) => text);

describeStandalone(
  "jumping and quotes in the SDK",
  { apps: { aging: AGING }, env: { TIDINGS_RETENTION_PAUSE_MS: 100 } },
  (server) => {
    const sdk = useClients(server);
    const backend = (method: string, params: object) => server.admin({ app }).call(method, params);

    /** A group in which Alice has written m2 to m`last`, each at its own `seq`. Bob has it open at its newest. */
    async function setUp(last: number) {
      const [aliceId, bobId] = server.users("alice", "bob");
      const alice = await server.connect(aliceId, { app });
      const { conversationId } = await backend("createGroup", { ownerId: aliceId, memberIds: [bobId] });
      const say = (texts: string[]) => Promise.all(texts.map((text) => alice.send(conversationId, text)));
      const sent = await say(numbered(2, last));
      await endHistoryAt(Number(sent.at(-1).sentAt));
      const bob = await sdk.fragile(bobId, { token: () => server.token(bobId, { app }) });
      const group = bob.conversation(conversationId);
      group.open();
      await until("the newest messages", () => !group.isLoading && group.messages.at(-1)?.seq === last);
      const change = (method: string, params: object) => alice.call(method, { conversationId, ...params });
      return { aliceId, bobId, bob, group, conversationId, say, change };
    }

    test("a jump loads only its surroundings, keeps them live, and pages forward until it is at the newest", async () => {
      const { bob, group, say, change } = await setUp(900);
      const calls = watchCalls();
      await group.loadAround(100);
      expect(textsIn(group)).toEqual(numbered(50, 150));
      expect([group.hasOlder, group.hasNewer, calls().filter((name) => name === "pull").length]).toEqual([
        true,
        true,
        2,
      ]);

      const updated: number[] = [];
      group.on("update", ({ seq }) => updated.push(seq));
      await change("edit", { seq: 100, text: "edited" });
      await change("recall", { seq: 101 });
      await change("react", { seq: 102, emoji: "👍" });
      await say(["new"]);
      await group.send("mine");
      await bob.waitForText("mine");
      expect(updated).toEqual([100, 101, 102]);
      expect(group.messages.slice(50, 53)).toMatchObject([{ text: "edited" }, { recalled: true }, { reactions: [{}] }]);
      expect([group.messages.length, group.info?.lastMessage?.text]).toEqual([101, "mine"]);

      await Promise.all([group.loadOlder(100), group.loadNewer(), group.loadNewer()]);
      expect([group.messages[0]!.seq, group.hasOlder, group.membershipChanges.length]).toEqual([2, false, 1]);
      while (group.hasNewer) await group.loadNewer(200);
      await say(["live"]);
      await bob.waitForText("live");
      expect(textsIn(group)).toEqual([...numbered(2, 99), "edited", "", ...numbered(102, 900), "new", "mine", "live"]);
    });

    test("the later of two jumps wins, one near the end stays live, and showNewest needs no call", async () => {
      const { group } = await setUp(900);
      await Promise.all([group.loadAround(300), group.loadAround(10)]);
      expect([textsIn(group), group.hasOlder]).toEqual([numbered(2, 60), false]);
      group.showNewest();
      expect([group.messages.at(-1)!.seq, group.hasNewer]).toEqual([900, false]);
      const seq = group.messages[0]!.seq - 10;
      await group.loadAround(seq);
      expect([textsIn(group), group.hasNewer]).toEqual([numbered(seq - 50, 900), false]);
      expect(await rejection(group.loadAround(-1))).toMatchObject({ reason: "INVALID_FIELD" });
    });

    test("quotes are fetched together, and follow edits, recalls and erasure, also across a reconnect", async () => {
      const { aliceId, bob, group, change } = await setUp(900);
      const calls = watchCalls();
      const quoted = () => [1, 2, 3, 4].map((seq) => group.messageAt(seq));
      expect(quoted()).toEqual([undefined, undefined, undefined, undefined]);
      await eventually(() => expect(quoted()).toMatchObject([null, { senderId: aliceId, text: "m2" }, {}, {}]));
      expect(group.messageAt(900)).toBe(group.messages.at(-1));
      expect(calls().filter((name) => name !== "ack")).toEqual(["getMessages"]);

      await change("edit", { seq: 2, text: "edited" });
      await eventually(() => expect(group.messageAt(2)?.text).toBe("edited"));
      await bob.cut();
      await change("recall", { seq: 3 });
      bob.network.heal();
      await eventually(() => expect(group.messageAt(3)).toMatchObject({ recalled: true, text: "" }));
      await backend("eraseUser", { userId: aliceId });
      await eventually(() => expect(quoted().map((message) => message?.text)).toEqual([undefined, "", "", ""]));
    });

    test("a quote and an excerpt lose what the reader clears, and what retention deletes", async () => {
      const { bob, group, conversationId } = await setUp(900);
      await group.loadAround(100);
      await eventually(() => expect([10, 200].map((seq) => group.messageAt(seq)?.text)).toEqual(["m10", "m200"]));
      await bob.cut();
      await expire(server, conversationId, 120);
      bob.network.heal();
      await eventually(() => expect(textsIn(group)).toEqual(numbered(121, 150)));
      expect([group.messageAt(10), group.messageAt(200)?.text, group.hasOlder]).toEqual([null, "m200", false]);
      await group.setPreferences({ clear: true });
      await eventually(() => expect([group.messages, group.messageAt(200), group.hasNewer]).toEqual([[], null, false]));
    });

    test("a former member, who gets no events, loses a recalled quote at the next sync", async () => {
      const { bobId, bob, group, conversationId, change } = await setUp(900);
      await eventually(() => expect(group.messageAt(5)?.text).toBe("m5"));
      await change("removeMembers", { userIds: [bobId] });
      await eventually(() => expect(group.info?.memberCount).toBe(0));
      await group.loadAround(5);
      await bob.cut();
      await backend("recall", { conversationId, seq: 5 });
      bob.network.heal();
      await eventually(() => expect(group.messageAt(5)).toMatchObject({ recalled: true }));
      expect(textsIn(group)).not.toContain("m5");
    });
  },
);

describeStandalone("the SDK, on a server with small pages", { env: { TIDINGS_MAX_PAGE_ITEMS: 8 } }, (server) => {
  const sdk = useClients(server);

  test("it lists, catches up and loads history", async () => {
    const [aliceId, bobId] = server.users("alice", "bob");
    const alice = await server.connect(aliceId);
    await Promise.all(range(1, 20).map(() => alice.createGroup([bobId])));
    const bob = await sdk.fragile(bobId);
    expect(bob.conversations).toHaveLength(20);
    await bob.cut();
    await Promise.all(numbered(1, 150).map((text) => alice.send(bobId, text)));
    bob.network.heal();
    await bob.waitForText("m150");
    expect(bob.texts).toEqual(numbered(1, 150));
    await endHistoryAt(bob.heard.at(-1)!.sentAt);
    const chat = (await sdk.ready(aliceId)).with(bobId);
    await chat.loadOlder(150);
    expect(textsIn(chat)).toEqual(numbered(1, 150));
  });
});
