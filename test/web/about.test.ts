import { describeStandalone, eventually, texts } from "../support/index.js";
import { useTabs } from "./tabs.js";

describeStandalone("the chat page: several chats with one person", { dev: true }, (server) => {
  const tabs = useTabs(server);

  test("each has its own row and title, and a deleted one empties", async () => {
    const [aliceId, bobId] = server.users("alice", "bob");
    const alice = await tabs.signIn(aliceId);
    await alice.button("New chat").click();
    await alice.page.getByLabel("Write to").fill(bobId);
    await alice.page.getByLabel("About", { exact: true }).fill("bike: 50%");
    await alice.page.keyboard.press("Enter");
    await alice.page.getByRole("heading", { name: `${bobId} · bike: 50%` }).waitFor();
    await alice.say("Is it sold?");

    const conversationId = `private:${aliceId}:${bobId}:bike%3A 50%25`;
    const bob = server.http(bobId);
    await eventually(async () => expect(texts(await bob.history(conversationId))).toEqual(["Is it sold?"]));
    await bob.send(aliceId, "Something else");
    const titles = () => alice.page.locator(".sidebar .row .title", { hasText: bobId }).allTextContents();
    await eventually(async () => expect(await titles()).toEqual([bobId, `${bobId} · bike: 50%`]));

    await server.admin().call("deleteConversation", { conversationId });
    await eventually(async () => expect(await alice.page.getByText("Is it sold?").count()).toBe(0));
  });
});
