import { type ConfirmChannel, connect } from "amqplib";
import { Rabbitmq } from "../../stack/rabbitmq.js";
import {
  decode,
  describeMode,
  eventually,
  range,
  seqs,
  sharedServices,
  TestServer,
  texts,
  until,
} from "../support/index.js";

describeMode("cluster", "RabbitMQ fails while it carries every delivery", () => {
  let rabbitmq: Rabbitmq;
  let server: TestServer;
  beforeAll(async () => {
    rabbitmq = await Rabbitmq.create();
    await rabbitmq.start();
    const services = { ...sharedServices(), amqp: rabbitmq.url, rabbitmqApi: rabbitmq.apiUrl };
    server = new TestServer({ services, env: { TIDINGS_PARTITIONS: 1, TIDINGS_DIRECT_PATH: "false" } });
    await server.start();
  });
  afterAll(() => server.remove().finally(() => rabbitmq.remove()));

  const queue = (name: string) => `${server.share!.name}.${name}`;

  async function withChannel<T>(use: (channel: ConfirmChannel) => Promise<T>): Promise<T> {
    const connection = await connect(server.share!.env.TIDINGS_AMQP_URL);
    return use(await connection.createConfirmChannel()).finally(() => connection.close());
  }

  /** Two users whose first message has arrived, so that the resyncs of earlier faults are behind them. */
  async function chatting() {
    const [aliceId, bobId] = server.users("alice", "bob");
    await (await server.connect(bobId)).waitForEvent(await server.http(aliceId).send(bobId, "first"));
    const [alice, bob] = [await server.connect(aliceId), await server.connect(bobId)];
    return { bob, send: (text: string) => alice.send(bobId, text) };
  }

  test("a message that push cannot read goes to the dead letters, everyone resyncs, and the queue moves on", async () => {
    const { bob, send } = await chatting();
    await withChannel(async (channel) => {
      channel.sendToQueue(queue("chat.0"), Buffer.from([0xff, 0xff, 0xff]));
      await channel.waitForConfirms();
    });
    await bob.waitForEvent(await send("after the poison"));
    await bob.waitFor("resync");
    const letter: any = await withChannel((channel) =>
      until("a dead letter", () => channel.get(queue("dead"), { noAck: true })),
    );
    expect(decode("tidings.internal.v1.DeadLetter", letter.content)).toMatchObject({ queue: "chat.0" });
  });

  // Before any queue is deleted: RabbitMQ, killed just after a queue was made, may bring that queue back dead.
  test("while it is down sends are stored and acknowledged, and afterwards the outbox delivers them", async () => {
    const { bob, send } = await chatting();
    await rabbitmq.kill();
    const sent = [];
    for (const n of range(1, 20)) sent.push(await send(`unspeakable ${n}`));
    expect(seqs(sent)).toEqual(range(2, 21));
    const waiting = await server.sql<{ payload: Buffer }>("SELECT payload FROM outbox");
    expect(waiting.length).toBeGreaterThan(0);
    expect(waiting.map(({ payload }) => payload.toString()).join()).not.toContain("unspeakable");
    for (const node of server.nodes) expect((await fetch(`${node.adminUrl}/readyz`)).status).toBe(200);

    await rabbitmq.start();

    for (const each of sent) expect((await bob.waitForEvent(each)).message.messageId).toBe(each.messageId);
    await eventually(async () => expect(await server.count("outbox")).toBe(0));
  });

  test("a queue that is deleted with a message in it is made again, and its receiver is told to resync", async () => {
    const { bob, send } = await chatting();
    await Promise.all(server.tier("push").map((node) => node.stop()));
    await send("lost with the queue");
    await eventually(async () => expect(await server.count("outbox")).toBe(0));
    const resyncsBefore = bob.received("resync").length;
    await withChannel((channel) => channel.deleteQueue(queue("chat.0")));
    await Promise.all(server.tier("push").map((node) => node.start()));

    await eventually(() => expect(bob.received("resync").length).toBeGreaterThan(resyncsBefore));
    const next = await send("live again");
    await bob.waitForEvent(next);
    expect(texts(await bob.history(next.conversationId))).toEqual(["first", "lost with the queue", "live again"]);
  });

  test("a queue that is deleted under its consumer is made again and consumed, every time", async () => {
    const { bob, send } = await chatting();
    for (const round of range(1, 5)) {
      const resyncsBefore = bob.received("resync").length;
      await withChannel((channel) => channel.deleteQueue(queue("chat.0")));
      // RabbitMQ may confirm this one to the dying queue. The resync then stands for it.
      await send(`as the queue goes ${round}`);
      await eventually(() => expect(bob.received("resync").length).toBeGreaterThan(resyncsBefore));
      await bob.waitForEvent(await send(`through new queue ${round}`));
    }
  });
});
