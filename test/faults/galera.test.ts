import { GaleraNode } from "../../stack/galera.js";
import { isCommit } from "../chaos/faults.js";
import { Trial } from "../chaos/trial.js";
import { sharedServices, TcpProxy } from "../support/index.js";

let nodes: [GaleraNode, GaleraNode, GaleraNode];
let endpoint: TcpProxy | undefined;
let trial: Trial | undefined;
afterAll(async () => {
  await trial?.remove();
  await endpoint?.close();
  for (const node of nodes) await node.remove();
});

test("nothing goes wrong when the writer of three Galera nodes dies just as it answers a commit", async () => {
  nodes = [await GaleraNode.create(), await GaleraNode.create(), await GaleraNode.create()];
  const [writer, successor] = nodes;
  await GaleraNode.startCluster(...nodes);
  expect(await successor.status("wsrep_cluster_size")).toBe("3");
  const proxy = (endpoint = await TcpProxy.before(writer.url));
  trial = new Trial({ services: { ...sharedServices(), mysql: proxy.url }, messagesPerSecond: 300 });
  await trial.start();

  await trial.suffer({
    name: "kill -9 the Galera writer",
    async strike() {
      await proxy.atAnswerTo(isCommit, "cut");
      await writer.kill();
      proxy.route = () => successor.port;
      proxy.heal();
    },
  });
  expect(await successor.status("wsrep_cluster_size")).toBe("2");
  await trial.finish();
  expect(trial.slowRecoveries).toEqual([]);
}, 400_000);
