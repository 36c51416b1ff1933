import { Services } from "../../stack/services.js";
import { ChaosRun, type Fault } from "../support/chaos/chaos-run.js";
import { addNode, breakLink, freeze, kill } from "../support/chaos/faults.js";
import { waitForDirectPath } from "../support/direct-path.js";

const TEN_MINUTES_MS = 600_000;

let services: Services;
let chaos: ChaosRun;
beforeAll(async () => {
  services = await Services.start();
  chaos = new ChaosRun({ services: services.urls, messagesPerSecond: 600, proxied: ["logic", "connect", "Redis"] });
  await chaos.start();
});
afterAll(() => chaos.remove().finally(() => services.remove()));

/** Live delivery must go on without RabbitMQ. Then the other path is lost too. */
const loseBothPaths: Fault = {
  name: "kill -9 RabbitMQ, and then push",
  async strike() {
    await services.rabbitmq.kill();
    await chaos.traffic.served();
    const node = chaos.rng.pick(chaos.running("push"));
    await chaos.takeDown(node, "kill");
    await services.rabbitmq.start();
    return () => chaos.bringUp(node);
  },
};

test(
  "faults that strike the direct path lose, duplicate, reorder and leak nothing, and it is taken up again after each",
  async () => {
    const faults = [
      ...[kill("push"), freeze("push"), addNode("push"), kill("logic"), freeze("connect")],
      ...[breakLink("cut", "logic"), breakLink("blackHole", "logic"), breakLink("delay", "Redis")],
      ...[breakLink("cut", "connect"), loseBothPaths],
    ];
    for (const fault of chaos.rng.shuffled(faults)) {
      await waitForDirectPath(chaos.server);
      await chaos.suffer(fault);
    }
    await waitForDirectPath(chaos.server);
    await chaos.finish();
    expect(chaos.slowRecoveries).toEqual([]);
  },
  TEN_MINUTES_MS,
);
