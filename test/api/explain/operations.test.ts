import { eventually } from "../../support/index.js";
import { describeNotifications, PHONES as OWN_WEBHOOK, PROMPT } from "../notifications/fixture.js";
import { describeDeliveries, HOOK, PHONES, SLOW } from "./fixture.js";

describeDeliveries("keeping deliveries going", { apps: { fed: { feedStream: true } } }, (fixture) => {
  const { webhook, apns } = fixture;

  test("a provider's health follows its last request, and each app sees its own", async () => {
    const { server } = fixture;
    const [alice, bob] = server.users("alice", "bob");
    const lists = (app: object, items: object[]) =>
      eventually(async () => expect(await server.admin(app).call("listProviders")).toMatchObject({ items }));
    await lists({}, []);
    await lists(HOOK, [{ provider: "webhook", shared: false, state: "idle", at: 0 }]);
    webhook.script(bob, { status: 410 });
    await fixture.as(alice, HOOK).send(bob, "refused");
    await lists(HOOK, [{ state: "failing", failure: "410" }]);
    await lists(PHONES, [{ provider: "apns", state: "idle" }]);
    await fixture.as(alice, HOOK).send(bob, "taken");
    await lists(HOOK, [{ state: "working", failure: "" }]);
  });

  test("a test notification gives each device's answer", async () => {
    const { server } = fixture;
    const [userId] = server.users("bob");
    const send = async (app: object) => (await server.admin(app).call("testNotification", { userId })).items;
    expect(await send({})).toEqual([]);
    expect(await send(PHONES)).toMatchObject([{ provider: "apns", result: "noDevice" }]);
    const [good, bad] = [await fixture.register(userId, "a"), await fixture.register(userId, "b")];
    apns.script(bad, { status: 400, body: { reason: "BadDeviceToken" } });
    expect(await send(PHONES)).toMatchObject([
      { deviceId: "a", result: "sent" },
      { deviceId: "b", result: "refused", answer: expect.stringContaining("BadDeviceToken") },
    ]);
    expect(apns.for(good)).toMatchObject([{ payload: { aps: { alert: { body: "This is a test notification." } } } }]);
  });

  test("an app lists, retries and drops only its own share of the dead letters", async () => {
    const { server } = fixture;
    const [alice, bobId] = server.users("alice", "bob");
    const [own, other] = [server.admin(), server.admin(SLOW)];
    const sent = [await fixture.as(alice).send(bobId, "retried"), await fixture.as(alice).send(bobId, "dropped")];
    for (const [i, each] of sent.entries()) {
      await fixture.makeDeadLetter(each, bobId);
      await eventually(async () => expect((await own.call("listDeadLetters")).count).toBe(i + 1));
    }

    const firstPage = await own.call("listDeadLetters", { limit: 1 });
    const secondPage = await own.call("listDeadLetters", { limit: 1, cursor: firstPage.nextCursor });
    expect(secondPage.nextCursor).toBe("");
    const letters = [...firstPage.items, ...secondPage.items].sort((a, b) => a.events[0].seq - b.events[0].seq);
    expect(letters).toMatchObject(
      sent.map(({ conversationId, seq }) => ({ kind: "deliveries", events: [{ conversationId, seq }], eventCount: 1 })),
    );
    const [retried, dropped] = letters.map(({ id }) => ({ ids: [id] }));
    expect(await server.admin(HOOK).call("listDeadLetters")).toMatchObject({ count: 0 });
    expect(await other.call("dropDeadLetters", retried)).toEqual({ count: 0 });

    const bob = await server.connect(bobId);
    expect(await own.call("dropDeadLetters", dropped)).toEqual({ count: 1 });
    const twice = await Promise.all([own.call("retryDeadLetters", retried), own.call("retryDeadLetters", retried)]);
    expect(twice.map(({ count }) => count).sort()).toEqual([0, 1]);
    await bob.waitForText("retried");
    expect(JSON.stringify(bob.received("event"))).not.toContain("dropped");
    expect(await own.call("listDeadLetters")).toMatchObject({ count: 0 });
    expect(await other.call("listDeadLetters")).toMatchObject({ count: 2 });
    expect((await server.run(["dead-letters", "list"])).output.match(/.+/g)).toHaveLength(2);
  });

  test("the feed's backlog is counted for its own app", async () => {
    const { server } = fixture;
    const FED = { app: "fed" };
    expect(await server.admin().call("getFeedStatus")).toMatchObject({ destination: "off", backlog: 0, oldestAt: 0 });
    await fixture.as("alice", FED).send("bob", "one");
    const { sentAt } = await fixture.as("alice", FED).send("bob", "two");
    // The third item is the creation of the app's main lobby.
    const expected = { destination: "stream", hasReader: false, backlog: 3, backlogCapped: false };
    await eventually(async () => expect(await server.admin(FED).call("getFeedStatus")).toMatchObject(expected));
    const { oldestAt } = await server.admin(FED).call("getFeedStatus");
    expect([oldestAt > 0, oldestAt <= sentAt]).toEqual([true, true]);
  });
});

describeNotifications("the shared webhook", { standalone: ["lru"], cluster: ["lru"] }, (fixture) => {
  test("is listed and tested for the apps that use it, although only push knows it", async () => {
    const { server, webhook } = fixture;
    const admin = server.admin(PROMPT);
    expect((await admin.call("testNotification", { userId: "bob" })).items).toMatchObject([{ result: "sent" }]);
    expect(webhook.for("bob")).toMatchObject([{ payload: { app: "prompt" } }]);
    webhook.script("carol", { status: 410, body: { echo: "another app's secret" } });
    await server.http("alice").send("carol", "another app's secret");
    await eventually(async () =>
      expect((await admin.call("listProviders")).items).toMatchObject([{ shared: true, failure: "410" }]),
    );
    const { items } = await server.admin(OWN_WEBHOOK).call("listProviders");
    expect(items).toMatchObject(["webhook", "apns", "fcm", "webpush"].map((provider) => ({ provider, shared: false })));
  });
});
