// What holds on every screen: its states, hostile text, accessibility, and fitting the window.
import { mkdirSync } from "node:fs";
import { sendFile } from "../../support/content.js";
import { followLink } from "../../support/operators.js";
import { outcome } from "../../support/users.js";
import { NARROW, WIDE } from "../tabs.js";
import { type Desk, HOSTILE, makeDeadLetter, type Office } from "./desk.js";

/** With this variable set to a folder, every screen is also saved there as a picture. */
const { TEST_SCREENSHOTS } = process.env;

/** Each screen, and what it says in an app that has nothing. */
const EMPTY = {
  overview: "No erasure, deletion, closing or pruning",
  users: "No user has signed in",
  conversations: "There is no group yet",
  reports: "No report is waiting",
  words: "has no word list yet",
  deliveries: "There is no batch",
  audit: "No entry matches",
};

/** What sticks out of its card, or out of the window. */
const clippedElements = (desk: Desk) =>
  desk.page.locator("button, a, td, input, select, h1, dialog").evaluateAll((elements) =>
    elements
      .filter((element) => {
        const edge = element.closest(".card")?.getBoundingClientRect().right ?? innerWidth;
        return element.getBoundingClientRect().right > edge + 1;
      })
      .map((element) => element.outerHTML),
  );

export function testEveryScreen({ server, signIn }: Office): void {
  test("every screen has a loading, a failed and an empty state", async () => {
    const desk = await signIn("admin", "empty");
    await desk.visit("users", { list: "online" });
    await desk.sees("Nobody is online");
    for (const [screen, emptyText] of Object.entries(EMPTY)) {
      let fail!: () => void;
      const failing = new Promise<void>((resolve) => (fail = resolve));
      await desk.page.route("**/v1/admin/*", (route) => failing.then(() => route.abort()).catch(() => undefined));
      await desk.visit(screen, { operator: "nobody" });
      await desk.sees("Loading…");
      fail();
      await desk.sees(/could not be loaded\. The server did not answer/);
      await desk.settle();
      await desk.page.unrouteAll();
      // The page presses the buttons itself, since a part that polls may recover and take its button away.
      await desk.page.evaluate(() => {
        for (const button of document.querySelectorAll<HTMLElement>(".failed button")) button.click();
      });
      await desk.sees(emptyText);
      await desk.page.waitForFunction(() => !document.querySelector(".failed"));
    }
  });

  test("hostile text stays text, and every screen is accessible and fits, wide and narrow, light and dark", async () => {
    const app = "hostile";
    const admin = server.admin({ app });
    const long = `${HOSTILE}${"W".repeat(80)}`;
    const user = await server.connect(long, { app, deviceId: HOSTILE, platform: HOSTILE });
    await user.call("updateProfile", { name: long, avatar: "javascript:alert(1)" });
    const { conversationId } = await admin.call("createGroup", { id: HOSTILE, name: long, memberIds: [long, "bob"] });
    const sent = await user.send(conversationId, `${long} \u202Ejavascript:alert(1)`, {
      type: "x",
      dataJson: { [HOSTILE]: 1 },
    });
    await sendFile(user, conversationId, "bytes", { name: HOSTILE });
    await user.call("react", { conversationId, seq: sent.seq, emoji: HOSTILE });
    await outcome(user.call("pull", { conversationId: `room:${HOSTILE}` }));
    const bob = server.http("bob", { app });
    await bob.call("report", { conversationId, seq: sent.seq, reason: long });
    await bob.call("report", { userId: long, reason: HOSTILE });
    const operator = await followLink((await admin.call("createConsoleLink", { name: HOSTILE, role: "admin" })).url);
    await Promise.all([
      operator.call("silenceUser", { userId: long, reason: long }),
      operator.call("setWordFilter", { words: [`</textarea>${HOSTILE}`] }),
      makeDeadLetter(server, app, sent, "bob"),
    ]);

    const desk = await signIn("admin", app);
    const { page } = desk;
    const problems: string[] = [];
    const origins = new Set<string>();
    page.on("request", (request) => origins.add(new URL(request.url()).origin));
    if (TEST_SCREENSHOTS) mkdirSync(TEST_SCREENSHOTS, { recursive: true });

    async function check(screen: string, isHostile = true): Promise<void> {
      await desk.settle();
      const shown = await page.evaluate(
        () => document.body.textContent + (document.querySelector("textarea")?.value ?? ""),
      );
      if (isHostile && !shown.includes(HOSTILE)) problems.push(`${screen}: the text is missing`);
      if ((await page.locator("main img[onerror], [href^='javascript'], .failed").count()) > 0)
        problems.push(`${screen}: ${shown}`);
      for (const [viewport, colorScheme] of [
        [NARROW, "dark"],
        [WIDE, "light"],
      ] as const) {
        await Promise.all([page.setViewportSize(viewport), page.emulateMedia({ colorScheme })]);
        const name = `console-${screen}-${viewport.width}-${colorScheme}`;
        const found = [...(await desk.accessibilityProblems()), ...(await clippedElements(desk))];
        problems.push(...found.map((problem) => `${name}: ${problem}`));
        if (TEST_SCREENSHOTS) await page.screenshot({ path: `${TEST_SCREENSHOTS}/${name}.png`, fullPage: true });
      }
    }

    await check("overview", false);
    const places: [string, string, Record<string, string>][] = [
      ["users", "users", {}],
      ["conversations", "conversations", {}],
      ["conversation", "conversations", { id: conversationId }],
      ["search", "conversations", { id: conversationId, q: "onerror" }],
      ["reports", "reports", {}],
      ["words", "words", {}],
      ["deliveries", "deliveries", { user: long, message: sent.messageId }],
      ["audit", "audit", {}],
      ["user", "users", { user: long }],
    ];
    for (const [name, screen, params] of places) {
      await desk.visit(screen, params);
      await check(name);
    }
    await desk.button("Ban").click();
    await check("question");
    await page.keyboard.press("Escape");
    await desk.button("Sign out").first().click();
    await page.getByText("tidings console <your name>").waitFor();
    await check("signed-out", false);
    expect(problems).toEqual([]);
    expect([...origins]).toEqual([new URL(page.url()).origin]);
  });
}
