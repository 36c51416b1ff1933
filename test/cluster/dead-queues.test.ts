import { connect, type ChannelModel } from "amqplib";
import { hashOf } from "../../common/cluster/rendezvous.js";
import { Rabbitmq } from "../../stack/rabbitmq.js";
import { WebhookBackend } from "../support/backends.js";
import { describeMode, eventually, sharedServices, TestServer, until } from "../support/index.js";

/** What RabbitMQ's own Raft library is told, to leave a queue `Q` in each state. */
const FAULTS = {
  stopped: "ok = ra:stop_server(quorum_queues, Q)",
  revived: "ok = ra:restart_server(quorum_queues, Q)",
  lost: "ok = ra:force_delete_server(quorum_queues, Q)",
  withoutMajority: "{ok, _, _} = ra:add_member(Q, {element(1, Q), absent@localhost})",
};

const PARTITIONS = { lost: 0, withoutMajority: 1, phantom: 2, deadAtStart: 3, deadNotifications: 4, healthy: 5 };
type Partition = keyof typeof PARTITIONS;

describeMode("cluster", "queues die while RabbitMQ runs", () => {
  const webhook = new WebhookBackend();
  let rabbitmq: Rabbitmq;
  let server: TestServer;
  let phantom: ChannelModel;
  let chats: Record<Partition, Awaited<ReturnType<typeof chatIn>>>;
  let swallowed: { event: any; notified: any };

  const queue = (name: string) => `${server.share!.name}.${name}`;
  const inflict = (faults: Record<string, keyof typeof FAULTS>) => {
    const steps = Object.entries(faults).map(
      ([name, fault]) => `(fun(Q) -> ${FAULTS[fault]} end)({'${server.share!.name}_${queue(name)}', node()})`,
    );
    return rabbitmq.control("eval", `${steps.join(", ")}.`);
  };

  /** Two users whose private chat goes through that partition. */
  function pairIn(partition: Partition): [string, string] {
    for (;;) {
      const [alice, bob] = server.users("alice", "bob");
      if (hashOf(`private:${alice}:${bob}`) % Object.keys(PARTITIONS).length === PARTITIONS[partition])
        return [alice, bob];
    }
  }

  async function chatIn(partition: Partition) {
    const [aliceId, bobId] = pairIn(partition);
    return { bob: await server.connect(bobId), send: (text: string) => server.http(aliceId).send(bobId, text) };
  }

  function sendToAbsent(partition: Partition) {
    const [aliceId, bobId] = pairIn(partition);
    return server.http(aliceId).send(bobId, "while you were out");
  }

  const isNotified = ({ messageId }: any) =>
    webhook.offered.some(({ notifications }) => notifications.some((each: any) => each.messageId === messageId));

  beforeAll(async () => {
    rabbitmq = await Rabbitmq.create();
    await rabbitmq.start();
    server = new TestServer({
      services: { ...sharedServices(), amqp: rabbitmq.url, rabbitmqApi: rabbitmq.apiUrl },
      nodes: { connect: 1, logic: 1, push: 1 },
      env: {
        // Otherwise most deliveries would not notice a dead queue.
        TIDINGS_DIRECT_PATH: "false",
        TIDINGS_PARTITIONS: Object.keys(PARTITIONS).length,
        TIDINGS_NOTIFY_WEBHOOK_URL: await webhook.start(),
        TIDINGS_WEBHOOK_SECRET: webhook.secret,
      },
    });
    await server.start();

    // All at once, since each takes a quarter of a minute to find.
    const push = server.tier("push")[0]!;
    await push.stop();
    phantom = (await connect(server.share!.env.TIDINGS_AMQP_URL)).on("error", () => undefined);
    const channel = await phantom.createChannel();
    for (const name of ["chat.2", "notify.webhook.5"]) await channel.consume(queue(name), () => undefined);
    await inflict({ "chat.3": "stopped", dead: "lost" });
    await push.start();
    await inflict({
      "chat.0": "lost",
      "chat.1": "withoutMajority",
      "notify.webhook.4": "lost",
      "notify.wait-1s": "lost",
    });
    const entries = Object.keys(PARTITIONS).map(async (name) => [name, await chatIn(name as Partition)]);
    chats = Object.fromEntries(await Promise.all(entries));
    swallowed = { event: await chats.phantom.send("swallowed"), notified: await sendToAbsent("healthy") };
  });
  afterAll(async () => {
    webhook.stop();
    await server.remove().finally(() => rabbitmq.remove());
  });

  test("the other queues are not held up", async () => {
    const { bob, send } = chats.healthy;
    await chats.withoutMajority.send("blocks its channel");
    await bob.waitForEvent(await send("as ever"));
    expect(server.tier("push")[0]!.output).not.toMatch(/"queue":"chat\.1".*stands in/);
  });

  test.each(["lost", "withoutMajority", "deadAtStart"] as const)(
    "a queue that takes nothing (%s): its events still arrive",
    async (partition) => {
      const { bob, send } = chats[partition];
      await bob.waitForEvent(await send("by a spare"));
    },
  );

  test("a queue whose messages go to a phantom consumer: members resync, and get what follows", async () => {
    const { bob, send } = chats.phantom;
    await until("the spare", () => /"queue":"chat\.2".*stands in/.test(server.tier("push")[0]!.output));
    await bob.waitFor("resync");
    await bob.waitForEvent(await send("by a spare"));
    expect(bob.received("event")).not.toContainEqual(expect.objectContaining({ seq: swallowed.event.seq }));
  });

  test("notifications pass a dead notification queue and a dead waiting queue", async () => {
    const [aliceId, bobId] = pairIn("deadNotifications");
    // The second of a burst waits its turn.
    for (const text of ["first", "second"]) {
      const sent = await server.http(aliceId).send(bobId, text);
      await until(`the notification of the ${text}`, () => isNotified(sent));
    }
  });

  test("a dead letter is kept although its queue is dead", async () => {
    const channel = await phantom.createConfirmChannel();
    channel.sendToQueue(queue("chat.5"), Buffer.from([0xff, 0xff, 0xff]));
    await channel.waitForConfirms();
    await eventually(async () => expect((await server.run(["dead-letters", "list"])).output).toContain('"chat.5"'));
  });

  test("status names each, and no other", async () => {
    const dead = ["chat.0", "chat.1", "chat.2", "chat.3", "notify.wait-1s", "notify.webhook.4", "notify.webhook.5"];
    await eventually(async () => {
      const { output } = await server.run(["status"]);
      expect(output.match(/(?<=The RabbitMQ queue )\S+(?= is failing)/g)?.sort()).toEqual(dead.map(queue));
    });
  });

  test("nodes that start meanwhile get ready, and use the spares", async () => {
    for (const tier of ["logic", "push"] as const) await server.tier(tier)[0]!.restart();
    for (const { bob, send } of Object.values(chats)) await bob.waitForEvent(await send("after the restart"));
  });

  test("a queue that comes back gives up what it held, and is used again", async () => {
    await until("the spare", () => server.tier("push")[0]!.metric("tidings_dependency_failing", "chat.3"));
    expect(isNotified(swallowed.notified)).toBe(false);
    await phantom.close();
    await inflict({ "chat.3": "revived" });

    await chats.phantom.bob.waitForEvent(swallowed.event);
    await until("the notification that was held", () => isNotified(swallowed.notified));
    await eventually(async () =>
      expect(await server.tier("push")[0]!.metric("tidings_dependency_failing", "chat.3")).toBe(0),
    );
    await chats.deadAtStart.bob.waitForEvent(await chats.deadAtStart.send("by the queue itself"));
  });
});
