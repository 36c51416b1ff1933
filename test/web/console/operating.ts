// The screens Overview, Deliveries and Audit.
import { eventually } from "../../support/index.js";
import { outcome } from "../../support/users.js";
import { makeDeadLetter, type Office } from "./desk.js";

export function testOperating({ server, receiver, signIn }: Office): void {
  test("overview: every node, and charts that follow the traffic without a reload", async () => {
    const desk = await signIn("viewer");
    await desk.sees("Nothing is wrong");
    await eventually(async () => {
      const tiers = await desk.card("Nodes").locator("tbody tr:has-text('MB') td:first-child").allTextContents();
      expect(tiers.sort()).toEqual(server.nodes.map(({ role }) => role).sort());
    });

    const figureOf = async (chart: string) =>
      parseFloat((await desk.card(chart).locator(".figure strong").textContent())!);
    // An earlier point is no base to count from, since it may lack a slow node's sample.
    const countSessions = async () => {
      const counts = await Promise.all(server.tier("connect").map((node) => node.metric("tidings_connect_sessions")));
      return counts.reduce((sum, count) => sum + count);
    };
    const users = await Promise.all(server.users("a", "b", "c").map((userId) => server.connect(userId)));
    await eventually(async () => {
      await Promise.all(users.map((user) => user.send(user.session.userId, "hello")));
      await outcome(users[0]!.call("acceptFriend", { userId: "nobody" }));
      for (const chart of ["Messages", "Latency", "Refusals"]) expect(await figureOf(chart)).toBeGreaterThan(0);
      expect(await figureOf("Connections")).toBe(await countSessions());
      expect(await desk.card("Refusals").textContent()).toContain("FRIEND_NOT_FOUND");
    });
  });

  test("deliveries: explain a message from its conversation, and send a test notification", async () => {
    const [aliceId, bobId] = server.users("alice", "bob");
    const { conversationId, seq } = await server.http(aliceId).send(bobId, "are you there?");
    await receiver.text(bobId, "are you there?");
    const desk = await signIn("moderator");
    await desk.visit("conversations", { id: conversationId });
    await desk.link("Explain").click();
    await desk.card("What happened").waitFor();
    // The record comes a moment after the notification. Pressing again and again would discard each slow answer.
    await eventually(async () => {
      const { steps } = await server.admin().call("explain", { userId: bobId, conversationId, seq });
      expect(steps).toContainEqual(expect.objectContaining({ topic: "notification", outcome: "yes" }));
    });
    await desk.button("Explain").click();
    await desk.line("What happened", "Notified").locator(".tag", { hasText: "yes" }).waitFor();
    const { summary } = await server.admin().call("explain", { userId: "stranger", conversationId, seq });
    await desk.page.getByLabel("User id").fill("stranger");
    await desk.page.getByLabel("Message").fill(`${conversationId} #${seq}`);
    await desk.button("Explain").click();
    await desk.sees(summary);

    receiver.script(bobId, { status: 503 });
    await desk.page.getByLabel("Send a test notification to").fill(bobId);
    await desk.button("Send the test").dblclick();
    await desk.line("Test notification", "503").waitFor();
    await desk.button("Send the test").click();
    await desk.line("Test notification", "sent").waitFor();
    expect(receiver.for(bobId)).toHaveLength(3);
    await desk.line("Notification providers", "working").waitFor();
  });

  test("deliveries: a dead letter is a problem until it is retried or dropped, and the feed shows its backlog", async () => {
    const [aliceId, bobId] = server.users("alice", "bob");
    const alice = server.http(aliceId);
    const [retried, dropped] = [await alice.send(bobId, "once lost"), await alice.send(bobId, "lost for good")];
    for (const sent of [retried, dropped]) await makeDeadLetter(server, "default", sent, bobId);
    const bob = await server.connect(bobId);
    const desk = await signIn();
    await desk.sees(/dead letters\..*Fix it/, desk.card("Health"));
    await desk.link("Deliveries").click();
    await desk.line("Dead letters", `#${retried.seq}`).getByRole("button", { name: "Retry" }).click();
    await desk.agree("Retry", "1 event");
    await bob.waitForText("once lost");
    await desk.line("Dead letters", `#${dropped.seq}`).getByRole("button", { name: "Drop" }).click();
    await desk.agree("Drop", "1 event");
    await desk.sees("There is no batch that push could not handle");
    await desk.sees("This app has no feed");

    await server.admin({ app: "followed" }).send("bob", "for the feed");
    const follower = await signIn("viewer", "followed");
    await follower.link("Deliveries").click();
    await follower
      .card("Event feed")
      .filter({ hasText: /Readernone.*Backlog[1-9]/ })
      .waitFor();
  });

  test("audit: who read a conversation, who did what, and signing an operator out", async () => {
    const [aliceId] = server.users("alice");
    const conversationId = await server.admin().createGroup([aliceId], { name: "Watched" });
    const [reader, admin] = [await signIn("moderator"), await signIn()];
    await reader.visit("conversations", { id: conversationId });
    await reader.settle();
    await reader.line("Members", aliceId).getByRole("button", { name: "Silence" }).click();
    await reader.page.getByLabel("Reason").fill("off topic");
    await reader.agree("Silence", aliceId);

    await admin.visit("conversations", { id: conversationId });
    await admin.link("Who read this").click();
    await admin.line("Trail", "Read messages").filter({ hasText: reader.name }).waitFor();
    await admin.page.getByLabel("Kind").selectOption("Changes");
    await admin.button("Filter").click();
    await eventually(async () =>
      expect(await admin.card("Trail").locator("tbody tr").allTextContents()).toEqual([
        expect.stringMatching(new RegExp(`${reader.name}.*Silenced a member.*for 1 day.*off topic.*${aliceId}`)),
      ]),
    );

    const operators = admin.card("Operators who have access now");
    await admin.settle();
    while ((await operators.getByText(reader.name, { exact: true }).count()) === 0) {
      await operators.getByRole("button", { name: "Next" }).click();
      await admin.settle();
    }
    await operators.locator("tr", { hasText: reader.name }).getByRole("button", { name: "Sign out" }).click();
    await admin.agree("Sign out", reader.name);
    await reader.link("Users").click();
    await reader.page.getByRole("alert").getByText("session has ended").waitFor();
  });
}
