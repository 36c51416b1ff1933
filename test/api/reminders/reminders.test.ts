import { readFileSync, writeFileSync } from "node:fs";
import { describeBothModes, eventually, range, type Setup } from "../../support/index.js";
import { ReminderReceiver } from "./receiver.js";

const AFTER_MS = 1500;
const SHOP = { app: "shop" };
const webhook = new ReminderReceiver();

beforeAll(() => webhook.start());
afterEach(() => expect(webhook.faults).toEqual([]));
afterAll(() => webhook.stop());

const setup: Setup = {
  nodes: { connect: 1, push: 1 },
  apps: { shop: {} },
  before({ env }) {
    const file = String(env.TIDINGS_APPS_FILE);
    const apps = JSON.parse(readFileSync(file, "utf8"));
    apps.shop.unreadReminder = { afterMs: AFTER_MS, url: webhook.url, secret: webhook.secret };
    writeFileSync(file, JSON.stringify(apps));
  },
};

describeBothModes("unread reminders", setup, (server) => {
  // Both modes use the same user ids.
  beforeAll(() => void webhook.arrivals.splice(0));

  const as = (userId: string) => server.admin({ ...SHOP, as: userId });
  /** Waits until every message so far has had its turn. */
  const drained = () => eventually(async () => expect(await server.sql("SELECT id FROM reminder_queue")).toEqual([]));

  test("an app without the setting queues nothing", async () => {
    await server.admin({ as: "alice" }).send("bob", "hello");
    expect(await server.sql("SELECT id FROM reminder_queue")).toEqual([]);
  });

  test("an online user is reminded once, and again only after reading", async () => {
    const [aliceId, bobId] = server.users("alice", "bob");
    await as(aliceId).call("updateProfile", { name: "Alice" });
    const bob = await server.connect(bobId, SHOP);
    const { conversationId, seq, messageId, sentAt } = await as(aliceId).send(bobId, "Is it still for sale?");
    const { payload, at } = await webhook.nth(bobId);
    expect(at - sentAt).toBeGreaterThanOrEqual(AFTER_MS);
    expect(payload).toEqual({
      id: expect.any(String),
      app: "shop",
      userId: bobId,
      conversationId,
      conversationName: "",
      seq,
      messageId,
      sentAt,
      senderId: aliceId,
      senderName: "Alice",
      type: "text",
      text: "Is it still for sale?",
      mentioned: false,
    });

    const second = await as(aliceId).send(bobId, "Hello?");
    await drained();
    await bob.call("markRead", { conversationId, seq: second.seq });
    await as(aliceId).send(bobId, "I will take it");
    expect((await webhook.nth(bobId, 1)).payload.id).not.toBe(payload.id);
    expect([webhook.texts(bobId), webhook.texts(aliceId)]).toEqual([["Is it still for sale?", "I will take it"], []]);
  });

  test("it follows the rules of notifications as they stand when it is due, but ignores a sign-out", async () => {
    const names = ["reads", "mutes", "named", "blocks", "leaves", "banned", "erased", "out", "private"] as const;
    const members = server.users(...names);
    const [reads, mutes, named, blocks, leaves, banned, erased, out, noPreviews] = members;
    const [alice, recalled, edited] = server.users("alice", "recalled", "edited");
    const admin = server.admin(SHOP);
    const conversationId = await as(alice).createGroup(members);
    // The outage gives the changes below all the time that they need.
    webhook.outage = { status: 503 };
    const { seq } = await as(alice).send(conversationId, "look", { mentions: [named] });
    const [oops, draft] = [await as(alice).send(recalled, "oops"), await as(alice).send(edited, "draft")];
    await as(alice).send(erased, "private");
    await Promise.all([
      as(reads).call("markRead", { conversationId, seq }),
      ...[mutes, named].map((userId) => as(userId).call("setPreferences", { conversationId, muted: true })),
      as(blocks).call("block", { userId: alice }),
      as(leaves).call("leave", { conversationId }),
      as(noPreviews).call("setNotifications", { previews: false }),
      as(alice).call("recall", { conversationId: oops.conversationId, seq: oops.seq }),
      as(alice).call("edit", { conversationId: draft.conversationId, seq: draft.seq, text: "final" }),
      admin.call("banUser", { userId: banned }),
      admin.call("eraseUser", { userId: erased }),
      admin.call("signOut", { userId: out }),
    ]);
    // After a refusal there is a pause, so the next attempt is decided after every change.
    await webhook.nth(out, webhook.for(out).length);
    webhook.outage = undefined;
    webhook.arrivals.length = 0;
    await drained();
    expect(Object.fromEntries(webhook.arrivals.map(({ to, payload }) => [to, payload.text]))).toEqual({
      [named]: "look",
      [out]: "look",
      [noPreviews]: "",
      [edited]: "final",
    });

    await admin.call("eraseUser", { userId: out });
    expect(await server.sql("SELECT seq FROM reminders WHERE user = ?", [`shop/${out}`])).toEqual([]);
  });

  test("a reply in a followed thread goes by that thread's read mark, and explain knows of reminders", async () => {
    const [alice, bob] = server.users("alice", "bob");
    const { conversationId, seq: threadSeq } = await as(bob).send(alice, "a question");
    const reply = (text: string) => as(alice).send(bob, text, { threadSeq });
    const first = await reply("first");
    await webhook.text(bob, "first");
    const second = await reply("second");
    await drained();
    const explained = [first, second].map(async ({ messageId }) => {
      const { steps } = await server.admin(SHOP).call("explain", { userId: bob, messageId });
      return steps.at(-1).code;
    });
    expect(await Promise.all(explained)).toEqual(["REMINDED", "ALREADY_REMINDED"]);

    await as(bob).call("markRead", { conversationId, threadSeq, seq: second.seq });
    await reply("third");
    await drained();
    expect(webhook.texts(bob)).toEqual(["first", "third"]);
    expect(new Set(webhook.for(bob).map(({ payload }) => payload.id)).size).toBe(2);
  });

  test("each member of a large group gets one, beside the users of small chats", async () => {
    const [alice, bob, carol] = server.users("alice", "bob", "carol");
    const members = range(1, 700).map((n) => `${alice}-member-${n}`);
    await as(alice).send(bob, "before");
    await server.admin(SHOP).call("createGroup", { id: alice, ownerId: alice, memberIds: members });
    await as(alice).send(`group:${alice}`, "to all");
    await as(alice).send(carol, "after");
    await drained();
    expect([bob, ...members, carol].filter((userId) => webhook.for(userId).length !== 1)).toEqual([]);
  });

  test("a reminder survives a crash, and a repeat has the same id", async () => {
    const [alice, bob, carol] = server.users("alice", "bob", "carol");
    webhook.hold(bob);
    await as(alice).send(bob, "unanswered");
    const first = await webhook.nth(bob);
    await as(alice).send(carol, "not yet due");
    await Promise.all(server.tier("logic").map((node) => node.kill()));
    await Promise.all(server.tier("logic").map((node) => node.start()));
    await webhook.text(carol, "not yet due");
    expect((await webhook.nth(bob, 1)).payload).toEqual(first.payload);
  });
});
