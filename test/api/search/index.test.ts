// What the index holds, and how it follows the log.
import { chunks } from "../../../common/collections.js";
import { party, placesWith } from "../../support/content.js";
import { describeBothModes, describeStandalone, eventually, range, seqs, texts } from "../../support/index.js";
import { fileOf, jsonLines, succeed } from "../../support/installations.js";
import { expectIndexOfLog, hitsOf, indexed, sendAll } from "./searching.js";

const lines = (count: number) => range(1, count).map((n) => `line ${n}`);
const OF_CONVERSATION = "conversation = (SELECT conversation FROM conversations WHERE id = ?)";

describeBothModes("the search index", {}, (server) => {
  const signaturesOf = async (conversationId: string) => {
    const select = `SELECT HEX(signature) AS hex FROM search_blocks WHERE ${OF_CONVERSATION} ORDER BY seq`;
    return (await server.sql(select, [`default/${conversationId}`])).map(({ hex }) => String(hex));
  };

  test("a recall leaves its marker in no table, and its block's signature goes with the commit", async () => {
    const { alice, bob, aliceId, conversationId } = await party(server);
    const marker = "xyzzymarker";
    const { seq } = await alice.send(conversationId, `the ${marker}`);
    await sendAll(server.admin(), aliceId, { conversationId }, lines(40));
    expect(seqs(await hitsOf(bob, { query: marker }))).toEqual([seq]);
    await indexed(server);
    const [before] = await signaturesOf(conversationId);

    await alice.call("recall", { conversationId, seq });
    expect((await signaturesOf(conversationId))[0]).not.toBe(before);
    expect(await hitsOf(bob, { query: marker })).toEqual([]);
    expect(texts(await hitsOf(bob, { query: '"line 1"' }))).toEqual(["line 1"]);
    await eventually(async () => expect(await placesWith(server, marker)).toEqual([]));
  });

  test("an edit is found at once, also if its node left the old signature, as release 0.1.0 does", async () => {
    const { alice, aliceId, conversationId } = await party(server);
    await sendAll(server.admin(), aliceId, { conversationId }, lines(40));
    await hitsOf(alice, { query: "line" });
    await indexed(server);
    // An edit that only adds does not blank the signature.
    await alice.call("edit", { conversationId, seq: 2, text: "line 1 and medlar" });
    expect(seqs(await hitsOf(alice, { query: "medlar" }))).toEqual([2]);
    await indexed(server);
    expect(seqs(await hitsOf(alice, { query: "medlar" }))).toEqual([2]);
  });

  test("a search reads only the blocks whose signatures pass", async () => {
    const { alice, aliceId, conversationId } = await party(server);
    await sendAll(server.admin(), aliceId, { conversationId }, lines(34));
    expect(await hitsOf(alice, { query: "line" })).toHaveLength(34);
    await indexed(server);
    await server.sql(`UPDATE search_blocks SET signature = X'00' WHERE ${OF_CONVERSATION}`, [
      `default/${conversationId}`,
    ]);
    expect(seqs(await hitsOf(alice, { query: "line" }))).toEqual([35, 34, 33]);
    await server.sql(`DELETE FROM search_progress WHERE ${OF_CONVERSATION}`, [`default/${conversationId}`]);
    expect(await hitsOf(alice, { query: "line" })).toHaveLength(34);
  });

  test("one query reads a thousand messages of nearly 2 KiB whole, whatever bytes they hold", async () => {
    const { alice, aliceId, conversationId } = await party(server);
    const data = Buffer.alloc(1800, Buffer.of(0, 0x2c, 0xff)).toString("base64");
    for (const some of chunks(lines(1100), 275)) await sendAll(server.admin(), aliceId, { conversationId, data }, some);
    await server.sql(`DELETE FROM search_progress WHERE ${OF_CONVERSATION}`, [`default/${conversationId}`]);
    expect(await hitsOf(alice, { query: "nothing" })).toEqual([]);
    await indexed(server);
    expect(texts(await hitsOf(alice, { query: '"1020"' }))).toEqual(["line 1020"]);
  });

  test("after a large erasure, and a deletion that no hook saw, it equals one rebuilt from the log", async () => {
    const { alice, aliceId, bobId, conversationId } = await party(server);
    await sendAll(server.admin(), aliceId, { conversationId }, lines(50));
    await sendAll(server.admin(), bobId, { conversationId }, lines(4200));
    await hitsOf(alice, { query: "nothing" });
    await indexed(server);
    await server.admin().call("eraseUser", { userId: bobId });
    // The retention of release 0.1.0 does both in one transaction, so the indexer never sees the mark without the deletion.
    await server.sql(`DELETE FROM events WHERE seq <= 21 AND ${OF_CONVERSATION}`, [`default/${conversationId}`]);
    await server.sql("UPDATE conversations SET pruned_seq = 21 WHERE id = ?", [`default/${conversationId}`]);
    expect(seqs(await hitsOf(alice, { query: "line" }))).toEqual(range(22, 51).reverse());
    await expectIndexOfLog(server);
  });
});

describeStandalone("history without an index", { env: { TIDINGS_SEARCH_INDEX: "false" } }, (server) => {
  test("it is searched all the same, and status shows it being indexed once that is turned on", async () => {
    await sendAll(server.admin(), "alice", { to: "bob" }, lines(1610));
    const find = async () => texts(await hitsOf(server.http("bob"), { query: '"line 7"' }));
    expect(await find()).toEqual(["line 7"]);
    const status = async () => (await server.run(["status"])).output;
    expect(await status()).toMatch(/^Search +0% indexed, 1600 events to go$/m);

    const node = server.nodes[0]!;
    node.env.TIDINGS_SEARCH_INDEX = "true";
    await node.restart();
    await indexed(server);
    expect(await status()).toMatch(/^Search +100% indexed, 0 events to go$/m);
    expect(await find()).toEqual(["line 7"]);
  });
});

describeStandalone("imported history", {}, (server) => {
  test("it is indexed, and its messages of one moment come in order", async () => {
    const sentAt = Date.UTC(2015, 0);
    const said = ["bob", "cat"].flatMap((to) =>
      lines(400).map((text) => ({ type: "message", senderId: "ann", to, sentAt, text })),
    );
    await server.nodes[0]!.stop();
    await succeed(server, ["import", fileOf(server, jsonLines(said))]);
    await server.nodes[0]!.start();
    await indexed(server);
    expect(await server.count("search_blocks")).toBe(50);
    const newestFirst = lines(400).reverse();
    expect(texts(await hitsOf(server.http("ann"), { query: "line", limit: 70 }))).toEqual([
      ...newestFirst,
      ...newestFirst,
    ]);
  });
});
