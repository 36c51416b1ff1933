import type { Locator } from "playwright-core";
import { numbered } from "../sdk/clients.js";
import { type Caller, eventually, describeStandalone, until } from "../support/index.js";
import { NARROW, type Tab, useTabs } from "./tabs.js";

const sendAll = (sender: Caller, target: string, texts: string[]) =>
  Promise.all(texts.map((text) => sender.send(target, text)));

const topOf = async (element: Locator) => (await element.boundingBox())!.y;

async function isInView(tab: Tab, element: Locator): Promise<boolean> {
  const [view, box] = await Promise.all([tab.history.boundingBox(), element.boundingBox()]);
  return box!.y >= view!.y && box!.y + box!.height <= view!.y + view!.height;
}

async function scrollUp(tab: Tab): Promise<void> {
  await tab.history.evaluate((history) => history.scrollBy(0, -400));
  await tab.button("Newest").waitFor();
}

describeStandalone("the chat page: reading", { dev: true }, (server) => {
  const tabs = useTabs(server);

  /** A private chat in which Alice has written `count` messages, and Bob has read the first `readSeq`. */
  async function chatWith(count: number, readSeq: number) {
    const [aliceId, bobId] = server.users("alice", "bob");
    const alice = await server.connect(aliceId);
    const [{ conversationId }] = await sendAll(alice, bobId, numbered(1, count));
    await server.http(bobId).call("markRead", { conversationId, seq: readSeq });
    const peerReadSeq = async () => (await alice.call("getConversation", { conversationId })).peerReadSeq as number;
    return { alice, aliceId, bobId, peerReadSeq };
  }

  test("a chat opens at its first unread message, and only what has been in view is read", async () => {
    const { alice, aliceId, bobId, peerReadSeq } = await chatWith(120, 30);
    const bob = await tabs.enter(bobId, aliceId);
    const line = bob.history.getByText("New messages");
    const belowLine = bob.page.locator(".unread-line + article .text");
    const readSeq = await until("a read mark", async () => (await peerReadSeq()) > 30 && peerReadSeq());
    expect(await belowLine.textContent()).toBe("m31");
    expect(await isInView(bob, line)).toBe(true);
    expect(readSeq).toBeLessThan(50);
    await bob.page.getByRole("button", { name: /^\d+ new messages$/ }).click();
    await eventually(async () => expect(await peerReadSeq()).toBe(120));

    await scrollUp(bob);
    const before = await topOf(bob.message("m105"));
    await sendAll(alice, bobId, numbered(121, 125));
    await bob.button("5 new messages").waitFor();
    await bob.row(aliceId).getByLabel("5 unread").waitFor();
    expect(await belowLine.textContent()).toBe("m121");
    expect(await topOf(bob.message("m105"))).toBeCloseTo(before, 0);
    // Leaving sends the read mark at once, so the mark that follows would show any message that was wrongly read.
    await bob.writeTo(bobId);
    await bob.say("a note to myself");
    await bob
      .message("a note to myself")
      .getByLabel(/Sent|Delivered|Read/)
      .waitFor();
    expect(await peerReadSeq()).toBe(120);

    await bob.row(aliceId).click();
    await eventually(async () => expect(await peerReadSeq()).toBe(125));
    await alice.send(bobId, "followed");
    await eventually(async () => expect(await peerReadSeq()).toBe(126));
    expect(await isInView(bob, bob.message("followed"))).toBe(true);

    // Playwright keeps every page visible, so the tab is only said to be hidden.
    const setHidden = (value: boolean) =>
      bob.page.evaluate((value) => {
        Object.defineProperty(document, "hidden", { value, configurable: true });
        document.dispatchEvent(new Event("visibilitychange"));
      }, value);
    await setHidden(true);
    await alice.send(bobId, "while hidden");
    await belowLine.getByText("while hidden").waitFor();
    await bob.row(aliceId).getByLabel("1 unread").waitFor();
    await setHidden(false);
    await eventually(async () => expect(await peerReadSeq()).toBe(127));
  });

  test("a reader who has scrolled up in the lobby keeps their place through a flood", async () => {
    const [readerId, crierId] = server.users("reader", "crier");
    const crier = await server.connect(crierId);
    await crier.call("join", { conversationId: "lobby:main" });
    await sendAll(crier, "lobby:main", numbered(1, 50, "calm "));
    const reader = await tabs.enter(readerId, "Lobby");
    await reader.message("calm 50").waitFor();
    await scrollUp(reader);
    const before = await topOf(reader.message("calm 35"));

    for (const first of [1, 201, 401, 601]) await sendAll(crier, "lobby:main", numbered(first, first + 199, "flood "));
    await reader.button("800 new messages").waitFor();
    expect(await topOf(reader.message("calm 35"))).toBeCloseTo(before, 0);
    expect(await reader.page.locator(".unread-line + article .text").textContent()).toBe("flood 1");
    await reader.button("800 new messages").click();
    await eventually(async () => expect(await isInView(reader, reader.message("flood 800"))).toBe(true));
  });

  test("older messages load after a stall that outlasts the call, and the view stays put", async () => {
    const { aliceId, bobId } = await chatWith(80, 80);
    const bob = await tabs.enter(bobId, aliceId);
    await bob.page.clock.install();
    const network = await bob.controlNetwork();
    await bob.message("m80").waitFor();

    network.isStalled = true;
    await bob.history.evaluate((history) => history.scrollTo(0, 0));
    await until("the call", () => network.lostFrames);
    const before = await topOf(bob.message("m35"));
    await bob.page.clock.fastForward(16_000);
    expect(await bob.texts()).toHaveLength(50);
    network.isStalled = false;
    await eventually(async () => {
      await bob.page.clock.fastForward(2000);
      expect(await bob.texts()).toHaveLength(80);
    });
    expect(await topOf(bob.message("m35"))).toBeCloseTo(before, -1);
  });

  test("history shows who came and went, and a removed member sees the group's name and why", async () => {
    const [carolId, bobId] = server.users("carol", "bob");
    const carol = server.http(carolId);
    const conversationId = await carol.createGroup([bobId], { name: "Trip", open: true });
    const bob = await tabs.enter(bobId, "Trip");
    await server.http("dave").call("join", { conversationId });
    await carol.call("setRole", { conversationId, userId: "dave", role: "owner" });
    await carol.call("removeMembers", { conversationId, userIds: [bobId] });
    await bob.page.getByRole("alert").getByText("You were removed from “Trip”.").waitFor();

    await bob.page.reload();
    await bob.page.getByText("Connected", { exact: true }).waitFor();
    await bob.page.getByText(`${carolId} removed you. You can no longer write here.`).waitFor();
    await bob.page.getByRole("heading", { name: "Trip" }).waitFor();
    const changes = [
      `${carolId} started this conversation`,
      "dave joined",
      "dave is now the owner",
      `${carolId} removed you`,
    ];
    await eventually(async () => expect(await bob.page.locator(".change").allTextContents()).toEqual(changes));
  });

  test("only http and https addresses become links, and the text stays as it was written", async () => {
    const [aliceId, bobId] = server.users("alice", "bob");
    const text =
      "See https://example.com/a_(b)?c=1, (http://example.org/x). 看https://example.net/页。" +
      'javascript:alert(1) data:text/html,x ftp://example.com https://example.com/"onclick="alert(1) http://[';
    await server.http(aliceId).send(bobId, text);
    const bob = await tabs.enter(bobId, aliceId);
    const links = bob.message("See").getByRole("link");
    await links.first().waitFor();
    expect(await links.evaluateAll((all) => all.map((link) => link.getAttribute("href")))).toEqual([
      "https://example.com/a_(b)?c=1",
      "http://example.org/x",
      "https://example.net/页",
      "https://example.com/",
    ]);
    expect(await links.first().getAttribute("rel")).toBe("noopener noreferrer");
    expect(await bob.texts()).toEqual([text]);
  });

  test("on a phone, Back leads to the list, and Forward and a reload to the conversation", async () => {
    const { aliceId, bobId } = await chatWith(1, 1);
    const bob = await tabs.enter(bobId, aliceId, NARROW);
    await bob.page.goBack();
    await bob.row(aliceId).waitFor();
    expect(await bob.focused()).toContain(aliceId);
    await bob.page.goForward();
    await bob.page.reload();
    await bob.message("m1").waitFor();
    await bob.page.goBack();
    await bob.row(aliceId).waitFor();
  });
});
