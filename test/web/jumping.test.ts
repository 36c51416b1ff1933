import { numbered } from "../sdk/clients.js";
import { describeStandalone, eventually, until } from "../support/index.js";
import { useTabs } from "./tabs.js";

describeStandalone("the chat page: quotes and jumps", { dev: true }, (server) => {
  const tabs = useTabs(server);

  /** Bob's page, open at a chat in which Alice's last message quotes the hundredth of 600. */
  async function setUp() {
    const [aliceId, bobId] = server.users("alice", "bob");
    const alice = await server.connect(aliceId);
    const [{ conversationId }] = await Promise.all(numbered(1, 600).map((text) => alice.send(bobId, text)));
    const { seq } = await alice.send(bobId, "the answer", { replyToSeq: 100 });
    await server.http(bobId).call("markRead", { conversationId, seq });
    const bob = await tabs.enter(bobId, aliceId);
    const focusedTarget = bob.page.locator('article[data-seq="100"]:focus');
    return { alice, bob, bobId, conversationId, quote: bob.message("the answer").locator("blockquote"), focusedTarget };
  }

  test("an old quote shows its text, and leads to its message and back", async () => {
    const { alice, bob, bobId, conversationId, quote, focusedTarget } = await setUp();
    await quote.getByText("m100").waitFor();
    await alice.call("edit", { conversationId, seq: 100, text: "the question" });
    await quote.getByText("the question").click();

    await focusedTarget.waitFor();
    expect(await bob.texts()).toEqual([...numbered(50, 99), "the question", ...numbered(101, 150)]);
    expect(await bob.accessibilityProblems()).toEqual([]);
    await alice.send(bobId, "meanwhile");
    await bob.button("1 new message").waitFor();
    await bob.history.evaluate((history) => history.scrollTo(0, history.scrollHeight));
    await bob.message("m200").waitFor({ state: "attached" });

    await bob.say("back again");
    await bob.message("meanwhile").waitFor();
    await bob.message("back again").waitFor();
    await alice.call("recall", { conversationId, seq: 100 });
    await quote.getByText("Message recalled").waitFor();
  });

  test("a jump still leads to its message after a stall that outlasts the call", async () => {
    const { bob, quote, focusedTarget } = await setUp();
    await bob.page.clock.install();
    const network = await bob.controlNetwork();
    await quote.getByText("m100").waitFor();
    network.isStalled = true;
    await quote.getByText("m100").click();
    await until("a page from each side", () => network.lostFrames >= 2);
    await bob.page.clock.fastForward(16_000);
    network.isStalled = false;
    await eventually(async () => {
      await bob.page.clock.fastForward(2000);
      expect(await focusedTarget.count()).toBe(1);
    });
  });
});
