import { Rabbitmq } from "../../stack/rabbitmq.js";
import { WebhookBackend } from "../support/backends.js";
import { waitForDirectPath } from "../support/direct-path.js";
import { describeMode, eventually, range, seqs, sharedServices, TestServer, until } from "../support/index.js";

describeMode("cluster", "the direct path", () => {
  const webhook = new WebhookBackend();
  let rabbitmq: Rabbitmq;
  let server: TestServer;
  beforeAll(async () => {
    rabbitmq = await Rabbitmq.create();
    await rabbitmq.start();
    server = new TestServer({
      services: { ...sharedServices(), amqp: rabbitmq.url, rabbitmqApi: rabbitmq.apiUrl },
      nodes: { connect: 1, logic: 1, push: 2 },
      env: { TIDINGS_NOTIFY_WEBHOOK_URL: await webhook.start(), TIDINGS_WEBHOOK_SECRET: webhook.secret },
    });
    await server.start();
  });
  beforeEach(() => waitForDirectPath(server));
  afterAll(async () => {
    webhook.stop();
    await server.remove().finally(() => rabbitmq.remove());
  });

  const isNotified = ({ messageId }: any) => JSON.stringify(webhook.offered).includes(messageId);

  /** Four pairs, who write one message after another until `stop`. That gives the `seq`s sent and received in each. */
  async function startChatting() {
    let isSending = true;
    const chats = range(1, 4).map(async () => {
      const [aliceId, bobId] = server.users("alice", "bob");
      const [alice, bob] = [await server.connect(aliceId), await server.connect(bobId)];
      const sending = (async () => {
        let last;
        do await bob.waitForEvent((last = (await Promise.all(range(1, 3).map(() => alice.send(bobId, "hi")))).at(-1)));
        while (isSending);
        return { sent: range(1, last.seq), received: seqs(bob.events()) };
      })();
      return { sending };
    });
    const started = await Promise.all(chats);
    return {
      stop() {
        isSending = false;
        return Promise.all(started.map(({ sending }) => sending));
      },
    };
  }

  test("while push nodes stop and start, each event arrives once and in order", async () => {
    const chatting = await startChatting();
    for (const node of server.tier("push")) {
      await node.stop();
      await waitForDirectPath(server);
      await node.start();
      await waitForDirectPath(server);
    }
    for (const { sent, received } of await chatting.stop()) expect(received).toEqual(sent);
  });

  test("when push is killed, what it had not finished comes again", async () => {
    const chatting = await startChatting();
    await Promise.all(server.tier("push").map((node) => node.kill()));
    await server.tier("push")[0]!.start();
    await waitForDirectPath(server);
    for (const { sent, received } of await chatting.stop()) expect([...new Set(received)]).toEqual(sent);
  });

  test("while RabbitMQ is down, live delivery goes on, and notifications follow once it is back", async () => {
    const [aliceId, bobId, carolId] = server.users("alice", "bob", "carol");
    const [alice, bob] = [await server.connect(aliceId), await server.connect(bobId)];
    await rabbitmq.kill();
    const missed = await alice.send(carolId, "for the absent");
    for (const n of range(1, 20)) await bob.waitForEvent(await alice.send(bobId, `live ${n}`));
    expect(seqs(bob.events())).toEqual(range(1, 20));
    expect(await server.count("outbox")).toBeGreaterThan(0);

    await rabbitmq.start();
    await until("the notification", () => isNotified(missed));
    await eventually(async () => expect(await server.count("outbox")).toBe(0));
  });
});
