// Makes each cause of a missed message or notification happen, and expects `explain` to name it.
import { connect } from "amqplib";
import { FREQUENT_RETENTION } from "../../support/aging.js";
import { encode, eventually, range, refusal } from "../../support/index.js";
import { ack } from "../presence/fixture.js";
import { BURST, codesOf, describeDeliveries, HOOK, PHONES, SLOW } from "./fixture.js";

const HOUR_MS = 3600_000;
const setup = {
  env: { ...FREQUENT_RETENTION, TIDINGS_MAX_DELIVERED_MEMBERS: 3 },
  apps: { brief: { retention: { private: { maxEvents: 1 } } } },
};

describeDeliveries("explain", setup, (fixture, mode) => {
  const { webhook, apns } = fixture;
  const as = fixture.as.bind(fixture);
  const explains = fixture.explains.bind(fixture);
  const recordsBeginAt = (time: number) =>
    fixture.server.sql("UPDATE installation SET value = ? WHERE name = 'recordingSince'", [`${time}`]);

  test("a message that arrives, step by step", async () => {
    const { server } = fixture;
    const [alice, bobId] = server.users("alice", "bob");
    const sent = await as(alice, HOOK).send(bobId, "the secret");
    const { conversationId, seq, messageId, sentAt } = sent;
    const codes = { access: "VISIBLE", connection: "OFFLINE", delivery: "NOT_ACKNOWLEDGED", read: "UNREAD" };
    const explanation = await explains(bobId, sent, { ...codes, notification: "SENT" }, HOOK);
    expect(explanation).toMatchObject({
      summary: `${bobId} was offline when it was sent, and no device has acknowledged it. A notification was sent to the webhook, which answered 200.`,
      ...{ conversationId, seq, messageId, sentAt, senderId: alice },
      attempts: [{ provider: "webhook", result: "sent", answer: "200", attempt: 1, seq }],
    });
    expect(JSON.stringify(explanation)).not.toContain("secret");

    const bob = await server.connect(bobId, { ...HOOK, acks: true });
    await ack(bob, sent);
    await explains(bobId, sent, { connection: "OFFLINE", delivery: "ACKNOWLEDGED", read: "UNREAD" }, HOOK);
    await bob.call("markRead", { conversationId, seq });
    const bySeq = await server.grpcAdmin(HOOK).call("explain", { userId: bobId, conversationId, seq });
    expect(bySeq.summary).toContain(`${bobId} has read it.`);
    await explains(alice, sent, { notification: "OWN_MESSAGE" }, HOOK);
  });

  test("why a user may not see a message", async () => {
    const { server } = fixture;
    const members = server.users("left", "removed", "banned", "cleared", "back", "outlaw", "former");
    const [left, removed, banned, cleared, back, outlaw, former] = members;
    const [alice, stranger, late, invited, asking] = server.users("alice", "stranger", "late", "invited", "asking");
    const owner = as(alice);
    const conversationId = await owner.createGroup(members);
    await owner.call("updateConversation", { conversationId, settings: { joinPolicy: "approval" } });
    await as(left).call("leave", { conversationId });
    await owner.call("removeMembers", { conversationId, userIds: [removed] });
    await owner.call("ban", { conversationId, userIds: [banned] });
    const [sent, oops] = [await owner.send(conversationId, "hello"), await owner.send(conversationId, "oops")];
    await owner.call("recall", { conversationId, seq: oops.seq });
    await as(cleared).call("setPreferences", { conversationId, clear: true });
    for (const userId of [back, former]) await as(userId).call("leave", { conversationId });
    await owner.call("addMembers", { conversationId, userIds: [late, back] });
    await owner.call("invite", { conversationId, userIds: [invited] });
    await as(asking).call("join", { conversationId });
    await owner.call("edit", { conversationId, seq: sent.seq, text: "edited" });
    await server.admin().call("banUser", { userId: outlaw });

    const causes = {
      [stranger]: "NOT_MEMBER",
      [invited]: "INVITED",
      [asking]: "REQUESTED",
      [late]: "JOINED_LATER",
      [left]: "LEFT",
      [removed]: "REMOVED",
      [banned]: "BANNED",
      [back]: "REJOINED",
      [cleared]: "CLEARED",
      [former]: "EDITED_AFTER_LEAVING",
      [outlaw]: "USER_BANNED",
    };
    for (const [userId, access] of Object.entries(causes)) {
      const { summary, steps } = await explains(userId, sent, { access });
      expect([steps[0].outcome, summary]).toEqual(["no", expect.stringContaining(steps[0].text)]);
    }
    await explains(former, oops, { access: "RECALLED" });
    await explains(stranger, await owner.send(late, "in private"), { access: "NOT_MEMBER" });
  });

  test("a lobby notifies nobody, and a closed one shows nothing", async () => {
    const [alice, bob] = fixture.server.users("alice", "bob");
    const admin = fixture.server.admin(HOOK);
    const { conversationId } = await admin.call("createLobby", { id: alice });
    const sent = await as(alice, HOOK).send(conversationId, "hello");
    await explains(bob, sent, { access: "VISIBLE", delivery: "NOT_TRACKED", notification: "LOBBY" }, HOOK);
    await admin.call("closeConversation", { conversationId });
    await explains(bob, sent, { access: "CLOSED" }, HOOK);
  });

  test("a message that retention deleted, or that never was", async () => {
    const BRIEF = { app: "brief" };
    const admin = fixture.server.admin(BRIEF);
    const { conversationId, seq, messageId } = await as("alice", BRIEF).send("bob", "old");
    await as("alice", BRIEF).send("bob", "new");
    await eventually(async () =>
      expect(codesOf(await admin.call("explain", { userId: "bob", conversationId, seq }))).toEqual({
        access: "DELETED",
      }),
    );
    const refusals = [{ messageId }, { conversationId, seq: 99 }, {}, { messageId, seq }, { messageId: "x" }].map(
      async (place) => (await refusal(admin.call("explain", { userId: "bob", ...place }))).reason,
    );
    const reasons = ["MESSAGE_NOT_FOUND", "MESSAGE_NOT_FOUND", "INVALID_FIELD", "INVALID_FIELD", "INVALID_FIELD"];
    expect(await Promise.all(refusals)).toEqual(reasons);
  });

  test.each(["closeConversation", "deleteConversation"])("an id that is used again after %s", async (method) => {
    const [id, former, member] = fixture.server.users("reused", "former", "member");
    const admin = fixture.server.admin(HOOK);
    const { conversationId } = await admin.call("createRoom", { id, memberIds: [former, member] });
    const old = await as(former, HOOK).send(conversationId, "old");
    await explains(member, old, { access: "VISIBLE", notification: "SENT" }, HOOK);
    await admin.call(method, { conversationId });
    await eventually(() => admin.call("createRoom", { id, memberIds: [member] }));

    const explanation = await admin.call("explain", { userId: member, conversationId, seq: old.seq });
    expect(codesOf(explanation)).toEqual({ access: "DELETED" });
    expect(explanation.summary).toContain("deleted, or closed and begun anew");
    const anew = await admin.send(conversationId, "anew");
    await explains(former, anew, { access: "NOT_MEMBER" }, HOOK);
    const { attempts } = await explains(member, anew, { access: "VISIBLE", notification: "SENT" }, HOOK);
    expect(attempts).toMatchObject([{ seq: anew.seq }]);
  });

  test("the rule that held a notification back is named, even after it has been lifted", async () => {
    const [alice, mutes, blocks, bystander] = fixture.server.users("alice", "mutes", "blocks", "bystander");
    const conversationId = await as(alice, HOOK).createGroup([mutes, blocks, bystander]);
    await as(mutes, HOOK).call("setPreferences", { conversationId, muted: true });
    await as(blocks, HOOK).call("block", { userId: alice });
    const sent = await as(alice, HOOK).send(conversationId, "hello");
    await explains(blocks, sent, { delivery: "NOT_TRACKED", notification: "SENDER_BLOCKED" }, HOOK);
    await explains(mutes, sent, { notification: "MUTED" }, HOOK);
    await as(mutes, HOOK).call("setPreferences", { conversationId, muted: false });
    expect((await explains(mutes, sent, { notification: "MUTED" }, HOOK)).summary).toContain("they had muted");

    const reply = await as(mutes, HOOK).send(conversationId, "a reply", { threadSeq: sent.seq });
    await explains(bystander, reply, { notification: "NOT_FOLLOWING" }, HOOK);
    await explains(alice, reply, { read: "UNREAD", notification: "SENT" }, HOOK);
    await as(alice, HOOK).call("markRead", { conversationId, threadSeq: sent.seq, seq: reply.seq });
    await explains(alice, reply, { read: "READ" }, HOOK);
  });

  test("what changed before a retry", async () => {
    const members = fixture.server.users("reads", "hides", "leaves", "banned", "out", "waits");
    const [reads, hides, leaves, banned, out, waits] = members;
    const [alice] = fixture.server.users("alice");
    const admin = fixture.server.admin(HOOK);
    const conversationId = await as(alice, HOOK).createGroup(members);
    const release = webhook.hold(waits);
    const sent = await as(alice, HOOK).send(conversationId, "hello");
    await webhook.nth(waits);
    await explains(waits, sent, { notification: "QUEUED" }, HOOK);
    await Promise.all([
      as(reads, HOOK).call("markRead", { conversationId, seq: sent.seq }),
      as(hides, HOOK).call("setPreferences", { conversationId, hidden: true }),
      as(leaves, HOOK).call("leave", { conversationId }),
      admin.call("banUser", { userId: banned }),
      admin.call("signOut", { userId: out }),
    ]);
    release({ status: 503 });
    const rules = { [reads]: "ALREADY_READ", [hides]: "HIDDEN", [leaves]: "NOT_MEMBER", [banned]: "USER_BANNED" };
    for (const [userId, rule] of Object.entries({ ...rules, [out]: "SIGNED_OUT" }))
      await explains(userId, sent, { notification: `PROVIDER_FAILED ${rule}` }, HOOK);
    expect((await explains(waits, sent, { notification: "SENT" }, HOOK)).attempts).toMatchObject([{ attempt: 2 }]);
  });

  test.each(["RECALLED", "EXPIRED", "SUPERSEDED"])("a retry that finds its message %s", async (cause) => {
    const [aliceId, bob] = fixture.server.users("alice", "bob");
    const alice = as(aliceId, HOOK);
    const release = webhook.hold(bob);
    const sent = await alice.send(bob, "hello");
    await webhook.nth(bob);
    if (cause === "RECALLED") await alice.call("recall", { conversationId: sent.conversationId, seq: sent.seq });
    if (cause === "EXPIRED") await fixture.age(sent, 25 * HOUR_MS);
    if (cause === "SUPERSEDED") {
      // A retry that comes before the newer message's notification must fail too.
      webhook.failing.add(sent.messageId);
      await alice.send(bob, "newer");
    }
    release({ status: 503 });
    await explains(bob, sent, { notification: `PROVIDER_FAILED ${cause}` }, HOOK);
  });

  test("each device has its own answer, and a webhook's body is not kept", async () => {
    const [alice, bob] = fixture.server.users("alice", "bob");
    const tokens = await Promise.all(["a", "b", "c", "d"].map((deviceId) => fixture.register(bob, deviceId)));
    apns.script(tokens[1]!, { status: 400, body: { reason: "BadDeviceToken" } });
    apns.script(tokens[2]!, { status: 410, body: { reason: "Unregistered" } });
    apns.script(tokens[3]!, { status: 500 });
    const sent = await as(alice, PHONES).send(bob, "hello");
    const { attempts } = await explains(
      bob,
      sent,
      { notification: "SENT PROVIDER_REFUSED TOKEN_GONE RETRYING" },
      PHONES,
    );
    expect(attempts[1]).toMatchObject({ provider: "apns", deviceId: "b", answer: '400 {"reason":"BadDeviceToken"}' });

    webhook.script(bob, { status: 410, body: { echo: "the secret" } });
    const echoed = await as(alice, HOOK).send(bob, "the secret");
    const refused = await explains(bob, echoed, { notification: "PROVIDER_REFUSED" }, HOOK);
    expect(refused.attempts).toMatchObject([{ answer: "410" }]);
  });

  test("there is nothing to notify through", async () => {
    const [alice, bob] = fixture.server.users("alice", "bob");
    await explains(bob, await as(alice).send(bob, "hello"), { notification: "NO_PROVIDER" });
    await explains(bob, await as(alice, PHONES).send(bob, "hello"), { notification: "NO_DEVICE" }, PHONES);
  });

  test("an online user is not notified, unless they do not acknowledge, or their platform is passive", async () => {
    const { server } = fixture;
    const [alice, plain, acking, silent, tab, both] = server.users("alice", "plain", "acking", "silent", "tab", "both");
    await server.connect(plain, { ...HOOK, platform: "ios" });
    const silentClient = await server.connect(silent, { ...HOOK, acks: true });
    const tabClient = await server.connect(tab, { ...HOOK, platform: "web" });
    for (const platform of ["web", ""]) await server.connect(both, { ...HOOK, platform, node: 0 });
    const client = await server.connect(acking, { ...HOOK, acks: true });
    const send = (to: string) => as(alice, HOOK).send(to, "hello");

    const acknowledged = await send(acking);
    await ack(client, await client.waitForEvent(acknowledged));
    const [toPlain, toBoth, toSilent, toTab] = [
      await send(plain),
      await send(both),
      await send(silent),
      await send(tab),
    ];
    // The wait for an acknowledgement ends with its connection.
    await silentClient.waitForEvent(toSilent);
    await silentClient.close();
    await explains(
      acking,
      acknowledged,
      { connection: "ONLINE", delivery: "ACKNOWLEDGED", notification: "ONLINE" },
      HOOK,
    );
    await explains(
      silent,
      toSilent,
      { connection: "ONLINE", delivery: "NOT_ACKNOWLEDGED", notification: "SENT" },
      HOOK,
    );
    await explains(tab, toTab, { connection: "ONLINE", notification: "SENT" }, HOOK);
    await tabClient.waitForEvent(toTab);
    await explains(plain, toPlain, { delivery: "NO_ACKS", notification: "ONLINE" }, HOOK);
    await explains(both, toBoth, { notification: "ONLINE" }, HOOK);
    expect([plain, both, acking].flatMap((userId) => webhook.for(userId))).toEqual([]);
  });

  test("a burst is collapsed, and dropped for whoever comes online meanwhile", async () => {
    const { server } = fixture;
    const [aliceId, tab, returns] = server.users("alice", "tab", "returns");
    const alice = as(aliceId, BURST);
    const conversationId = await alice.createGroup([tab, returns]);
    await server.connect(tab, { ...BURST, platform: "web" });
    await alice.send(conversationId, "first");
    await webhook.nth(returns);
    const [second, third] = [await alice.send(conversationId, "second"), await alice.send(conversationId, "third")];
    // A later message shows that push has dealt with those two.
    const witness = await server.connect(aliceId, BURST);
    await witness.waitForEvent(await alice.send(conversationId, "fourth"));
    await server.connect(returns, BURST);
    await explains(tab, second, { notification: "COLLAPSED" }, BURST);
    await explains(returns, third, { connection: "OFFLINE", notification: "CAME_ONLINE" }, BURST);
  });

  test("a notification that waits, and a reminder", async () => {
    const [alice, bob] = fixture.server.users("alice", "bob");
    const sent = await as(alice, SLOW).send(bob, "hello");
    await explains(bob, sent, { notification: "DELAYED", reminder: "WAITING" }, SLOW);
    await as(bob, SLOW).call("markRead", { conversationId: sent.conversationId, seq: sent.seq });
    await explains(bob, sent, { reminder: "ALREADY_READ" }, SLOW);
    await explains(bob, await as(alice, HOOK).send(bob, "", { streaming: true }), { notification: "STREAMING" }, HOOK);
  });

  test("a delivery that is stuck in the outbox, or is a dead letter", async () => {
    const [alice, bob] = fixture.server.users("alice", "bob");
    const [stuck, dead] = [await as(alice).send(bob, "stuck"), await as(alice).send(bob, "dead")];
    const { conversationId, seq } = stuck;
    await fixture.leaveInOutbox([{ app: "default", conversationId, seq, userIds: [bob] }], Date.now() + 50_000);
    await fixture.makeDeadLetter(dead, bob);
    await explains(bob, stuck, { notification: "IN_OUTBOX" });
    await explains(bob, dead, { notification: "DEAD_LETTER" });
  });

  test("it says when it does not know, and a flood in one conversation replaces no other's records", async () => {
    const { server } = fixture;
    const [alice, pest, bob] = server.users("alice", "pest", "bob");
    const quiet = await as(alice, HOOK).send(bob, "quiet");
    const first = await as(pest, HOOK).send(bob, "0");
    await webhook.text(bob, "0");
    let last = first;
    for (const n of range(1, 40)) {
      last = await as(pest, HOOK).send(bob, `${n}`);
      await webhook.text(bob, `${n}`);
    }
    await explains(bob, last, { notification: "SENT" }, HOOK);
    await explains(bob, quiet, { notification: "SENT" }, HOOK);
    const rows = await server.sql("SELECT slot FROM notification_records WHERE user = ?", [`hook/${bob}`]);
    expect(rows).toHaveLength(32 + 1);

    for (const sent of [first, last]) await fixture.age(sent, HOUR_MS);
    await explains(bob, first, { connection: "NO_RECORD", notification: "RECORD_EXPIRED" }, HOOK);
    await recordsBeginAt(0);
    await explains(bob, first, { connection: "OFFLINE", notification: "RECORD_REPLACED" }, HOOK);
    await server.sql("DELETE FROM notification_records WHERE user = ?", [`hook/${bob}`]);
    expect((await explains(bob, last, { notification: "NO_RECORD" }, HOOK)).summary).toContain("It is not known");
  });

  test("a device that was registered only after the message", async () => {
    const { server } = fixture;
    const [alice, late, early] = server.users("alice", "late", "early");
    const token = await fixture.register(early);
    const sent = await as(alice, PHONES).send(await as(alice, PHONES).createGroup([late, early]), "hello");
    // Both are in one job, so the other's devices have been looked up too.
    await apns.nth(token);
    await fixture.register(late);
    await fixture.age(sent, HOUR_MS);
    await recordsBeginAt(0);
    const { summary } = await explains(late, sent, { notification: "NO_DEVICE" }, PHONES);
    expect(summary).toContain("they registered their devices only after it was sent");
  });

  test("a notification that is given up", async () => {
    const { server } = fixture;
    const [alice, bob] = server.users("alice", "bob");
    // A final refusal ends the message's own job, which could otherwise take the reply that is meant for the next.
    webhook.script(bob, { status: 410 }, { status: 503 });
    const sent = await as(alice, HOOK).send(bob, "hello");
    await explains(bob, sent, { notification: "PROVIDER_REFUSED" }, HOOK);

    // The job of a notification that has failed 15 times.
    const { conversationId, seq } = sent;
    const jobs = [{ app: "hook", conversationId, userIds: [bob], fromSeq: seq, toSeq: seq, failures: 15 }];
    const batch = encode("tidings.internal.v1.NotificationBatch", { jobs });
    if (mode === "standalone") {
      // Standalone reads its stored jobs when it starts.
      await server.nodes[0]!.stop();
      await server.sql("INSERT INTO notification_jobs VALUES (999999, 'notify.wait-1s', ?, ?)", [Date.now(), batch]);
      await server.nodes[0]!.start();
    } else {
      const connection = await connect(server.share!.env.TIDINGS_AMQP_URL);
      const channel = await connection.createConfirmChannel();
      channel.sendToQueue(`${server.share!.name}.notify.wait-1s`, batch);
      await channel.waitForConfirms();
      await connection.close();
    }
    const { attempts } = await explains(bob, sent, { notification: "ABANDONED" }, HOOK);
    expect(attempts).toMatchObject([{ answer: "503", attempt: 16 }]);
  });

  test("a connection whose node crashed", async () => {
    const { server } = fixture;
    const [alice, bob, carol] = server.users("alice", "bob", "carol");
    await server.connect(bob, { ...HOOK, node: 0 });
    const live = await as(alice, HOOK).send(bob, "live");
    await eventually(async () =>
      expect(await server.sql("SELECT kind FROM user_activity WHERE user = ?", [`hook/${bob}`])).toHaveLength(1),
    );
    const node = server.tier("connect")[0]!;
    await node.kill();
    await node.start();
    const { activity } = await explains(bob, live, { connection: "END_UNKNOWN" }, HOOK);
    expect(activity.connections).toMatchObject([{ reason: "UNKNOWN", disconnectedAt: 0 }]);

    // Once the device has been back, that connection is known to be over.
    (await server.connect(bob, HOOK)).socket.close();
    await eventually(async () =>
      expect((await server.admin(HOOK).call("getUserActivity", { userId: bob })).connections[0].reason).toBe("GONE"),
    );
    await explains(bob, await as(carol, HOOK).send(bob, "later"), { connection: "OFFLINE" }, HOOK);
  });
});
