// The screens Users, Conversations, Reports and Word list.
import { readFileSync } from "node:fs";
import { messageAt, sendFile } from "../../support/content.js";
import { range, refusal, texts } from "../../support/index.js";
import { itemsOf } from "../../support/users.js";
import type { Office } from "./desk.js";

export function testModerating({ server, signIn }: Office): void {
  const standingOf = (userId: string) => server.admin().call("getUser", { userId });

  test("users: page, find, see sessions and conversations, silence, sign out and ban", async () => {
    const [aliceId, crowd] = server.users("alice", "crowd");
    await server.admin().call("updateProfile", { userId: aliceId, name: "Alice Liddell" });
    await server.admin().createGroup([aliceId, ...range(10, 39).map((n) => `${crowd}-${n}`)], { name: "Tea party" });
    const alice = await server.connect(aliceId, { deviceId: "phone", platform: "ios" });
    const desk = await signIn("moderator");
    await desk.link("Users").click();
    await desk.search("Id or name", `${crowd}-`);
    await desk.link(`${crowd}-34`).waitFor();
    await desk.button("Next").click();
    await desk.link(`${crowd}-39`).waitFor();
    expect(await desk.card("Users").locator("tbody tr").count()).toBe(5);
    await desk.search("Id or name", "liddell");
    await desk.link(aliceId).click();
    await desk.link("Tea party").waitFor();

    await desk.button("Silence").click();
    await desk.page.getByLabel("For how long").selectOption("1 hour");
    await desk.page.getByLabel("Reason").fill("shouting");
    await desk.agree("Silence", aliceId);
    await desk.sees("shouting");
    const silence = await refusal(alice.send(crowd, "HELLO"));
    expect(Math.round((silence.until! - Date.now()) / 600_000)).toBe(6);
    await desk.button("Lift the silence").click();
    await desk.agree("Lift the silence", aliceId);
    expect((await standingOf(aliceId)).silencedUntil).toBe(0);

    await desk.line("Sessions", "phone").getByRole("button", { name: "Sign out" }).click();
    await desk.agree("Sign out", "phone");
    expect(await alice.waitForClose()).toMatchObject({ reason: "SIGNED_OUT" });
    await desk.sees("They are not connected");
    await desk.line("Recent refusals", "SILENCED").waitFor();

    await desk.button("Ban").click();
    await desk.button("Cancel").click();
    await desk.button("Ban").click();
    await desk.agree("Ban", aliceId);
    await desk.link("All users").click();
    await desk.link("Banned").click();
    await desk.line("Users", aliceId).waitFor();
    expect(["silenceUser", "signOut", "banUser"].map((method) => desk.timesCalled(method))).toEqual([2, 1, 1]);
  });

  test("users: export in parts, and erase with progress", async () => {
    const [userId, bobId] = server.users("leaving", "bob");
    const user = await server.connect(userId);
    const [sent] = await Promise.all(range(1, 210).map((n) => user.send(bobId, `note ${n}`)));
    const desk = await signIn();
    await desk.visit("users", { user: userId });
    const [download] = await Promise.all([desk.page.waitForEvent("download"), desk.button("Export").click()]);
    expect(texts(JSON.parse(readFileSync(await download.path(), "utf8")).events)).toHaveLength(210);

    await desk.button("Erase").click();
    const erase = desk.dialog.getByRole("button", { name: "Erase" });
    expect(await erase.isDisabled()).toBe(true);
    await desk.dialog.getByLabel("to confirm").fill(userId);
    // A small account is erased between two of the page's polls. So the page is shown a job that is under way, and gets
    // the answer that an erasure of over 15 seconds gives.
    const jobs: object[] = [];
    const progress = desk.dialog.getByRole("progressbar", { name: "Erasing" }).waitFor();
    await desk.page.route("**/admin/listJobs", (route) => route.fulfill({ json: { items: jobs, nextCursor: "" } }));
    const notYet = { status: 503, json: { error: { reason: "UNAVAILABLE" } } };
    await desk.page.route(
      "**/admin/eraseUser",
      async (route) => {
        jobs.push({ kind: "erase", subject: userId, done: 100, startedAt: Date.now() });
        await Promise.all([route.fetch(), progress]);
        await route.fulfill(notYet);
      },
      { times: 1 },
    );
    await erase.dblclick();
    await progress;
    await desk.dialog.waitFor({ state: "detached" });
    expect((await messageAt(server.http(bobId), sent)).recalled).toBe(true);
    expect(desk.timesCalled("eraseUser")).toBe(2);
  });

  test("conversations: find, page, search, recall, send, fetch a file, and manage members", async () => {
    const [aliceId, bobId] = server.users("alice", "bob");
    const alice = await server.connect(aliceId);
    const conversationId = await alice.createGroup([bobId], { name: "Mountain Club" });
    const first = await alice.send(conversationId, "the first avalanche");
    await Promise.all(range(1, 60).map((n) => alice.send(conversationId, `filler ${n}`)));
    await sendFile(alice, conversationId, "file's bytes", { name: "route.txt" });
    const desk = await signIn("moderator");
    await desk.link("Conversations").click();
    await desk.search("Name, id or message id", "mountain");
    await desk.link("Mountain Club").click();

    await desk.line("Messages", "route.txt").getByRole("button", { name: "Get a link" }).click();
    expect(await (await fetch((await desk.link("Open the file").getAttribute("href"))!)).text()).toBe("file's bytes");
    await desk.button("Older").click();
    await desk.sees("the first avalanche");
    await desk.button("Newer").click();
    await desk.sees("filler 60");

    await desk.search("Search these messages", "avalan");
    await desk.page.locator("mark", { hasText: "avalan" }).waitFor();
    await desk.link("Show in context").click();
    await desk.page.locator("li[aria-current]").getByRole("button", { name: "Recall" }).click();
    await desk.sees("the first avalanche", desk.dialog);
    await desk.agree("Recall", aliceId);
    await desk.sees("This message was recalled");
    expect((await messageAt(alice, first)).recalled).toBe(true);

    // The first answer is lost after the server has stored the notice.
    await desk.page.route("**/admin/send", (route) => route.fetch().then(() => route.abort()), { times: 1 });
    await desk.page.getByLabel("A notice from the system").fill("Be kind");
    await desk.button("Send").dblclick();
    await desk.page.getByRole("alert").getByText("did not answer").waitFor();
    await desk.button("Send").dblclick();
    await desk.line("Messages", "Be kind").waitFor();
    expect(texts(await alice.history(conversationId)).filter((text) => text === "Be kind")).toHaveLength(1);
    expect([desk.timesCalled("recall"), desk.timesCalled("send")]).toEqual([1, 2]);

    await desk.line("Members", bobId).getByRole("button", { name: "Ban" }).click();
    await desk.agree("Ban", bobId);
    await desk.page.getByLabel("Which members").selectOption("Banned");
    await desk.line("Members", bobId).getByRole("button", { name: "Lift the ban" }).waitFor();
    expect(await itemsOf(alice, "listMembers", { conversationId })).toMatchObject([{ userId: aliceId }]);

    await desk.link("All conversations").click();
    await desk.search("Name, id or message id", first.messageId);
    await desk.sees(`#${first.seq} `, desk.page.locator("li[aria-current]"));
  });

  test("conversations: a lobby's connections and gear, closing and deleting", async () => {
    const { conversationId } = await server.admin().call("createLobby", { name: "Plaza" });
    await (await server.connect("walker")).call("join", { conversationId });
    const desk = await signIn();
    await desk.link("Conversations").click();
    await desk.link("Lobbies").click();
    await desk.link("Plaza").click();
    await desk
      .card("Lobby")
      .filter({ hasText: /Connections1.*GearPush/ })
      .waitFor();
    await desk.button("Close").click();
    await desk.agree("Close it", "Plaza");
    await desk.sees("closed the conversation");
    await desk.button("Delete").click();
    await desk.dialog.getByLabel("to confirm").fill(conversationId);
    await desk.agree("Delete", "Plaza");
    await desk.link("Lobbies").click();
    await desk.link("Lobby").waitFor();
    expect(await desk.link("Plaza").count()).toBe(0);
  });

  test("reports: the evidence and what is around it, and acting and resolving in one step", async () => {
    const [trollId, bobId] = server.users("troll", "bob");
    const [troll, bob] = [server.http(trollId), server.http(bobId)];
    await bob.send(trollId, "good morning");
    const { conversationId, seq } = await troll.send(bobId, "an insult");
    await bob.call("report", { conversationId, seq, reason: "rude" });
    await bob.call("report", { userId: trollId, reason: "and again" });
    await troll.call("edit", { conversationId, seq, text: "a compliment" });
    const desk = await signIn("moderator");
    await desk.link("Reports").click();
    await desk.sees("an insult", desk.page.locator("blockquote"));
    for (const text of ["good morning", "a compliment"]) await desk.sees(text, desk.card("Around it"));

    await desk.page.getByLabel("Recall the message").check();
    await desk.page.getByLabel("What happens to the user").selectOption("silence");
    await desk.page.getByLabel("Note").fill("first warning");
    await desk.button("Resolve").click();
    await desk.sees(/recalls the message for good and silences .* for 1 day/, desk.dialog);
    await desk.agree("Resolve", trollId);
    // The resolved report shows the silence too, until the list has been loaded again.
    await desk.page.getByRole("heading", { name: "Message from" }).waitFor({ state: "detached" });
    await desk.sees("Silenced already");
    expect((await messageAt(bob, { conversationId, seq })).recalled).toBe(true);
    expect((await standingOf(trollId)).silenceReason).toBe("first warning");
    expect(desk.timesCalled("actOnReport")).toBe(1);

    const [second] = await itemsOf(server.admin(), "listReports", { state: "open" });
    await server.admin().call("resolveReport", { reportId: second.reportId });
    await desk.button("Resolve").click();
    await desk.dialog.getByRole("button", { name: "Resolve" }).click();
    await desk.sees("has been resolved already", desk.dialog);
    await desk.button("Cancel").click();
    await desk.link("Resolved").click();
    await desk.sees("first warning");
  });

  test("word list: try a draft, save it, and overwrite nobody's change", async () => {
    const [aliceId] = server.users("alice");
    const desk = await signIn("moderator");
    await desk.link("Word list").click();
    await desk.page.getByLabel("Forbidden").fill(" darn \n\nheck");
    await desk.page.getByLabel("A text to try").fill("Darn it");
    await desk.button("Try the unsaved list").click();
    await desk.sees("**** it");
    expect((await server.http(aliceId).send("bob", "darn")).altered).toBe(false);
    await desk.button("Save").click();
    await desk.sees("Words: 2 added, 0 removed", desk.dialog);
    await desk.agree("Replace", "word list");
    await desk.sees("in force on every node");
    expect((await server.http(aliceId).send("bob", "darn")).altered).toBe(true);

    await server.admin().call("setWordFilter", { words: ["theirs"] });
    await desk.page.getByLabel("Forbidden").fill("mine");
    await desk.button("Save").click();
    await desk.button("Replace").click();
    await desk.sees("Someone else has changed the list", desk.dialog);
    expect((await server.admin().call("getWordFilter")).words).toEqual(["theirs"]);
  });
}
