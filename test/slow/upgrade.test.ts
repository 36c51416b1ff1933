// Upgrades a cluster of release 0.1.0 node by node, under traffic from that release's SDK.
import { fork, type ChildProcess } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { ROOT, TIDINGS, type TidingsNode } from "../../stack/node.js";
import { buildFirstRelease, oldestRelease } from "../support/first-release.js";
import { eventually, range, sharedServices, TestServer, texts, until } from "../support/index.js";
import { outcome } from "../support/users.js";

const BUILD_MS = 600_000;
const SENDS_BETWEEN_STEPS = 200;
const USER_IDS = range(1, 6).map((n) => `user-${n}`);

let oldProgram: string;
let server: TestServer;
let crowd: ChildProcess | undefined;
let crowdEnded: Promise<never>;
let groupId: string;

const nextAnswer = async () => (await Promise.race([once(crowd!, "message"), crowdEnded]))[0].result;
function ask(...command: string[]): Promise<any> {
  crowd!.send(command);
  return nextAnswer();
}

async function waitForTraffic(): Promise<void> {
  const before: number = await ask("count");
  await until("more sends", async () => (await ask("count")) >= before + SENDS_BETWEEN_STEPS);
}

async function replace(node: TidingsNode, program: string): Promise<void> {
  expect(await node.stop()).toBe(0);
  node.program = program;
  await node.start();
}

beforeAll(async () => {
  const release = await buildFirstRelease();
  oldProgram = join(release, "dist/cli/main.js");
  server = new TestServer({ services: sharedServices(), program: oldProgram });
  await server.start();
  groupId = await server.admin().createGroup(USER_IDS);
  await server.http("wary").call("block", { userId: "pest" });
  await server.http("ann").send("ben", "from before the upgrade");

  const users = USER_IDS.map((userId, i) => ({
    userId,
    url: server.tier("connect")[i % 2]!.wsUrl,
    token: server.token(userId),
  }));
  const plan = { sdkPath: join(release, "client/dist/index.js"), users, groupId };
  crowd = fork(join(ROOT, "test/slow/first-release-crowd.js"), [JSON.stringify(plan)], { execArgv: [] });
  crowdEnded = once(crowd, "exit").then(([code]) =>
    Promise.reject(new Error(`The users' process ended with ${code}.`)),
  );
  crowdEnded.catch(() => undefined);
  await nextAnswer();
}, BUILD_MS);

afterAll(async () => {
  crowd?.kill();
  await server.remove();
});

/** Only the nodes with the index 0 are sure to be new, and an old one refuses a field that it does not know. */
async function expectAboutRefused(viaConnect: boolean): Promise<void> {
  const callers = [server.http("ann", { node: 0 }), ...(viaConnect ? [await server.connect("ann", { node: 0 })] : [])];
  // So many chats have both logic nodes as owners.
  const sends = callers.flatMap((ann) => range(1, 8).map((n) => ann.send("ben", "too early", { about: `${n}` })));
  const messages = [{ senderId: "ann", message: { to: "ben", about: "1", clientId: "1", text: "too early" } }];
  const others = [
    callers[0]!.send("private:ann:ben:1", "too early"),
    server.admin({ node: 0 }).call("sendBatch", { messages }),
  ];
  expect(new Set(await Promise.all([...sends, ...others].map(outcome)))).toEqual(new Set(["UNAVAILABLE"]));
  expect(texts(await server.admin().history("private:ann:ben"))).toEqual(["from before the upgrade"]);
  expect(await oldestRelease(server)).toBe("0.1.0");
}

/** A reply is stored in its thread or refused, and never becomes a plain message at an old owner. */
async function expectReplies(expected: string): Promise<void> {
  const ann = server.http("ann", { node: 0 });
  const outcomes = range(1, 8).map(async (n) => {
    const { conversationId, seq } = await ann.send(`peer${n}`, "root");
    return outcome(ann.send(conversationId, "reply", { threadSeq: seq }));
  });
  expect(new Set(await Promise.all(outcomes))).toEqual(new Set([expected]));
}

test("every node is replaced in turn, one also back and forth, and about waits for the last", async () => {
  const [logic, connect, push] = [server.tier("logic"), server.tier("connect"), server.tier("push")];
  await waitForTraffic();
  for (const program of [TIDINGS, oldProgram]) {
    await replace(logic[0]!, program);
    await waitForTraffic();
  }
  for (const node of [logic[0]!, connect[0]!, push[0]!, logic[1]!, push[1]!]) {
    await replace(node, TIDINGS);
    await waitForTraffic();
    await expectAboutRefused(node !== logic[0]);
    if (node === logic[0]) await expectReplies("UNAVAILABLE");
    if (node === push[1]) await expectReplies("ok");
  }
  // By now only a connect node is old. It passes any id on.
  const viaOldNode = await server.connect("ann", { node: 1 });
  expect(await outcome(viaOldNode.send("private:ann:ben:1", "too early"))).toBe("UNAVAILABLE");
  await replace(connect[1]!, TIDINGS);
  await waitForTraffic();
}, 300_000);

test("each acknowledged message is stored once, and everyone heard each once and in order", async () => {
  await ask("stopWriting");
  const { acknowledged } = await ask("state");
  for (const conversationId of new Set<string>(acknowledged.map((each: any) => each.conversationId))) {
    const only = (messages: any[]) => messages.filter((each) => each.conversationId === conversationId);
    const events = await server.admin().history(conversationId);
    expect(events.map(({ seq }) => seq)).toEqual(range(1, events.length));
    const stored = events.flatMap(({ seq, message }) => (message ? { conversationId, seq, text: message.text } : []));
    expect(stored).toEqual(only(acknowledged).sort((a, b) => a.seq - b.seq));
    for (const userId of conversationId === groupId ? USER_IDS : conversationId.split(":").slice(1))
      await eventually(async () => expect(only((await ask("state")).heard[userId])).toEqual(stored));
  }
});

test("the old SDK takes a chat with about as one more private chat, and can answer in it", async () => {
  const seller = server.http("seller");
  const { conversationId } = await eventually(() => seller.send("user-1", "Still interested?", { about: "bike" }));
  const shown = { info: { kind: "private", peerId: "seller", unread: 1 }, texts: ["Still interested?"] };
  await eventually(async () => expect(await ask("describe", "user-1", conversationId)).toMatchObject(shown));
  await ask("send", "user-1", conversationId, "Yes");
  expect(texts(await seller.history(conversationId))).toEqual(["Still interested?", "Yes"]);
  await eventually(async () =>
    expect((await seller.call("getConversation", { conversationId })).peerDeliveredSeq).toBeGreaterThan(0),
  );
  expect((await ask("state")).errors).toEqual([]);
});

test("the old SDK shows a reply in a thread as a message, and a deleted group as ended", async () => {
  const backend = server.admin();
  const conversationId = await backend.createGroup(["user-2"]);
  const { seq } = await backend.send(conversationId, "root");
  await backend.send(conversationId, "reply", { threadSeq: seq });
  const shown = () => ask("describe", "user-2", conversationId);
  await eventually(async () => expect((await shown()).texts).toEqual(["root", "reply"]));
  await backend.call("deleteConversation", { conversationId });
  await eventually(async () => expect((await shown()).info.state).toBe("none"));
  expect((await ask("state")).errors).toEqual([]);
});

test("what 0.1.0 stored can be searched", async () => {
  const search = () => server.http("ben").call("search", { query: "before upgrade" });
  await eventually(async () => expect(texts((await search()).items)).toEqual(["from before the upgrade"]));
});

test("a block that 0.1.0 stored governs a new chat", async () => {
  expect(await outcome(server.http("pest").send("wary", "hello again", { about: "bike" }))).toBe("BLOCKED");
});

test("a logic node of 0.1.0 no longer starts", async () => {
  expect(await oldestRelease(server)).toBe("0.2.0");
  const { code, output } = await server.run(["logic"]);
  expect({ code, output }).toEqual({ code: 1, output: expect.stringContaining("needs release 0.2.0 or later") });
});
