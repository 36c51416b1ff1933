// Signing in and out, roles, and other sites.
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { linkFromCommand } from "../../support/operators.js";
import { Desk, type Office } from "./desk.js";

export function testAccess({ server, tabs, signIn }: Office): void {
  test("a link signs in once and leaves the address, and a session lasts until it is ended", async () => {
    const url = await linkFromCommand(server, "carol@example.com");
    const stranger = await tabs.open({ url: url.split("#")[0] });
    await stranger.page.getByText("tidings console <your name>").waitFor();

    const carol = new Desk(await tabs.open({ url }), "carol@example.com");
    await carol.page.getByText("admin, all apps").waitFor();
    expect(carol.page.url()).not.toContain("link=");
    await stranger.page.goto(url);
    await stranger.page.getByRole("alert").getByText("has been used").waitFor();

    const conversationId = await server.admin({ app: "followed" }).createGroup([], { name: "Elsewhere" });
    await carol.link("Conversations").click();
    await carol.page.getByLabel("App").selectOption("followed");
    await carol.link("Elsewhere").click();
    await carol.page.reload();
    await carol.sees(conversationId);

    const token = await carol.page.evaluate(() => Object.values(localStorage)[0]);
    await carol.button("Sign out").click();
    await carol.page.getByText("tidings console <your name>").waitFor();
    await expect(server.admin({ token }).call("getTraffic")).rejects.toMatchObject({ reason: "TOKEN_INVALID" });
  });

  test("a viewer is offered no action and no message", async () => {
    const [aliceId] = server.users("alice");
    const conversationId = await server.admin().createGroup([aliceId]);
    await server.http(aliceId).send(conversationId, "private words");
    const desk = await signIn("viewer");
    expect(await desk.page.getByRole("navigation", { name: "Screens" }).getByRole("link").allTextContents()).toEqual([
      "Overview",
      "Users",
      "Conversations",
      "Word list",
      "Deliveries",
    ]);
    for (const [screen, params, text] of [
      ["users", { user: aliceId }, "Unnamed group"],
      ["conversations", { id: conversationId }, "Only moderators and admins can read"],
      ["reports", {}, "Your role, viewer, does not include"],
    ] as const) {
      await desk.visit(screen, params);
      await desk.sees(text);
      await desk.settle();
      expect(await desk.page.locator("main").getByRole("button").allTextContents()).toEqual([]);
      expect(await desk.page.content()).not.toContain("private words");
    }
  });

  test("another site can neither act through a signed-in browser nor frame the console", async () => {
    const [victimId] = server.users("victim");
    const desk = await signIn();
    const { origin } = new URL(desk.page.url());
    // It differs only in its port, which would not keep a cookie from it.
    const site = createServer((_request, response) => response.setHeader("content-type", "text/html").end("<body>"));
    await once(site.listen(0, "127.0.0.1"), "listening");
    try {
      const other = await desk.page.context().newPage();
      await other.goto(`http://127.0.0.1:${(site.address() as AddressInfo).port}/`);
      const url = `${origin}/v1/admin/banUser`;
      const body = JSON.stringify({ userId: victimId });
      const seen = await other.evaluate(
        async ({ url, body, origin }) => {
          await fetch(url, { method: "POST", body, mode: "no-cors", credentials: "include" });
          const answer = await fetch(`${origin}/console/session`, { credentials: "include" }).catch(() => "unreadable");
          const frame = Object.assign(document.createElement("iframe"), { src: `${origin}/console/` });
          await new Promise((onload) => document.body.append(Object.assign(frame, { onload })));
          return { answer, cookie: document.cookie, stored: localStorage.length };
        },
        { url, body, origin },
      );
      expect(seen).toEqual({ answer: "unreadable", cookie: "", stored: 0 });
      expect(other.frames().map((frame) => frame.url())).not.toContain(`${origin}/console/`);

      // As plain text, this form's body is the JSON that would ban the victim.
      await other.setContent(`<form method="post" enctype="text/plain" action="${url}">
        <input name='${body.slice(0, -1)},"reason":"' value='"}'><button>Win</button></form>`);
      const [response] = await Promise.all([other.waitForResponse(url), other.getByRole("button").click()]);
      expect(response.status()).toBe(401);
      expect((await server.admin().call("getUser", { userId: victimId })).bannedUntil).toBe(0);
    } finally {
      site.close().closeAllConnections();
    }
  });
}
