import { at } from "../../support/content.js";
import { declaredMethods, range, describeBothModes, TRANSPORTS } from "../../support/index.js";
import { about, befriend, createUsers, idsIn, outcome, type Person } from "../../support/users.js";
import { memberIdsOf, ROWS, USUAL_REFUSALS } from "./method-rows.js";
import { newScene, type Scene } from "./scene.js";
import { setup } from "./setup.js";

const rows = Object.entries(ROWS);

describeBothModes("safety", setup, (server) => {
  /** Whether Pat's call reaches Tess, when `cutOff` comes between its preparation and the call. */
  async function reaches(method: string, app: string, cutOff?: (scene: Scene) => Promise<unknown>): Promise<boolean> {
    const { arrange, hasReached = () => true } = ROWS[method]!;
    const scene = await newScene(server, app);
    const params = await arrange(scene);
    await cutOff?.(scene);
    const call = scene.pat.call(method, params);
    if (["BLOCKED", "NOT_FRIENDS", "FRIEND_NOT_FOUND"].includes(await outcome(call))) return false;
    return hasReached(scene, await call, params);
  }

  const tessBlocks = ({ pat, tess }: Scene) => tess.call("block", { userId: pat.id });
  const patBlocks = ({ pat, tess }: Scene) => pat.call("block", { userId: tess.id });
  const tessUnfriends = ({ pat, tess }: Scene) => tess.call("removeFriend", { userId: pat.id });

  describe("consent", () => {
    test("the table has a row for every method of a user", () => {
      expect(Object.keys(ROWS).sort()).toEqual(
        [...declaredMethods("chat", "Chat"), ...declaredMethods("socket", "Session")].sort(),
      );
    });

    test.each(rows.filter(([, { consent }]) => consent.startsWith("blocks")))("%s", async (method, { consent }) => {
      const [freely, blocked, blocking, asFriend, asStranger] = await Promise.all([
        reaches(method, "default"),
        reaches(method, "default", tessBlocks),
        reaches(method, "default", patBlocks),
        reaches(method, "friendly"),
        consent !== "blocks" && reaches(method, "friendly", tessUnfriends),
      ]);
      expect({ freely, asFriend }).toEqual({ freely: true, asFriend: true });
      expect({ blocked, blocking, asStranger }).toEqual({ blocked: false, blocking: false, asStranger: false });
    });

    test("the exempt methods work under a block", async () => {
      const exempt = rows.filter(([method, { consent }]) => consent.startsWith("exempt") && !USUAL_REFUSALS[method]);
      const outcomes = await Promise.all(
        exempt.map(async ([method]) => [method, await reaches(method, "default", tessBlocks)]),
      );
      expect(outcomes).toEqual(exempt.map(([method]) => [method, true]));
    });

    test.each(TRANSPORTS)(
      "a call that names many goes ahead for the rest and names nobody, over %s",
      async (transport) => {
        const [patId, tessId] = server.users("pat", "tess");
        await server.http(tessId).call("block", { userId: patId });
        const pat = await server.enter(transport, patId);
        const crowd = range(100, 350).map((n) => `crowd-${n}`);
        const conversationId = await pat.createGroup([tessId, "ann"]);
        const ask = about(conversationId);
        expect(await ask(pat, "addMembers", { userIds: [...crowd, tessId] })).toEqual({ seq: 4 });
        expect(await ask(pat, "addMembers", { userIds: [tessId] })).toEqual({ seq: 0 });
        await ask(pat, "invite", { userIds: [tessId, "ben"] });
        expect(await memberIdsOf(pat, conversationId)).toEqual(["ann", ...crowd, patId]);
        expect(await memberIdsOf(pat, conversationId, "invited")).toEqual(["ben"]);
      },
    );

    test("the backend is not bound, also as a user", async () => {
      const scene = await newScene(server, "friendly");
      const { pat, tess } = scene;
      await tessUnfriends(scene);
      await tessBlocks(scene);
      const asPat = server.admin({ app: "friendly", as: pat.id });
      const [made, addedTo, invitedTo] = await Promise.all([[tess.id], [], []].map((ids) => asPat.createGroup(ids)));
      await about(addedTo!)(asPat, "addMembers", { userIds: [tess.id] });
      await about(invitedTo!)(asPat, "invite", { userIds: [tess.id] });
      await about(made!)(asPat, "setRole", { userId: tess.id, role: "admin" });
      expect((await idsIn(tess, "groups")).sort()).toEqual([made, addedTo].sort());
      expect(await idsIn(tess, "invitations")).toEqual([invitedTo]);
      expect((await asPat.call("getPresence", { userIds: [tess.id] })).items[0].online).toBe(true);
    });

    test("no add is stored after a block that it raced with", async () => {
      const races = range(1, 30).map(async (n) => {
        const [patId, tessId] = server.users("pat", "tess");
        const [pat, tess] = [server.http(patId, { node: n }), server.http(tessId, { node: n + 1 })];
        const conversationId = await pat.createGroup([]);
        // With many users, the add can share its commit with the block.
        const userIds = [tessId, ...range(1, n).map((i) => `${tessId}-${i}`)];
        await Promise.all([pat.call("addMembers", { conversationId, userIds }), tess.call("block", { userId: patId })]);
        const versionOf = async (list: string) => (await tess.call("pullList", { list })).items[0]?.seq ?? 0;
        expect(await versionOf("groups")).toBeLessThan(await versionOf("blocks"));
      });
      await Promise.all(races);
    });

    test("whoever left comes back only by their own choice or by the backend", async () => {
      const { pat, tess, backend } = await newScene(server);
      const conversationId = await pat.createGroup([tess.id], { settings: { joinPolicy: "approval" } });
      const ask = about(conversationId);
      const userIds = [tess.id];
      const isAddedBy = async (caller: Scene["backend"]) => (await ask(caller, "addMembers", { userIds })).seq > 0;
      await ask(tess, "leave");
      expect(await isAddedBy(pat)).toBe(false);
      for (const method of ["ban", "unban", "invite"]) await ask(pat, method, { userIds });
      expect(await isAddedBy(pat)).toBe(false);
      expect(await ask(tess, "join")).toMatchObject({ state: "member" });

      await ask(pat, "removeMembers", { userIds });
      expect(await isAddedBy(pat)).toBe(true);
      await ask(tess, "leave");
      await ask(tess, "join");
      expect(await isAddedBy(pat)).toBe(true);
      await ask(tess, "leave");
      expect(await isAddedBy(backend)).toBe(true);
    });

    test("the blocker can still unpin and take a reaction back, and the other cannot", async () => {
      const scene = await newScene(server);
      const { pat, tess } = scene;
      const insult = at(await pat.send(tess.id, "an insult"));
      await pat.call("pin", insult);
      await tess.call("react", { ...insult, emoji: "😡" });
      await tessBlocks(scene);
      expect(await outcome(pat.call("pin", { ...insult, remove: true }))).toBe("BLOCKED");
      await tess.call("pin", { ...insult, remove: true });
      await tess.call("react", { ...insult, emoji: "😡", remove: true });
      const { pinnedSeqs, lastMessage } = await about(insult.conversationId)(tess, "getConversation");
      expect([pinnedSeqs, lastMessage.message.reactions]).toEqual([[], []]);
    });

    test("in a shared group, a blocked user's mention does not count, and an admin can still be demoted", async () => {
      const scene = await newScene(server);
      const { pat, tess } = scene;
      const conversationId = await pat.createGroup([tess.id]);
      const ask = about(conversationId);
      await ask(pat, "setRole", { userId: tess.id, role: "admin" });
      await pat.send(conversationId, "hey", { mentions: [tess.id] });
      expect(await ask(tess, "getConversation")).toMatchObject({ mentioned: true });
      await tessBlocks(scene);
      await ask(pat, "setRole", { userId: tess.id, role: "member" });
      expect(await ask(tess, "getConversation")).toMatchObject({ mentioned: false, unread: 1, role: "member" });
    });

    test("a role in a lobby does not draw in someone who has blocked its owner", async () => {
      const scene = await newScene(server);
      const { conversationId } = await scene.backend.call("createLobby", { ownerId: scene.pat.id });
      await tessBlocks(scene);
      const call = scene.pat.call("setRole", { conversationId, userId: scene.tess.id, role: "member" });
      expect(await outcome(call)).toBe("BLOCKED");
    });

    test.each([
      ["a block", "default", tessBlocks, ({ pat, tess }: Scene) => tess.call("unblock", { userId: pat.id })],
      ["the end of a friendship", "friendly", tessUnfriends, ({ pat, tess }: Scene) => befriend(pat, tess)],
    ])("a running watch stops at %s, and resumes", async (_name, app, cutOff, restore) => {
      const scene = await newScene(server, app);
      const { pat, tess } = scene;
      const [witness] = await createUsers(server, ["witness"], { app });
      await befriend(witness, tess);
      for (const watcher of [pat, witness]) await watcher.call("watchPresence", { userIds: [tess.id] });
      const hearsOf = (watcher: Person, platform: string) =>
        watcher.waitFor("presence", ({ platforms }) => platforms.includes(platform));
      await server.connect(tess.id, { app, platform: "before" });
      const before = await hearsOf(pat, "before");

      await cutOff(scene);
      await server.connect(tess.id, { app, platform: "during" });
      await hearsOf(witness, "during");
      const hidden = await pat.waitFor("presence", ({ online }) => !online);
      expect(hidden).toMatchObject({ platforms: [], lastSeenAt: 0 });
      expect(hidden.changedAt).toBeGreaterThanOrEqual(before.changedAt);
      await pat.call("ping");
      expect(pat.received("presence").filter(({ platforms }) => platforms.includes("during"))).toEqual([]);

      await restore(scene);
      expect((await hearsOf(pat, "during")).changedAt).toBeGreaterThanOrEqual(hidden.changedAt);
      await server.connect(tess.id, { app, platform: "after" });
      await hearsOf(pat, "after");
    });

    test("a watch that begins under a block learns nothing", async () => {
      const scene = await newScene(server);
      const { pat, tess } = scene;
      const [witness] = await createUsers(server, ["witness"]);
      await tessBlocks(scene);
      for (const watcher of [pat, witness]) await watcher.call("watchPresence", { userIds: [tess.id] });
      await server.connect(tess.id, { platform: "phone" });
      await witness.waitFor("presence", ({ platforms }) => platforms.includes("phone"));
      await pat.call("ping");
      // The block's own delivery may come after the watch began, and say again that she was never seen.
      expect(pat.received("presence").filter(({ online, lastSeenAt }) => online || lastSeenAt)).toEqual([]);
    });
  });
});
