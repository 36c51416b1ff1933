import "fake-indexeddb/auto";
import { indexedDbStore, memoryStore, type Store } from "../../client/src/index.js";
import { describeStandalone, until } from "../support/index.js";
import { rejection, useClients } from "./clients.js";

// The page's tests cover the same store in a real browser.
describeStandalone("the IndexedDB store", {}, (server) => {
  const sdk = useClients(server);
  const store = indexedDbStore();

  /** A client that has loaded its saved state, and cannot reach the server. */
  async function offline(userId: string, network: { url: string; blackHole(): void }) {
    network.blackHole();
    const client = sdk.make(userId, { store, url: network.url });
    await until("the saved state", () => client.userId);
    return client;
  }

  test("users are kept apart, and signing out erases the user's records", async () => {
    const [aliceId, bobId, carolId] = server.users("alice", "bob", "carol");
    const alice = await sdk.fragile(aliceId, { store });
    await alice.with(bobId).send("private");
    await alice.waitForText("private");
    await alice.close();

    expect((await offline(carolId, alice.network)).conversations).toEqual([]);
    const again = await offline(aliceId, alice.network);
    expect(again.with(bobId).messages).toMatchObject([{ text: "private" }]);
    await again.close({ forget: true });
    expect((await offline(aliceId, alice.network)).conversations).toEqual([]);
  });

  test.each([
    ["IndexedDB", store],
    ["memory", memoryStore()],
  ])("in %s, an older tab cannot mix its cache into a newer one's", async (_name, store) => {
    const older = await store.open("bob");
    await older.write("cache", new Map([["chat", "older's first"]]));
    const newer = await store.open("bob");
    await newer.write("cache", new Map([["position", "newer's"]]));
    await older.write("cache", new Map([["chat", "older's second"]]));
    const { cache } = (await store.open("bob")).records;
    expect(Object.fromEntries(cache)).toEqual({ chat: "older's first", position: "newer's" });
  });

  test("the unsent messages of every tab are kept", async () => {
    const [aliceId, bobId] = server.users("alice", "bob");
    const [network, bob] = await Promise.all([sdk.proxy(), sdk.ready(bobId)]);
    const tabs = [await offline(aliceId, network), await offline(aliceId, network)];
    const sends = tabs.map((tab, index) => rejection(tab.with(bobId).send(`from tab ${index}`)));
    await Promise.all([...tabs.map((tab) => tab.close()), ...sends]);

    network.heal();
    await sdk.make(aliceId, { store, url: network.url }).with(bobId).send("last");
    await bob.waitForText("last");
    expect(bob.texts.toSorted()).toEqual(["from tab 0", "from tab 1", "last"]);
  });

  test("a store that fails is reported once, and the client goes on in memory", async () => {
    const [aliceId] = server.users("alice");
    const full: Store = {
      open: async (owner) => ({ ...(await store.open(owner)), write: () => Promise.reject(new Error("quota")) }),
    };
    const alice = await sdk.ready(aliceId, { store: full });
    for (const text of ["m1", "m2"]) await alice.with(aliceId).send(text);
    await alice.waitForText("m2");
    expect(alice.errors.splice(0)).toMatchObject([{ reason: "STORE_FAILED" }]);
  });
});
