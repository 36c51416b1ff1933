import { numbered } from "../sdk/clients.js";
import { describeStandalone, eventually } from "../support/index.js";
import { useTabs } from "./tabs.js";

describeStandalone("the chat page: quotes and jumps", { dev: true }, (server) => {
  const tabs = useTabs(server);

  test("an old quote shows its text, and leads to its message and back", async () => {
    const [aliceId, bobId] = server.users("alice", "bob");
    const alice = await server.connect(aliceId);
    const [{ conversationId }] = await Promise.all(numbered(1, 600).map((text) => alice.send(bobId, text)));
    const { seq } = await alice.send(bobId, "the answer", { replyToSeq: 100 });
    await server.http(bobId).call("markRead", { conversationId, seq });
    const bob = await tabs.enter(bobId, aliceId);
    const quote = bob.message("the answer").locator("blockquote");
    await quote.getByText("m100").waitFor();
    await alice.call("edit", { conversationId, seq: 100, text: "the question" });
    await quote.getByText("the question").click();

    await eventually(async () => expect(await bob.focused()).toContain("the question"));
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
});
