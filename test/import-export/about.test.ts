import { oldestRelease } from "../support/first-release.js";
import { describeMode, texts, type TestServer } from "../support/index.js";
import { fileOf, jsonLines, refused, succeed, useInstallations } from "../support/installations.js";
import { outcome } from "../support/users.js";

const T = Date.UTC(2020, 0, 1);
const BIKE = "private:ann:ben:bike";

describeMode("cluster", "importing and exporting chats with about", () => {
  const install = useInstallations();
  const importing = (server: TestServer, ...lines: object[]) => ["import", fileOf(server, jsonLines(lines))];

  test("they come in from history, an imported block governs them, and an export carries both", async () => {
    const server = await install("cluster");
    const message = { type: "message", senderId: "ann", sentAt: T, text: "Is it sold?" };
    const misplaced = { ...message, conversationId: "private:ann:ben", about: "bike" };
    expect(await refused(server, importing(server, misplaced))).toContain("about goes with to.");
    const read = { type: "read", userId: "ben", with: "ann", about: "bike" };
    await succeed(server, importing(server, { ...message, to: "ben", about: "bike" }, read));
    expect(await oldestRelease(server)).toBe("0.2.0");

    await server.start();
    const ann = server.http("ann");
    expect(await ann.call("getConversation", { conversationId: BIKE })).toMatchObject({ peerReadSeq: 1 });
    for (const text of ["Hello?", "Still there?"]) await ann.send(BIKE, text);
    await succeed(server, importing(server, { type: "block", userId: "ben", blockedId: "ann" }));
    expect(await outcome(ann.send(BIKE, "And now?"))).toBe("BLOCKED");

    const file = server.scratch.file("export.jsonl");
    await succeed(server, ["export", file]);
    const copy = await install("standalone");
    await succeed(copy, ["import", file]);
    expect(await oldestRelease(copy)).toBe("0.2.0");
    await copy.start();
    expect(texts(await copy.http("ben").history(BIKE))).toEqual(["Is it sold?", "Hello?", "Still there?"]);
    expect(await outcome(copy.http("ann").send(BIKE, "And here?"))).toBe("BLOCKED");
  });
});
