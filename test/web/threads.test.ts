import { describeStandalone, eventually, range } from "../support/index.js";
import { NARROW, type Tab, useTabs } from "./tabs.js";

describeStandalone("the chat page: threads", { dev: true }, (server) => {
  const tabs = useTabs(server);

  async function inGroup(viewport?: typeof NARROW) {
    const [aliceId, erinId] = server.users("alice", "erin");
    const erin = server.http(erinId);
    const conversationId = await erin.createGroup([aliceId], { name: "Team" });
    const { seq: threadSeq } = await erin.send(conversationId, "Lunch?");
    const alice = await tabs.enter(aliceId, "Team", viewport);
    const reply = (text: string, more: object = {}) => erin.send(conversationId, text, { threadSeq, ...more });
    const followed = async () => (await server.http(aliceId).call("listThreads")).items;
    return { alice, aliceId, erin, conversationId, reply, followed };
  }

  const panelOf = ({ page }: Tab) => page.getByRole("complementary", { name: "Thread" });
  const textsIn = ({ page }: Tab, part: "main" | "aside") => page.locator(`${part} article .text`).allTextContents();

  test("a panel shows the replies beside the timeline, whose root counts them live", async () => {
    const { alice, reply, followed } = await inGroup();
    await alice.act("Lunch?", "Open thread");
    const panel = panelOf(alice);
    const say = async (text: string) => {
      await panel.getByRole("textbox").fill(text);
      await panel.getByRole("textbox").press("Enter");
    };
    await say("Pizza");
    await panel.getByRole("button", { name: "Stop following" }).waitFor();
    await reply("Again?");
    await panel.getByLabel("Also send to the conversation").check();
    await say("Settled");
    await alice.page.locator("main .thread-link", { hasText: "3 replies" }).waitFor();
    expect(await textsIn(alice, "aside")).toEqual(["Lunch?", "Pizza", "Again?", "Settled"]);
    expect(await textsIn(alice, "main")).toEqual(["Lunch?", "Settled"]);
    await eventually(async () => expect(await followed()).toMatchObject([{ unread: 0 }]));
    expect(await alice.accessibilityProblems()).toEqual([]);
    if (process.env.TEST_SCREENSHOTS)
      await alice.page.screenshot({ path: `${process.env.TEST_SCREENSHOTS}/thread.png` });

    await panel.getByRole("button", { name: "Stop following" }).click();
    await eventually(async () => expect(await followed()).toEqual([]));
    await alice.button("Close the thread").click();
    await alice.button("In a thread").click();
    await panel.getByText("Pizza").waitFor();
  });

  test("on a phone, the list of threads leads to a long one, and the timeline under it stays unread", async () => {
    const { alice, aliceId, erin, conversationId, reply, followed } = await inGroup(NARROW);
    const unread = async () => (await server.http(aliceId).call("getConversation", { conversationId })).unread;
    await eventually(async () => expect(await unread()).toBe(0));
    await alice.button("Back to conversations").tap();
    for (const n of range(1, 60)) await reply(`reply ${n}`, { mentions: n === 59 ? [aliceId] : [] });
    await alice.button("Threads, 1 new").tap();
    await alice.dialog.getByRole("button", { name: /Lunch\?.*reply 60.*2 unread/ }).tap();
    await panelOf(alice).getByText("reply 60").waitFor();
    await erin.send(conversationId, "Unseen");
    await reply("reply 61");
    await panelOf(alice).getByText("reply 61").waitFor();
    await eventually(async () => expect(await followed()).toMatchObject([{ unread: 0 }]));
    expect(await unread()).toBe(1);
    expect(await textsIn(alice, "aside")).not.toContain("reply 1");
    await panelOf(alice)
      .locator(".history")
      .evaluate((history) => history.scrollTo(0, 0));
    await panelOf(alice).getByText("reply 1", { exact: true }).waitFor();
    await alice.button("Close the thread").tap();
    await eventually(async () => expect(await unread()).toBe(0));
  });

  test("a thread that the reader was led to stays closed, also when its reply has to be fetched again", async () => {
    const { alice, aliceId, erin, conversationId, reply } = await inGroup();
    const { seq } = await reply("Noodles", { mentions: [aliceId] });
    await alice.button("Threads, 1 new").click();
    await alice.dialog.getByRole("button", { name: /Noodles/ }).click();
    await panelOf(alice).getByText("Noodles").waitFor();
    await alice.button("Close the thread").click();

    // The SDK holds only the last ten threads.
    for (const n of range(1, 10)) {
      const root = await erin.send(conversationId, `root ${n}`);
      await erin.send(conversationId, "a reply", { threadSeq: root.seq });
    }
    await erin.send(conversationId, "As I said", { replyToSeq: seq });
    await alice.message("As I said").locator("blockquote", { hasText: "Noodles" }).waitFor();
    await erin.send(conversationId, "The last word");
    await alice.message("The last word").waitFor();
    expect(await panelOf(alice).count()).toBe(0);
  });
});
