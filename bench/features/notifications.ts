// From the first send until the webhook has every notification, with default settings and nobody online.
import { randomBytes } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { chunks } from "../../common/collections.js";
import { Deployment } from "../../stack/deployment.js";
import { Services } from "../../stack/services.js";
import { cpuUs } from "../cpu.js";
import { startWebhook, type Notification } from "./support/webhook.js";

const TARGET_PER_SECOND = 10_000;
const IDS_PER_CALL = 1000;
const GROUP_MEMBERS = 1000;
const CALLS_AT_ONCE = 4;
const STALL_MS = 30_000;
const TEXT = "x".repeat(128);

type Call = [method: string, params: object];
interface Load {
  title: string;
  setUp(users: string[]): Call[];
  sends(users: string[]): Call[];
}

const groupsOf = (users: string[]) => chunks(users, GROUP_MEMBERS);

/** Each notifies every user once, so that no burst is collapsed. */
const LOADS: Load[] = [
  {
    title: `groups of ${GROUP_MEMBERS}`,
    setUp: (users) => groupsOf(users).map((memberIds) => ["createGroup", { id: memberIds[0], memberIds }]),
    sends: (users) =>
      groupsOf(users).map(([first]) => ["send", { conversationId: `group:${first!}`, clientId: "1", text: TEXT }]),
  },
  {
    title: "a new private chat each",
    setUp: () => [],
    sends: (users) =>
      chunks(users, IDS_PER_CALL).map((userIds) => ["sendToMany", { userIds, message: { clientId: "1", text: TEXT } }]),
  },
];

/** Checks each notification's content. */
class Receiver {
  private awaited = new Set<string>();
  private lastAt = 0;
  private problem?: string;

  /** Resolves with the time at which the last of them was notified. */
  async expect(users: string[]): Promise<number> {
    this.awaited = new Set(users);
    this.lastAt = performance.now();
    while (this.awaited.size > 0 && !this.problem && performance.now() - this.lastAt < STALL_MS) await sleep(20);
    if (this.problem) throw new Error(this.problem);
    if (this.awaited.size > 0) throw new Error(`${this.awaited.size} were not notified`);
    return this.lastAt;
  }

  readonly take = (notification: Notification): void => {
    if (!this.awaited.delete(notification.userId) || notification.text !== TEXT || notification.badge !== 1)
      throw new Error(`a repeated or wrong notification: ${JSON.stringify(notification)}`);
    this.lastAt = performance.now();
  };

  readonly fail = (problem: string): void => {
    this.problem = problem;
  };
}

async function callAll(tidings: Deployment, calls: Call[]): Promise<void> {
  const headers = { authorization: `Bearer ${tidings.apps.default!.apiKey}`, "content-type": "application/json" };
  const next = calls.values();
  const caller = async () => {
    for (const [method, params] of next) {
      const url = `${tidings.tier("logic")[0]!.adminUrl}/v1/admin/${method}`;
      const answer = await (await fetch(url, { method: "POST", headers, body: JSON.stringify(params) })).text();
      if (answer.includes('"error"')) throw new Error(`${method} failed: ${answer.slice(0, 500)}`);
    }
  };
  await Promise.all(Array.from({ length: CALLS_AT_ONCE }, caller));
}

async function measure(tidings: Deployment, receiver: Receiver, load: Load, count: number): Promise<string> {
  const prefix = randomBytes(4).toString("hex");
  const users = Array.from({ length: count }, (_, number) => `${prefix}-${number}`);
  await callAll(tidings, load.setUp(users));
  const cpuBefore = tidings.nodes.map(({ pid }) => cpuUs(pid));
  const startedAt = performance.now();
  const [endedAt] = await Promise.all([receiver.expect(users), callAll(tidings, load.sends(users))]);
  const rate = Math.round((count * 1000) / (endedAt - startedAt)).toLocaleString("en-US");
  const cpu = tidings.nodes.map(({ role, pid }, i) => `${role} ${Math.round((cpuUs(pid) - cpuBefore[i]!) / count)}`);
  return `${rate} notifications/s; CPU µs each, sending included: ${cpu.join(", ")}`;
}

export async function run({ small }: { small: boolean }): Promise<void> {
  const count = small ? 10_000 : 100_000;
  const receiver = new Receiver();
  const env = await startWebhook(receiver.take, receiver.fail);
  for (const mode of ["cluster", "standalone"]) {
    const services = mode === "cluster" ? await Services.start() : undefined;
    const tidings = new Deployment({ services: services?.urls, env });
    try {
      await tidings.start();
      console.log(`notifications, ${mode}: ${count} offline users (target ${TARGET_PER_SECOND}/s at the webhook)`);
      for (const load of LOADS) {
        await measure(tidings, receiver, load, count / 5);
        console.log(`  ${load.title.padEnd(24)} ${await measure(tidings, receiver, load, count)}`);
      }
    } finally {
      process.stderr.write(tidings.takeComplaints());
      await tidings.remove();
      await services?.remove();
    }
  }
}
