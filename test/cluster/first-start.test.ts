import { TIDINGS } from "../../stack/node.js";
import { describeMode, eventually, sharedServices, TcpProxy, TestServer } from "../support/index.js";

describeMode("cluster", "the first start", () => {
  let server: TestServer;
  const proxies: TcpProxy[] = [];
  beforeEach(async () => {
    // Never the bundle, so that every run also starts each tier as it is shipped.
    server = new TestServer({ program: TIDINGS, services: sharedServices(), nodes: { connect: 1, logic: 1, push: 1 } });
    await server.share!.create();
  });
  afterEach(() => Promise.all([server.remove(), ...proxies.splice(0).map((proxy) => proxy.close())]));

  test("three migrations at once all succeed, and one more changes nothing", async () => {
    const migrate = () => server.run(["migrate"]);
    expect(await Promise.all([migrate(), migrate(), migrate()])).toMatchObject([{ code: 0 }, { code: 0 }, { code: 0 }]);
    const installation = () => server.sql("SELECT * FROM installation ORDER BY name");
    const before = await installation();
    expect(await migrate()).toMatchObject({ code: 0 });
    expect(await installation()).toEqual(before);
  });

  test("tiers that start before their services are alive but not ready, and work once the services come", async () => {
    for (const name of ["TIDINGS_MYSQL_URL", "TIDINGS_REDIS_URL", "TIDINGS_AMQP_URL"]) {
      const proxy = await TcpProxy.before(String(server.env[name]));
      proxy.cut();
      proxies.push(proxy);
      server.env[name] = proxy.url;
    }
    await server.prepare();
    await Promise.all(server.nodes.map((node) => node.launch()));
    for (const node of server.nodes) {
      await eventually(async () => expect((await fetch(`${node.adminUrl}/healthz`)).status).toBe(200));
      await eventually(() => expect(node.output).toMatch(/MySQL|database|Redis|RabbitMQ/));
      expect((await fetch(`${node.adminUrl}/readyz`)).status).toBe(503);
    }

    for (const proxy of proxies) proxy.heal();
    await Promise.all(server.nodes.map((node) => node.ready()));
    const views = await Promise.all(server.nodes.map(async (node) => (await fetch(`${node.adminUrl}/readyz`)).json()));
    const all = views.map(({ self }) => self);
    expect(all).toMatchObject(server.nodes.map(({ role }) => ({ tier: role })));
    for (const { nodes } of views) expect(new Set(nodes)).toEqual(new Set(all));

    const [alice, bob] = [await server.connect("alice"), await server.connect("bob")];
    await bob.waitForEvent(await alice.send("bob", "at last"));
  });
});
