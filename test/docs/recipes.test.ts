import { readFileSync } from "node:fs";
import { claimPort } from "../../stack/ports.js";
import { newWebhookSecret } from "../support/backends.js";
import { describeStandalone, eventually, texts } from "../support/index.js";
import { runScript, whileRunning } from "../support/scripts.js";
import { itemsOf, listed, outcome } from "../support/users.js";

const env = { PORT: 0, REMINDER_SECRET: newWebhookSecret() };
const apps: Record<string, object> = {};

beforeAll(async () => {
  env.PORT = await claimPort();
  const { default: settings } = JSON.parse(
    /<<EOF\n(.*?)\nEOF/s.exec(readFileSync("docs/guide/recipes.md", "utf8"))![1]!,
  );
  const url = settings.unreadReminder.url.replace("3000", env.PORT);
  apps.default = { ...settings, unreadReminder: { afterMs: 500, url, secret: env.REMINDER_SECRET } };
});

describeStandalone("the recipes", { apps }, (server) => {
  const request = (method: string, path: string, userId: string, body = {}) =>
    fetch(`http://127.0.0.1:${env.PORT}${path}`, {
      method,
      headers: { "x-session": `${userId}-demo-session`, "content-type": "application/json" },
      body: JSON.stringify(body),
    });

  test("the marketplace sells a bike in its own chat, mails the unread, and deletes the chat with the listing", async () => {
    await whileRunning(server, ["examples/marketplace/server.js"], env, async (output) => {
      expect((await runScript(server, ["examples/marketplace/demo.js"], undefined, env)).split("\n")).toEqual([
        "bob: Does it have a bell?",
        "alice: Yes, and new brakes.",
        "bob: I offer 80. (accepted)",
        "marketplace: Sold for 80.",
        "",
      ]);
      await eventually(() => expect(output()).toContain("Mail to alice: "));
      expect((await request("POST", "/reminders", "bob", { reminders: [] })).status).toBe(401);

      const [alice, bob] = [server.http("alice"), server.http("bob")];
      expect(await listed(alice)).toEqual(["private:alice:bob:bike"]);
      expect(await outcome(bob.send("alice", "Buy my course", { about: "spam" }))).toBe("FORBIDDEN");
      await alice.call("block", { userId: "bob" });
      expect(await (await request("POST", "/listings/bike/questions", "bob", { text: "?" })).text()).toBe("BLOCKED");

      expect((await request("DELETE", "/listings/bike", "bob")).status).toBe(403);
      expect((await request("DELETE", "/listings/bike", "alice")).status).toBe(200);
      expect([await listed(bob), texts(await bob.history("private:alice:bob:bike"))]).toEqual([[], []]);
    });
  });

  test("the game server plays a match in a room, closes it, and tells the lobby", async () => {
    await whileRunning(server, ["examples/game-server/server.js"], env, async () => {
      const lines = (await runScript(server, ["examples/game-server/demo.js"], undefined, env)).trim().split("\n");
      const result = "alice beats bob with paper.";
      expect(lines.sort()).toEqual(
        ["alice", "bob"].flatMap((id) => ["lobby", "room"].map((place) => `${id} reads in the ${place}: ${result}`)),
      );
      const rooms = await itemsOf(server.admin(), "listAll", { kind: "room" });
      expect(rooms).toMatchObject([{ state: "none", managed: true }]);
      const { conversationId } = rooms[0];
      const said = ["Rock, paper or scissors?", "Good luck!", "Good luck!", result];
      expect(texts(await server.http("bob").history(conversationId))).toEqual(said);
      expect((await request("POST", "/moves", "bob", { conversationId, move: "scissors" })).status).toBe(404);
    });
  });
});
