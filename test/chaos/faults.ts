// Everything that is done to a cluster. The sleeps are how long a fault lasts.
import { setTimeout as sleep } from "node:timers/promises";
import type { Tier } from "../../stack/deployment.js";
import { withRedis } from "../../stack/redis.js";
import type { Services } from "../../stack/services.js";
import type { Fault, LinkName, Trial } from "./trial.js";

export const TIERS: Tier[] = ["connect", "logic", "push"];
export const LINKS: LinkName[] = ["MariaDB", "Redis", "RabbitMQ", "logic", "connect", "clients"];

/** A third of the silences outlast the lease (8 s), and with it every shorter time-out. The rest fall among those. */
const silence = ({ dice }: Trial) => sleep(dice.oneIn(3) ? dice.between(9000, 11_000) : dice.between(1000, 6000));
const moment = ({ dice }: Trial) => sleep(dice.between(1000, 3000));
export const isCommit = (data: Buffer) => data.subarray(-"commit".length).toString() === "commit";

/** Waits until a burst is on its way through the tiers. */
async function midBurst({ traffic }: Trial): Promise<void> {
  for (const before = traffic.acknowledged; traffic.acknowledged === before;) await sleep(1);
}

const linksOf = ({ links }: Trial, name: LinkName) =>
  links.filter((link) => link.name === name && link.node?.running !== false);

/** The other node must take over: the replacement starts only when service is back. */
export const kill = (tier: Tier): Fault => ({
  name: `kill -9 ${tier}`,
  async strike(trial) {
    const node = trial.dice.pick(trial.running(tier));
    await midBurst(trial);
    await trial.takeDown(node, "kill");
    return () => trial.bringUp(node);
  },
});

export const freeze = (tier: Tier): Fault => ({
  name: `freeze ${tier}`,
  async strike(trial) {
    const node = trial.dice.pick(trial.running(tier));
    await midBurst(trial);
    node.freeze();
    await silence(trial);
    node.thaw();
  },
});

/** Afterwards the oldest node is stopped, so that there are two again. */
export const addNode = (tier: Tier): Fault => ({
  name: `add a ${tier} node`,
  async strike(trial) {
    await trial.add(tier);
    return () => trial.takeDown(trial.running(tier)[0]!, "stop");
  },
});

export const rollingRestart: Fault = {
  name: "restart every node in turn",
  async strike(trial) {
    for (const node of TIERS.flatMap((tier) => trial.running(tier))) {
      await trial.takeDown(node, "stop");
      await trial.bringUp(node);
    }
  },
};

/** Strikes one node's link, or those of all nodes. */
export const breakLink = (how: "cut" | "delay" | "blackHole", name: LinkName): Fault => ({
  name: `${how === "blackHole" ? "black-hole" : how} ${name === "clients" ? "the clients' links" : `links to ${name}`}`,
  async strike(trial) {
    const all = linksOf(trial, name).map(({ proxy }) => proxy);
    const proxies = trial.dice.oneIn(2) ? all : [trial.dice.pick(all)];
    const delayMs = trial.dice.between(100, 600);
    await midBurst(trial);
    for (const proxy of proxies) {
      if (how === "delay") proxy.delayMs = delayMs;
      else proxy[how]();
    }
    await (how === "blackHole" ? silence(trial) : moment(trial));
    for (const proxy of proxies) {
      proxy.delayMs = 0;
      proxy.heal();
    }
  },
});

/** The database has committed a batch, and the logic node does not hear of it. */
export const atCommit = (how: "cut" | "blackHole" | "kill"): Fault => ({
  name: `${{ cut: "cut the link", blackHole: "black-hole the link", kill: "kill -9 logic" }[how]} as a commit is answered`,
  async strike(trial) {
    const { proxy, node } = trial.dice.pick(linksOf(trial, "MariaDB"));
    await proxy.atAnswerTo(isCommit, how === "cut" ? "cut" : "blackHole");
    if (how === "kill") await trial.takeDown(node!, "kill");
    if (how === "blackHole") await silence(trial);
    proxy.heal();
    return () => trial.bringUp(node!);
  },
});

/** Nobody loses a connection, so nothing tells the nodes. */
export const wipeRedis: Fault = {
  name: "wipe Redis",
  async strike(trial) {
    await midBurst(trial);
    await trial.server.share!.wipeRedis();
  },
};

const during = (name: string, work: (trial: Trial) => Promise<unknown>): Fault => ({
  name,
  async strike(trial) {
    await midBurst(trial);
    await work(trial);
  },
});

/** These need services that nobody else uses. */
export const serviceFaults = ({ mysql, redis, rabbitmq }: Services): Fault[] => [
  during("kill -9 and restart MariaDB", () => mysql.kill().then(() => mysql.start())),
  during("kill -9 and restart RabbitMQ", () => rabbitmq.kill().then(() => rabbitmq.start())),
  during("kill -9 and restart Redis, from an old snapshot", async (trial) => {
    await withRedis(redis.url, (client) => client.save());
    await moment(trial);
    await redis.kill();
    await moment(trial);
    await redis.start();
  }),
  during("wipe RabbitMQ", ({ server }) => rabbitmq.wipe().then(() => server.share!.create())),
  during("raise a RabbitMQ alarm", async (trial) => {
    await rabbitmq.setAlarm(true);
    await silence(trial);
    await rabbitmq.setAlarm(false);
  }),
];
