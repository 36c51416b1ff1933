import { reasonOf } from "../../support/content.js";
import { describeBothModes, range, until, type SocketClient } from "../../support/index.js";

const namesHeardBy = (watcher: SocketClient) => watcher.received("profileChanged").map(({ profile }) => profile.name);
const hears = (watcher: SocketClient, name: string) =>
  watcher.waitFor("profileChanged", ({ profile }) => profile.name === name);

describeBothModes("watching profiles", { env: { TIDINGS_PARTITIONS: 1 }, nodes: { push: 1 } }, (server, mode) => {
  // Each new queue begins with a resync for everyone, and a resync ends a session's watches of profiles.
  beforeAll(async () => {
    for (const lane of mode === "cluster" ? ["chat", "room", "lobby", "crowd"] : [])
      await until(`the resync of lane ${lane}`, () =>
        server.tier("push")[0]!.metric("tidings_push_delivery_seconds_count", `lane="${lane}"`),
      );
  });

  const rename = (userId: string, name: string) => server.admin().call("updateProfile", { userId, name });

  async function watcherOf(userId: string, ...userIds: string[]) {
    const watcher = await server.connect(userId);
    await watcher.call("watchProfiles", { userIds });
    return watcher;
  }

  test("a flood of renames reaches a watcher as a trickle that ends with the last", async () => {
    const [aliceId, bobId] = server.users("alice", "bob");
    const [alice, bob] = await Promise.all([server.connect(aliceId), watcherOf(bobId, aliceId)]);
    const startedAt = Date.now();
    for (const n of range(1, 50)) await alice.call("updateProfile", { name: `Alice ${n}` });
    const pauses = (Date.now() - startedAt) / 2000;
    expect(await hears(bob, "Alice 50")).toMatchObject({ version: 50 });
    expect(namesHeardBy(bob)[0]).toBe("Alice 1");
    expect(namesHeardBy(bob).length).toBeLessThanOrEqual(2 + pauses);

    await server.admin().call("eraseUser", { userId: aliceId });
    expect(await hears(bob, "")).toMatchObject({ profile: { userId: aliceId }, version: 51 });
  });

  test("each call adds and removes users, and returns the added ones", async () => {
    const [aliceId, bobId, carolId] = server.users("alice", "bob", "carol");
    await rename(carolId, "Carol");
    const bob = await server.connect(bobId, { protocol: "binary" });
    await bob.call("watchProfiles", { userIds: [aliceId] });
    const { items } = await bob.call("watchProfiles", { userIds: [carolId, bobId] });
    expect(items).toMatchObject([{ profile: { name: "Carol" }, version: 1 }, { profile: { userId: bobId } }]);
    await rename(aliceId, "heard");
    await hears(bob, "heard");

    const witness = await watcherOf(carolId, aliceId);
    await bob.call("watchProfiles", { unwatchIds: [aliceId] });
    await rename(aliceId, "unheard");
    await hears(witness, "unheard");
    await bob.call("watchProfiles", { userIds: [aliceId] });
    await rename(aliceId, "heard again");
    await hears(bob, "heard again");
    expect(namesHeardBy(bob).filter((name) => name !== "Carol")).toEqual(["heard", "heard again"]);
    const tooMany = range(1, 101).map(String);
    expect(await reasonOf(bob.call("watchProfiles", { userIds: tooMany }))).toBe("TOO_LARGE");
  });

  test.each(["the watched", "the watcher"])(
    "a block by %s withholds changes, from old and new watches",
    async (who) => {
      const [aliceId, bobId, carolId] = server.users("alice", "bob", "carol");
      const [blocker, userId] = who === "the watched" ? [server.http(aliceId), bobId] : [server.http(bobId), aliceId];
      const [running, witness] = await Promise.all([watcherOf(bobId, aliceId), watcherOf(carolId, aliceId)]);
      await blocker.call("block", { userId });
      const begun = await watcherOf(bobId, aliceId);
      await rename(aliceId, "secret");
      await hears(witness, "secret");
      // This call queues behind the check that the block caused, which must not see the unblock.
      for (const watcher of [running, begun]) await watcher.call("getProfiles", { userIds: [aliceId] });

      await blocker.call("unblock", { userId });
      await rename(aliceId, "public");
      for (const watcher of [running, begun]) {
        await hears(watcher, "public");
        expect(namesHeardBy(watcher)).toEqual(["public"]);
      }
    },
  );
});
