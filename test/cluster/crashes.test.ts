import { setTimeout as sleep } from "node:timers/promises";
import type { TidingsNode } from "../../stack/node.js";
import { describeCluster, eventually, range, seqs, type SocketClient, texts, until } from "../support/index.js";

const PAIRS = 8;
const IN_FLIGHT = 5;
/** Leaves the cores some time for the node that is starting. */
const PAUSE_MS = 50;

describeCluster("a node fails under load", { env: { TIDINGS_PARTITIONS: 4, TIDINGS_LEASE_MS: 3000 } }, (server) => {
  /** Senders keep several messages in flight, in private chats and one group, before, during and after `fault`. */
  async function chatThrough(fault: (progress: () => Promise<unknown>) => Promise<void>) {
    const senderIds = server.users(...range(1, PAIRS).map((n) => `sender${n}`));
    const receiverIds = server.users(...range(1, PAIRS).map((n) => `receiver${n}`));
    const connectAll = (ids: string[]) => Promise.all(ids.map((id) => server.connect(id, { protocol: "binary" })));
    const [senders, receivers] = [await connectAll(senderIds), await connectAll(receiverIds)];
    const groupId = await senders[0]!.createGroup([receiverIds[0]!, receiverIds[1]!]);
    const chats = [
      ...senders.map((sender, n) => ({ sender, target: receiverIds[n]!, hearers: [receivers[n]!], sent: [] as any[] })),
      { sender: senders[0]!, target: groupId, hearers: receivers.slice(0, 2), sent: [] as any[] },
    ];

    let sending = true;
    const load = Promise.all(
      chats.map(async ({ sender, target, sent }) => {
        while (sending) {
          sent.push(...(await Promise.all(range(1, IN_FLIGHT).map((n) => sender.send(target, `m${sent.length + n}`)))));
          await sleep(PAUSE_MS);
        }
      }),
    );
    const counts = () => chats.map(({ sent }) => sent.length);
    const progress = (before = counts()) =>
      until("every chat to move on", () => counts().every((count, n) => count >= before[n]! + 4 * IN_FLIGHT), counts);
    const story = async () => {
      await progress();
      await fault(progress);
      await progress();
    };
    await Promise.race([story(), load]).finally(() => (sending = false));
    await load;

    for (const { sender, hearers, sent } of chats) {
      const { conversationId } = sent[0];
      const history = await sender.history(conversationId);
      expect(seqs(history)).toEqual(range(1, history.length));
      expect(texts(history)).toEqual(range(1, sent.length).map((n) => `m${n}`));
      const stored = history.flatMap(({ seq, message }) => (message ? [[seq, message.messageId]] : []));
      expect(sent.map(({ seq, messageId }) => [seq, messageId])).toEqual(stored);
      for (const hearer of hearers) await expectAllLive(hearer, history);
    }
  }

  /** The wire may repeat an event, but must miss none. */
  async function expectAllLive(client: SocketClient, history: any[]) {
    const bySeq = () => new Map(client.events(history[0].conversationId).map((event) => [event.seq, event]));
    const got = await eventually(() => {
      const got = bySeq();
      expect(seqs(history).filter((seq) => !got.has(seq))).toEqual([]);
      return got;
    });
    expect(history.map(({ seq }) => got.get(seq))).toEqual(history);
    expect(client.closure).toBeUndefined();
  }

  const eachInTurn = (nodes: TidingsNode[], end: "kill" | "stop") => async (progress: () => Promise<unknown>) => {
    for (const node of nodes) {
      await node[end]();
      await progress();
      await node.start();
      await progress();
    }
  };

  test.each(["logic", "push"] as const)(
    "kill -9 of each %s node in turn loses, repeats and reorders nothing, and nobody reconnects",
    (tier) => chatThrough(eachInTurn(server.tier(tier), "kill")),
  );

  test("with every push node dead, sends go on, and arrive when one is back", () =>
    chatThrough(async (progress) => {
      await Promise.all(server.tier("push").map((node) => node.kill()));
      await progress();
      await Promise.all(server.tier("push").map((node) => node.start()));
    }));

  test("a logic node that freezes and wakes with a stale cache breaks no numbering", () =>
    chatThrough(async (progress) => {
      const [node] = server.tier("logic");
      node!.freeze();
      await progress().finally(() => node!.thaw());
    }));

  test("a logic node and a push node that are stopped in good order lose nothing", () =>
    chatThrough(eachInTurn([server.tier("logic")[1]!, server.tier("push")[1]!], "stop")));
});
