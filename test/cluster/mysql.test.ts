import { createConnection } from "mysql2/promise";
import {
  type CallError,
  describeCluster,
  eventually,
  range,
  seqs,
  TcpProxy,
  type TestServer,
  texts,
  until,
} from "../support/index.js";

let proxy: TcpProxy | undefined;
afterAll(() => proxy?.close());

async function putDatabaseBehindProxy({ env }: TestServer) {
  proxy = await TcpProxy.before(String(env.TIDINGS_MYSQL_URL));
  env.TIDINGS_MYSQL_URL = proxy.url;
}

const MAX_PENDING_WRITES = 50;
const setup = {
  before: putDatabaseBehindProxy,
  // One logic node, so that all conversations are each other's batch-mates.
  nodes: { logic: 1, push: 1 },
  env: { TIDINGS_MAX_PENDING_WRITES: MAX_PENDING_WRITES },
};

describeCluster("the database stalls", setup, (server) => {
  test("a conversation whose row is locked by a frozen transaction holds up no other, and goes on afterwards", async () => {
    const [aliceId, bobId, carolId] = server.users("alice", "bob", "carol");
    const [alice, bob] = [await server.connect(aliceId), await server.connect(bobId)];
    const { conversationId } = await alice.send(bobId, "before");
    const [row] = await server.sql("SELECT conversation FROM conversations WHERE id = ?", [
      `default/${conversationId}`,
    ]);
    const frozen = await createConnection(server.share!.env.TIDINGS_MYSQL_URL);
    await frozen.beginTransaction();
    await frozen.query("SELECT head FROM conversations WHERE conversation = ? FOR UPDATE", [row!.conversation]);

    const sendBlocked = () => alice.send(bobId, "blocked", { clientId: "blocked" });
    const blocked = sendBlocked().catch(() => undefined);
    try {
      for (const n of range(1, 20)) expect(await alice.send(carolId, "free")).toMatchObject({ seq: n });
      expect(texts(await bob.history(conversationId))).toEqual(["before"]);
    } finally {
      frozen.destroy();
    }

    await blocked;
    expect(await eventually(sendBlocked)).toMatchObject({ seq: 2 });
    await bob.waitForText("blocked");
  });

  test("past the limit of waiting writes, sends are refused at once, and the rest are stored when it answers", async () => {
    const [aliceId, bobId] = server.users("alice", "bob");
    const alice = await server.connect(aliceId);
    const { conversationId } = await alice.send(bobId, "before");
    const refusals: CallError[] = [];

    proxy!.blackHole();
    const sends = range(1, 4 * MAX_PENDING_WRITES).map((n) =>
      alice.send(bobId, `m${n}`).then(
        () => [`m${n}`],
        (error: unknown) => (refusals.push(error as CallError), []),
      ),
    );
    await until(
      "refusals",
      () => refusals.length >= 2 * MAX_PENDING_WRITES,
      () => refusals,
    ).finally(() => proxy!.heal());

    const accepted = (await Promise.all(sends)).flat();
    expect(refusals).toMatchObject(refusals.map(() => ({ reason: "OVERLOADED", retryAfterMs: expect.any(Number) })));
    expect(accepted.length).toBeGreaterThanOrEqual(MAX_PENDING_WRITES);
    expect(texts(await alice.history(conversationId))).toEqual(["before", ...accepted]);
  });

  test("sends that are retried while its connections keep breaking are stored once each, and all arrive", async () => {
    const [aliceId, bobId] = server.users("alice", "bob");
    const [alice, bob] = [await server.connect(aliceId), await server.connect(bobId)];
    const expected = range(1, 12).map((n) => `m${n}`);
    proxy!.delayMs = 3;
    const sent: any[] = [];
    for (const [n, text] of expected.entries()) {
      // Each cut comes a little later in its commit, so that some fall between the COMMIT and its answer.
      setTimeout(() => {
        proxy!.cut();
        proxy!.heal();
      }, n * 4);
      sent.push(await eventually(() => alice.send(bobId, text, { clientId: text })));
    }
    proxy!.delayMs = 0;
    expect(seqs(sent)).toEqual(range(1, 12));
    expect(texts(await eventually(() => bob.history(sent[0].conversationId)))).toEqual(expected);
    for (const text of expected) await bob.waitForText(text);
  });
});
