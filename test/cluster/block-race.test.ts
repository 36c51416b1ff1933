// A block is stored in the pair's main chat, and the first message of a chat with `about` in another log. Here the two
// meet on different nodes.
import { createConnection } from "mysql2/promise";
import { ownerOf } from "../../common/cluster/rendezvous.js";
import { privateId } from "../../common/ids.js";
import { describeCluster, range, texts, until } from "../support/index.js";
import { outcome } from "../support/users.js";

describeCluster("a block against a new chat", { nodes: { connect: 0, logic: 2, push: 0 } }, (server) => {
  /** Alice's new chat with Bob is owned by another node than Bob's calls are. */
  function newPair() {
    const [aliceId, bobId] = server.users("alice", "bob");
    const nodes = server.tier("logic").map(({ grpcAddress }, index) => ({ address: grpcAddress, index }));
    const blockNode = ownerOf(bobId, nodes)!.index;
    const about = range(1, 100)
      .map(String)
      .find((each) => ownerOf(privateId(aliceId, bobId, each), nodes)!.index !== blockNode)!;
    const bob = server.http(bobId, { node: blockNode });
    return {
      bob,
      aliceId,
      bobId,
      send: (text: string) => outcome(server.http(aliceId, { node: 1 - blockNode }).send(bobId, text, { about })),
      block: () => bob.call("block", { userId: aliceId }),
      stored: async () => texts(await bob.history(privateId(aliceId, bobId, about))),
      conversationId: privateId(aliceId, bobId, about),
    };
  }

  test.each([
    ["strangers", false],
    ["users who have blocked and unblocked before", true],
  ])("a first message that was decided before the block, and commits after it, is refused: %s", async (_, hasRow) => {
    const { bob, aliceId, bobId, conversationId, send, block, stored } = newPair();
    if (hasRow) await block().then(() => bob.call("unblock", { userId: aliceId }));
    // A waiting insert locks the gap before its id. This chat sorts between the two, so the block's own id is outside it.
    await server.http(aliceId).send(`${bobId}+`, "hello");
    const holder = await createConnection(server.share!.rootMysqlUrl);
    try {
      // The send's commit begins by inserting this id, so it waits here with its decision made.
      await holder.query("BEGIN");
      await holder.query(
        `INSERT INTO conversations (conversation, id, kind, head, floor_seq, members_seq, revised_seq, last_message_seq,
          member_count, active_at, changed_at) VALUES (-1, ?, 'private', 1, 0, 0, 0, 0, 0, 0, 0)`,
        [`default/${conversationId}`],
      );
      const sending = send("too late");
      const inserts = "SELECT 1 FROM information_schema.processlist WHERE db = DATABASE() AND info LIKE ? AND id <> ?";
      await until("the send to wait for the row", async () => {
        const [rows] = await holder.query(inserts, ["insert into `conversations`%", holder.threadId]);
        return (rows as unknown[]).length > 0;
      });
      await block();
      await holder.query("ROLLBACK");
      expect(await sending).toBe("BLOCKED");
      expect(await stored()).toEqual([]);
    } finally {
      await holder.end();
    }
  });

  test("whichever wins, nothing is stored once the block is acknowledged", async () => {
    async function race(): Promise<void> {
      const { send, block, stored } = newPair();
      const [result, atBlock] = await Promise.all([send("first"), block().then(stored)]);
      expect([result, atBlock]).toEqual(result === "ok" ? ["ok", ["first"]] : ["BLOCKED", []]);
      expect(await send("second")).toBe("BLOCKED");
      expect(await stored()).toEqual(atBlock);
    }
    for (let round = 0; round < 20; round++) await Promise.all(range(1, 5).map(race));
  });
});
