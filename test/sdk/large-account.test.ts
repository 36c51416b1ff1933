import { memoryStore, type TidingsOptions } from "../../client/src/index.js";
import { Lists } from "../../client/src/sync/lists.js";
import { describeStandalone, eventually, until } from "../support/index.js";
import { type Client, endHistoryAt, numbered, useClients, watchCalls } from "./clients.js";

const CHATS = 60;
const LIMIT = 10;

describeStandalone(
  "an account with more conversations than the SDK holds",
  { env: { TIDINGS_RATE_LIMIT: 0 } },
  (server) => {
    const sdk = useClients(server);
    const peersOf = ({ conversations }: Client) => conversations.map(({ info }) => info!.peerId);

    /** Each peer has written once to the support account. The first peer wrote last. */
    async function setUp() {
      const [supportId, ...peers] = server.users("support", ...numbered(1, CHATS, "peer"));
      const write = (peer: string, text: string) => server.http(peer).send(supportId, text);
      let lastAt = 0;
      for (const peer of peers.toReversed()) {
        await until("a later time", () => Date.now() > lastAt);
        lastAt = Number((await write(peer, "old")).sentAt);
      }
      await endHistoryAt(lastAt);
      const store = memoryStore();
      const network = await sdk.proxy();
      const start = (options: Partial<TidingsOptions> = {}) =>
        sdk.ready(supportId, { store, url: network.url, conversationLimit: LIMIT, ...options });
      async function savedKeys(prefix: string): Promise<string[]> {
        const { records } = await store.open(JSON.stringify([network.url, "default", supportId]));
        return [...records.cache.keys()].filter((key) => key.startsWith(prefix));
      }
      return { supportId, peers, write, start, savedKeys };
    }

    test("it fetches one page, counts all that is unread, and pages on when asked", async () => {
      const { supportId, peers, start, savedKeys } = await setUp();
      for (const peer of peers.slice(-20))
        await server.http(supportId).call("markRead", { conversationId: `private:${peer}:${supportId}`, seq: 1 });
      const calls = watchCalls();
      // As if the account had marked a thousand more chats as read.
      await server.sql("UPDATE users SET version = version + 1000");
      const listItems = jest.spyOn(Lists.prototype, "add");
      const first = await start();
      expect(listItems).not.toHaveBeenCalled();
      expect(calls().filter((method) => method === "listConversations")).toHaveLength(1);
      expect([peersOf(first), first.hasMoreConversations, first.unread]).toEqual([peers.slice(0, LIMIT), true, 40]);
      await first.close();
      expect(await savedKeys("conversation ")).toHaveLength(LIMIT);
      expect(await savedKeys("item ")).toEqual([]);

      const support = await start();
      await support.loadMoreConversations(15);
      expect(peersOf(support)).toEqual(peers.slice(0, 25));
      await Promise.all([support.loadMoreConversations(20), support.loadMoreConversations(20)]);
      expect([peersOf(support), support.hasMoreConversations, support.texts]).toEqual([peers, false, []]);
    });

    test("news in any chat is emitted once and without its history, while the client stays small", async () => {
      const { peers, write, start } = await setUp();
      const first = await start();
      const open = first.with(peers.at(-1)!);
      open.open();
      for (const peer of peers.slice(0, -1)) await write(peer, "live");
      await eventually(() => expect(first.texts).toEqual(peers.slice(1).map(() => "live")));
      await eventually(() => expect(first.conversations.length).toBeLessThanOrEqual(LIMIT + 2));
      expect(open.messages).toMatchObject([{ text: "old" }]);

      await write(peers[0]!, "again");
      await first.waitForText("again");
      await eventually(() => expect([peersOf(first)[0], first.unread]).toEqual([peers[0], 2 * CHATS]));
      await first.close();
      expect(first.heard).toHaveLength(CHATS);

      for (const peer of peers.slice(20, 50)) await write(peer, "missed");
      const later = await start();
      await eventually(() => expect(later.texts).toEqual(peers.slice(20, 50).map(() => "missed")));
      await eventually(() => expect(later.conversations.length).toBeLessThanOrEqual(LIMIT + 1));
    });

    test("when too much changed for a sync to name, the list is paged only as far as the news goes", async () => {
      const { peers, write, start } = await setUp();
      await (await start()).close();
      // Long messages overfill the sync's answer.
      for (const peer of peers.slice(15, 50)) await write(peer, "x".repeat(32_000));
      const calls = watchCalls();
      const later = await start();
      await eventually(() =>
        expect(later.heard.map(({ senderId }) => senderId).sort()).toEqual(peers.slice(15, 50).sort()),
      );
      expect(calls().filter((method) => method === "listConversations")).toHaveLength(4);
      await eventually(() => expect(peersOf(later).slice(0, LIMIT)).toEqual(peers.slice(40, 50).reverse()));
    });

    test("replayUnread reaches the chats beyond the limit, and a chat that is pinned elsewhere comes to the top", async () => {
      const { supportId, peers, start } = await setUp();
      const bot = await start({ replayUnread: true });
      await eventually(() => expect(bot.heard.map(({ senderId }) => senderId).sort()).toEqual(peers.toSorted()));
      await eventually(() => expect(bot.conversations.length).toBeLessThanOrEqual(LIMIT + 1));

      await server.http(supportId).call("setPreferences", { conversationId: bot.with(peers[40]!).id, pinned: true });
      await eventually(() => expect(peersOf(bot)[0]).toBe(peers[40]));
      expect(bot.heard).toHaveLength(CHATS);
    });
  },
);
