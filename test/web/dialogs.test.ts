import { numbered } from "../sdk/clients.js";
import { eventually, describeStandalone, until } from "../support/index.js";
import { useTabs } from "./tabs.js";

describeStandalone("the chat page: dialogs", { dev: true }, (server) => {
  const tabs = useTabs(server);

  test("a double click makes one group and removes one person, who is asked about first", async () => {
    const [aliceId] = server.users("alice");
    const alice = await tabs.signIn(aliceId);
    const groups = async () => (await server.http(aliceId).call("listConversations", { kind: "group" })).items;
    const network = await alice.controlNetwork();
    await alice.button("New chat").click();
    await alice.page.getByLabel("Group name").fill("Twice");
    await alice.page.getByLabel("Members").fill("bob, carol, dave");
    network.isStalled = true;
    await alice.button("Create group").dblclick();
    await alice.page.keyboard.press("Enter");
    await until("the call", () => network.lostFrames);
    expect(await alice.button("Create group").getAttribute("aria-busy")).toBe("true");
    await network.cut();
    Object.assign(network, { isOnline: true, isStalled: false });
    await alice.page.getByText("4 members").waitFor();
    expect(await groups()).toHaveLength(1);
    expect(await alice.focused()).toBe("Message");

    await alice.button("Members").click();
    const names = () => alice.page.locator(".person .title").allTextContents();
    await alice.button("Remove").first().dblclick();
    await alice.dialog.getByText("Remove bob?").waitFor();
    expect(await groups()).toMatchObject([{ memberCount: 4 }]);
    await alice.dialog.getByRole("button", { name: "Remove" }).dblclick();
    await eventually(async () => expect(await names()).toEqual([aliceId, "carol", "dave"]));
    await eventually(async () => expect(await alice.page.locator("dialog").count()).toBe(1));
    expect(await groups()).toMatchObject([{ memberCount: 3 }]);
    expect(await alice.dialog.evaluate((dialog) => dialog.contains(document.activeElement))).toBe(true);

    await alice.page.getByLabel("Add people").fill("x".repeat(200));
    await alice.button("Add").click();
    await alice.dialog.getByRole("alert").getByText("That cannot be used.").waitFor();
    await alice.button("Close").click();
    await eventually(async () => expect(await alice.focused()).toBe("Members"));

    await alice.button("Members").click();
    await alice.button("Leave").click();
    await alice.confirm("Leave");
    await alice.page.getByText("Choose a conversation").waitFor();
    expect(await alice.page.evaluate(() => document.activeElement === document.body)).toBe(false);
  });

  test("the author of a group's message sees who has read it, and who has only received it", async () => {
    const [aliceId, bobId, carolId, daveId] = server.users("alice", "bob", "carol", "dave");
    const conversationId = await server.http(aliceId).createGroup([bobId, carolId, daveId], { name: "Seen" });
    const { seq } = await server.http(aliceId).send(conversationId, "look");
    await server.http(bobId).call("markRead", { conversationId, seq });
    await (await server.connect(carolId)).call("ack", { items: [{ conversationId, seq }] });
    const readBy = () => server.http(aliceId).call("readBy", { conversationId, seq, includeDelivered: true });
    await until("Carol's mark", async () => (await readBy()).deliveredCount === 2);

    const alice = await tabs.enter(aliceId, "Seen");
    await alice.act("look", "Who has seen it");
    await alice.dialog.getByText("Read by 1, delivered to 2").waitFor();
    const rows = await alice.dialog.locator(".person .two-lines").allTextContents();
    expect(rows).toEqual([`${bobId}Read`, `${carolId}Delivered`]);
    expect(await alice.accessibilityProblems()).toEqual([]);
  });

  test("the members of a big group load page by page, and change as the group does", async () => {
    const [aliceId] = server.users("alice");
    const owner = server.http("zoe");
    const conversationId = await owner.createGroup([aliceId, ...numbered(101, 229, "user ")], { name: "Crowd" });
    const alice = await tabs.enter(aliceId, "Crowd");
    await alice.button("Members").click();
    const rows = alice.dialog.getByRole("listitem");
    await eventually(async () => expect(await rows.count()).toBe(50));
    await eventually(async () => {
      await rows.last().scrollIntoViewIfNeeded();
      await alice.dialog.locator(".content").evaluate((content) => content.scrollBy(0, 500));
      expect(await rows.count()).toBe(131);
    });

    await owner.call("setRole", { conversationId, userId: "user 228", role: "admin" });
    await rows.filter({ hasText: "user 228" }).getByText("Admin").waitFor();
    await owner.call("removeMembers", { conversationId, userIds: ["user 229"] });
    await owner.call("addMembers", { conversationId, userIds: ["user 500"] });
    await rows.filter({ hasText: "user 500" }).waitFor();
    expect([await rows.count(), await rows.filter({ hasText: "user 229" }).count()]).toEqual([131, 0]);
  });

  test("with 300 chats, friends are shown online or offline as they are, and as neither without a connection", async () => {
    const [aliceId, onlineId, offlineId] = server.users("alice", "online", "offline");
    const [device] = await Promise.all([server.connect(aliceId), server.connect(onlineId)]);
    for (const userId of [onlineId, offlineId]) {
      await device.call("requestFriend", { userId });
      await server.http(userId).call("acceptFriend", { userId: aliceId });
    }
    for (const first of [1, 151])
      await Promise.all(numbered(first, first + 149, "peer ").map((userId) => device.send(userId, "hello")));
    const alice = await tabs.signIn(aliceId);
    const network = await alice.controlNetwork();
    await alice.button("Friends").click();
    const notes = async () => (await alice.dialog.locator(".person .preview").allTextContents()).sort();
    await eventually(async () => expect(await notes()).toEqual(["Offline", "Online"]));
    await network.cut();
    await eventually(async () => expect(await notes()).toEqual(["", ""]));
  });
});
