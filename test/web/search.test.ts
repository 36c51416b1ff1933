import { sendAll } from "../api/search/searching.js";
import { numbered } from "../sdk/clients.js";
import { describeStandalone, eventually, until } from "../support/index.js";
import { useTabs } from "./tabs.js";

describeStandalone("the chat page: search", { dev: true }, (server) => {
  const tabs = useTabs(server);

  test("hits are marked, a recalled one goes, and one leads to its message", async () => {
    const [aliceId, bobId] = server.users("alice", "bob");
    const alice = server.http(aliceId);
    const conversationId = await alice.createGroup([bobId], { name: "Recipes" });
    await sendAll(server.admin(), aliceId, { conversationId }, ["<b>Crème</b> brûlée", ...numbered(1, 300)]);
    const regretted = await alice.send(bobId, "no creme for you");
    const bob = await tabs.enter(bobId, aliceId);
    await bob.button("Search all conversations").click();
    await bob.dialog.getByLabel("Words to find").fill("creme");
    const marks = () => bob.dialog.locator("mark").allTextContents();
    await eventually(async () => expect(await marks()).toEqual(["creme", "Crème"]));
    expect(await bob.accessibilityProblems()).toEqual([]);

    await alice.call("recall", { conversationId: regretted.conversationId, seq: regretted.seq });
    await eventually(async () => expect(await marks()).toEqual(["Crème"]));
    await bob.dialog.getByRole("button", { name: /Recipes/ }).click();
    await eventually(async () => expect(await bob.focused()).toContain("<b>Crème</b> brûlée"));
  });

  test("a hit that is recalled while the answer is on its way goes too", async () => {
    const [aliceId, bobId] = server.users("alice", "bob");
    const alice = server.http(aliceId);
    const { conversationId, seq } = await alice.send(bobId, "a regretted word");
    const bob = await tabs.enter(bobId, aliceId);
    let isHolding = false;
    const held: (() => void)[] = [];
    await bob.page.routeWebSocket(/\/ws$/, (socket) =>
      socket.connectToServer().onMessage((frame) => {
        if (isHolding && frame.includes("regretted")) held.push(() => socket.send(frame));
        else socket.send(frame);
      }),
    );
    await bob.page.reload();
    await bob.page.getByText("Connected", { exact: true }).waitFor();
    await alice.send(bobId, "caught up");
    await bob.message("caught up").waitFor();
    await bob.message("a regretted word").waitFor();

    await bob.button("Search this conversation").click();
    isHolding = true;
    await bob.dialog.getByLabel("Words to find").fill("regretted");
    await until("the answer", () => held.length);
    await alice.call("recall", { conversationId, seq });
    await bob.message("Message recalled").waitFor();
    isHolding = false;
    for (const release of held) release();
    await bob.dialog.getByText("No message matches.").waitFor();
  });

  test("a reply opens in its thread", async () => {
    const [aliceId, bobId] = server.users("alice", "bob");
    const alice = server.http(aliceId);
    const { conversationId, seq } = await alice.send(bobId, "lunch?");
    await alice.send(conversationId, "noodles, please", { threadSeq: seq });
    const bob = await tabs.enter(bobId, aliceId);
    await bob.button("Search all conversations").click();
    await bob.dialog.getByLabel("Words to find").fill("noodle");
    await bob.dialog.locator("mark").click();
    await bob.page.getByRole("dialog", { name: "Search" }).waitFor({ state: "detached" });
    await bob.page.getByText("noodles, please").waitFor();
  });

  test("within one conversation, the list grows as it is scrolled", async () => {
    const [aliceId, bobId, carolId] = server.users("alice", "bob", "carol");
    await sendAll(server.admin(), aliceId, { to: bobId }, numbered(1, 30));
    await server.http(carolId).send(bobId, "m1 elsewhere");
    const bob = await tabs.enter(bobId, aliceId);
    await bob.button("Search this conversation").click();
    await bob.dialog.getByLabel("Words to find").fill("m");
    await bob.dialog.getByText("20 messages so far").waitFor();
    await bob.dialog.getByText("Loading…").scrollIntoViewIfNeeded();
    await bob.dialog.getByText("30 messages", { exact: true }).waitFor();
    await bob.dialog.getByLabel("Words to find").fill("elsewhere");
    await bob.dialog.getByText("No message matches.").waitFor();
  });
});
