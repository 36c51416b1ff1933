import { connect } from "amqplib";
import { claimPort } from "../../stack/ports.js";
import { describeCluster, describeStandalone, encode, eventually } from "../support/index.js";

describeCluster(
  "the operator's commands",
  { nodes: { connect: 1, logic: 1, push: 1 }, env: { TIDINGS_PARTITIONS: 1 } },
  (server) => {
    test("status names every node, and finds nothing wrong", async () => {
      const { output } = await eventually(async () => {
        const status = await server.run(["status"]);
        expect(status).toMatchObject({ code: 0, output: expect.stringContaining("Nothing is wrong") });
        return status;
      });
      for (const tier of ["connect", "logic"] as const) expect(output).toContain(server.tier(tier)[0]!.grpcAddress);
    });

    test("status names a service that does not answer, and still reports on the others", async () => {
      const { code, output } = await server.run(["status"], {
        TIDINGS_REDIS_URL: `redis://127.0.0.1:${await claimPort()}`,
      });
      expect(code).toBe(1);
      expect(output).toMatch(/Redis cannot be used: .*ECONNREFUSED/);
      expect(output).toMatch(/RabbitMQ +answers/);
    });

    test("a dead letter shows in status, stays when listed, and is delivered when replayed", async () => {
      const [aliceId, bobId] = server.users("alice", "bob");
      const witness = await server.connect(bobId);
      const { conversationId, seq } = await witness.waitForEvent(await server.http(aliceId).send(bobId, "once lost"));
      const bob = await server.connect(bobId);
      const connection = await connect(server.share!.env.TIDINGS_AMQP_URL);
      const channel = await connection.createConfirmChannel();
      const batch = { deliveries: [{ app: "default", conversationId, seq, userIds: [bobId] }] };
      const letter = encode("tidings.internal.v1.DeadLetter", { queue: "chat.0", cause: "a bug", batch });
      channel.sendToQueue(`${server.share!.name}.dead`, letter);
      await channel.waitForConfirms();
      await connection.close();

      expect((await server.run(["status"])).output).toContain("There is 1 dead letter");
      const listed = await server.run(["dead-letters", "list"]);
      expect(JSON.parse(listed.output)).toMatchObject({ cause: "a bug", deliveries: [{ conversationId, seq }] });
      expect((await server.run(["dead-letters", "replay"])).output).toContain("Replayed 1");
      await bob.waitForText("once lost");
      expect(await server.run(["dead-letters", "list"])).toEqual({ code: 0, output: "" });
    });

    test("status says when no push node reads the queues", async () => {
      await server.tier("push")[0]!.stop();
      const { code, output } = await server.run(["status"]);
      expect(code).toBe(1);
      expect(output).toContain("No push node holds a lease");
      expect(output).toContain(`No push node reads ${server.share!.name}.chat.0.`);
    });
  },
);

describeStandalone("the operator's commands", {}, (server) => {
  test("a batch that fails is a dead letter, which outlives a restart and replays while the server is stopped", async () => {
    expect(await server.run(["dead-letters", "list"])).toEqual({ code: 0, output: "" });
    const { conversationId, seq } = await server.http("alice").send("bob", "unspeakable");
    const node = server.nodes[0]!;
    await node.stop();
    const deliveries = [{ app: "default", conversationId: "no such id", seq, userIds: ["bob"] }];
    const payload = encode("tidings.internal.v1.DeliveryBatch", { deliveries });
    await server.sql("INSERT INTO outbox (due_at, payload) VALUES (0, ?)", [payload]);
    await node.start();
    await eventually(async () => expect((await server.run(["status"])).output).toContain("There is 1 dead letter"));
    expect(JSON.parse((await server.run(["dead-letters", "list"])).output)).toMatchObject({ deliveries: [{ seq }] });
    expect((await server.run(["dead-letters", "replay"])).output).toContain("another tidings process is using");

    await node.stop();
    // As if the cause had been fixed.
    const batch = { deliveries: [{ ...deliveries[0], conversationId }] };
    await server.sql("UPDATE notification_jobs SET payload = ?", [encode("tidings.internal.v1.DeadLetter", { batch })]);
    expect((await server.run(["dead-letters", "replay"])).output).toContain("Replayed 1");
    expect(await server.run(["dead-letters", "list"])).toEqual({ code: 0, output: "" });
    // Late enough for Bob to connect.
    await server.sql("UPDATE outbox SET due_at = ?", [Date.now() + 60_000]);
    await node.start();
    const bob = await server.connect("bob");
    await server.sql("UPDATE outbox SET due_at = 0");
    await bob.waitForText("unspeakable");
    // Until the row has been deleted, status would call the outbox stuck.
    await eventually(async () => expect(await server.count("outbox")).toBe(0));
  });

  test("status tells a running server from a stopped one", async () => {
    expect(await server.run(["status"])).toMatchObject({ code: 0, output: expect.stringContaining("schema version") });
    await server.nodes[0]!.stop();
    expect(await server.run(["status"])).toMatchObject({ code: 1, output: expect.stringContaining("not running") });
  });
});
