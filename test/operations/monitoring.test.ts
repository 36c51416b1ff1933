import { readFileSync } from "node:fs";
import { ROOT } from "../../stack/node.js";
import { describeStandalone } from "../support/index.js";

describeStandalone("monitoring", {}, (server) => {
  const scrape = async () => (await fetch(`${server.nodes[0]!.adminUrl}/metrics`)).text();
  const namesIn = (file: string) => readFileSync(`${ROOT}${file}`, "utf8").match(/\btidings_[a-z_]+/g)!;

  test("the dashboard and the alerts use only metrics that exist, and the docs list every one", async () => {
    const served = [...(await scrape()).matchAll(/^# TYPE (tidings_\w+)/gm)].map(([, name]) => name);
    const used = ["dashboard.json", "alerts.yaml"].flatMap((file) => namesIn(`deploy/monitoring/${file}`));
    expect(served).toEqual(expect.arrayContaining(used.map((name) => name.replace(/_(bucket|count)$/, ""))));
    expect([...new Set(namesIn("docs/operations.md"))].sort()).toEqual(served.sort());
  });

  test("a message shows in the metrics of every stage, and no public port serves them", async () => {
    const [node] = server.nodes;
    await (await server.connect("bob")).waitForEvent(await server.http("alice").send("bob", "counted"));
    expect(await node!.metric("tidings_connect_sessions")).toBe(1);
    expect(await node!.metric("tidings_logic_calls_total", 'method="chat/send"')).toBe(1);
    for (const stage of ["logic_commit", "push_queue_lag"]) {
      expect(await node!.metric(`tidings_${stage}_seconds_count`, 'lane="chat"')).toBeGreaterThan(0);
    }
    for (const port of [node!.ports.ws, node!.ports.http])
      expect((await fetch(`http://127.0.0.1:${port}/metrics`)).ok).toBe(false);
  });
});
