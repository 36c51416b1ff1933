import { eventually, range } from "../../support/index.js";
import { DELAY_MS, DELAYED, describeNotifications, PROMPT } from "./fixture.js";

// The online cache plays no part here, so each mode runs with only one cache mode.
describeNotifications("delays, bursts and retries", { standalone: ["lru"], cluster: ["full"] }, (fixture) => {
  const { webhook } = fixture;

  test("a burst collapses into few notifications, the newest last, and loses no mention or urgent message", async () => {
    const { server } = fixture;
    const [alice, bob, muted, back] = server.users("alice", "bob", "muted", "back");
    const writer = await server.connect(alice);
    const conversationId = await writer.createGroup([bob, muted, back]);
    await server.http(muted).call("setPreferences", { conversationId, muted: true });
    const startedAt = Date.now();
    for (const number of range(1, 40)) {
      await writer.send(conversationId, `m${number}`, { mentions: number === 10 ? [muted] : [] });
      if (number === 1) await webhook.nth(bob);
      if (number === 20) await server.admin().send(conversationId, "alarm", { urgent: true });
    }
    await server.connect(back);
    // A job that has just found them offline covers whatever is sent until it is checked.
    await fixture.flush();
    await writer.send(conversationId, "m41");
    const pauses = Math.ceil((Date.now() - startedAt) / 2000);
    await Promise.all([webhook.text(bob, "m41"), webhook.text(bob, "alarm"), webhook.text(muted, "m10")]);
    await fixture.flush();

    const texts = webhook.texts(bob).filter((text) => text !== "alarm");
    expect([texts[0], texts.at(-1)]).toEqual(["m1", "m41"]);
    expect(texts.length).toBeLessThanOrEqual(2 + pauses);
    expect(webhook.texts(muted)).toEqual(["m10"]);
    expect(webhook.texts(back)).not.toContain("m41");
  });

  test("after the app's delay, only those who still should are notified; an urgent message does not wait", async () => {
    const { server } = fixture;
    const names = ["waits", "reads", "mutes", "blocks", "removed", "banned", "signedOut"] as const;
    const users = server.users(...names);
    const [waits, reads, mutes, blocks, removed, banned, signedOut] = users;
    const [alice, hurried] = server.users("alice", "hurried");
    const [as, admin] = [(userId: string) => server.http(userId, DELAYED), server.admin(DELAYED)];
    const conversationId = await as(alice).createGroup(users);
    const { seq, sentAt } = await as(alice).send(conversationId, "later");
    await Promise.all([
      as(reads).call("markRead", { conversationId, seq }),
      as(mutes).call("setPreferences", { conversationId, muted: true }),
      as(blocks).call("block", { userId: alice }),
      as(alice).call("removeMembers", { conversationId, userIds: [removed] }),
      admin.call("banUser", { userId: banned }),
      admin.call("signOut", { userId: signedOut }),
      admin.call("send", { to: hurried, clientId: "1", text: "now", urgent: true }),
    ]);
    const [late, urgent] = await Promise.all([webhook.nth(waits), webhook.nth(hurried)]);
    expect(late.at - sentAt).toBeGreaterThanOrEqual(DELAY_MS);
    expect(urgent.payload).toMatchObject({ urgent: true, senderId: "" });
    expect(urgent.at).toBeLessThan(late.at);
    await fixture.flush();
    expect(users.filter((user) => webhook.for(user).length > 0)).toEqual([waits]);
  });

  test("a message that is recalled while the worker is held is in no notification", async () => {
    const [aliceId, bob] = fixture.server.users("alice", "bob");
    const alice = fixture.server.http(aliceId, PROMPT);
    const release = webhook.hold(bob);
    await alice.send(bob, "first");
    await webhook.nth(bob);
    await alice.send(bob, "second");
    const { conversationId, seq } = await alice.send(bob, "regret");
    await alice.call("recall", { conversationId, seq });
    release();
    await webhook.text(bob, "second");
    await fixture.flush();
    expect(webhook.texts(bob)).toEqual(["first", "second"]);
  });

  test("a failed webhook is tried again after Retry-After with the same id, unless the message was recalled", async () => {
    const [aliceId, bob, carol] = fixture.server.users("alice", "bob", "carol");
    const alice = fixture.server.http(aliceId, PROMPT);
    const release = webhook.hold(carol);
    const { conversationId, seq } = await alice.send(carol, "regret");
    await webhook.nth(carol);
    await alice.call("recall", { conversationId, seq });
    release({ status: 500 });

    webhook.script(bob, { status: 429, headers: { "retry-after": "2" } });
    await alice.send(bob, "again");
    const [first, second] = await Promise.all([webhook.nth(bob, 0), webhook.nth(bob, 1)]);
    expect(second.payload).toEqual(first.payload);
    expect(second.at - first.at).toBeGreaterThanOrEqual(2000);
    await fixture.flush();
    expect(webhook.for(carol)).toHaveLength(1);
    expect(await fixture.metric("tidings_push_notifications_total", 'provider="webhook",outcome="retry"')).toBe(2);
  });

  test("a retry does not put an older message after a newer one", async () => {
    const [aliceId, bob] = fixture.server.users("alice", "bob");
    const alice = fixture.server.http(aliceId, PROMPT);
    const checked = () => fixture.metric("tidings_push_notices_checked_total", 'provider="webhook"');
    const before = await checked();
    webhook.script(bob, { status: 503 });
    await alice.send(bob, "older");
    await webhook.nth(bob);
    await alice.send(bob, "newer");
    await eventually(async () => expect(await checked()).toBeGreaterThanOrEqual(before + 3));
    await fixture.flush();
    expect(webhook.texts(bob).at(-1)).toBe("newer");
  });
});
