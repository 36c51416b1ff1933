// What bystanders see while one user, and then ten, call each method as fast as they can with its largest arguments.
import assert from "node:assert/strict";
import { fork } from "node:child_process";
import { generateKeyPairSync } from "node:crypto";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:http2";
import type { AddressInfo } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { METHODS } from "../../common/codec/methods.js";
import { Scratch } from "../../stack/leftovers.js";
import { TcpProxy } from "../../stack/proxy.js";
import { cpuUs, residentKib } from "../cpu.js";
import { Bystanders, PROBES, type Latencies } from "./neighbours/bystanders.js";
import { CASES, prepareArchive } from "./neighbours/cases.js";
import type { Flood, Outcomes } from "./neighbours/flooder.js";
import { show, withInstallation, type Installation, type InstallationOptions } from "./support/installation.js";

const TARGET_P99_MS = 50;
const TARGET_TIMES_QUIET = 3;
const TARGET_MEMORY_MIB = 1000;
const FLOODERS = [1, 10];
const QUIET_SECONDS = 5;
/** So few samples make p99 nearly the worst. A flood that misses, or has no answer yet, is run again for a whole burst. */
const SCREENING_SECONDS = 1;
const FULL_SECONDS = 10;
/** Ten users' calls of ten steps each can all be unanswered after the full time, and a call waits 15 s for its job. */
const STEPWISE_SECONDS = 20;
const SETTLE_MS = 100;
const ROUND_TRIP_MS = 5;
/** Picks floods by a regular expression over "<set-up> <method> <users>". */
const ONLY = new RegExp(process.env.NEIGHBOURS ?? "");

const SETUPS = ["standalone", "cluster", "distant"] as const;
type Setup = (typeof SETUPS)[number];

const p99 = (samples: number[]) => samples.toSorted((a, b) => a - b)[Math.ceil(samples.length * 0.99) - 1]!;
const describe = (latencies: Latencies) =>
  PROBES.map((probe) => `${probe} ${p99(latencies[probe]).toFixed(0).padStart(3)}`).join("  ");

/** The default settings, and a provider so that devices can be registered and offline members are looked up. */
async function optionsFor(setup: Setup): Promise<InstallationOptions> {
  const provider = createServer((_request, response) => response.end());
  await once(provider.listen(0, "127.0.0.1").unref(), "listening");
  const url = `http://127.0.0.1:${(provider.address() as AddressInfo).port}`;
  const keyFile = new Scratch().file("apns.p8");
  const { privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
  writeFileSync(keyFile, privateKey.export({ type: "pkcs8", format: "pem" }));
  const apns = { keyFile, keyId: "KEY0000000", teamId: "TEAM000000", topic: "bench", url };
  return {
    isStandalone: setup === "standalone",
    env: { TIDINGS_RATE_LIMIT: undefined },
    apps: { default: { notifications: { apns } } },
    async before(tidings) {
      if (setup !== "distant") return;
      const proxy = await TcpProxy.before(String(tidings.env.TIDINGS_MYSQL_URL));
      proxy.delayMs = ROUND_TRIP_MS / 2;
      tidings.env.TIDINGS_MYSQL_URL = proxy.url;
      tidings.closers.push(() => void proxy.close());
    },
  };
}

class Trial {
  private floods = 0;
  private readonly flooder = fork(new URL("neighbours/flooder.js", import.meta.url), { detached: true });
  peakMib = 0;

  constructor(
    private readonly tidings: Installation,
    private readonly bystanders: Bystanders,
  ) {
    tidings.closers.push(() => this.flooder.kill());
  }

  /** Each flood has new users, whose budgets are full. */
  async flood(method: string, users: number, seconds: number): Promise<{ latencies: Latencies; outcomes: Outcomes }> {
    const { tidings, flooder } = this;
    const flood: Flood = { wsUrl: tidings.tier("connect")[0]!.wsUrl, method, scenes: [] };
    this.floods++;
    for (let i = 0; i < users; i++) {
      const userId = `flooder-${this.floods}-${i}`;
      const conversationId = (await CASES[method]!.prepare?.(tidings, userId)) ?? "";
      flood.scenes.push({ userId, token: tidings.token(userId), conversationId });
    }
    await this.settle();
    flooder.send(flood);
    const latencies = await this.bystanders.measure(seconds);
    this.peakMib = Math.max(this.peakMib, ...tidings.nodes.map(({ pid }) => residentKib(pid) / 1024));
    flooder.send("stop");
    const [outcomes] = (await once(flooder, "message")) as [Outcomes];
    return { latencies, outcomes };
  }

  /** Waits until what the last flood and the preparations left has been done, so that it is not blamed on the next. */
  private async settle(): Promise<void> {
    const busyMs = () => this.tidings.processes.reduce((sum, { pid }) => sum + cpuUs(pid), 0) / 1000;
    for (let attempt = 0; attempt < 100; attempt++) {
      const before = busyMs();
      await sleep(SETTLE_MS);
      if (!(busyMs() - before > SETTLE_MS / 3)) return;
    }
  }
}

async function runSetup(setup: Setup, tidings: Installation, methods: string[], small: boolean): Promise<void> {
  await prepareArchive(tidings);
  const bystanders = await Bystanders.signIn(tidings);
  await bystanders.measure(small ? 0.2 : 2);
  const quiet = await bystanders.measure(small ? 0.2 : QUIET_SECONDS);
  console.log(`neighbours, ${setup}: bystanders' p99 in ms\n  ${"quiet".padEnd(25)}${describe(quiet)}`);
  const isMet = (latencies: Latencies) =>
    PROBES.every((probe) => p99(latencies[probe]) < Math.max(TARGET_P99_MS, TARGET_TIMES_QUIET * p99(quiet[probe])));

  const trial = new Trial(tidings, bystanders);
  const missed: string[] = [];
  const idle: string[] = [];
  for (const method of methods) {
    for (const users of FLOODERS.filter((users) => ONLY.test(`${setup} ${method} ${users}`))) {
      const isStepwise = CASES[method]!.hasSteps && users > 1;
      const seconds = isStepwise ? STEPWISE_SECONDS : FULL_SECONDS;
      const screened = isStepwise ? undefined : await trial.flood(method, users, SCREENING_SECONDS);
      const isSettled = screened?.outcomes.accepted && (isMet(screened.latencies) || small);
      const result = isSettled ? screened : await trial.flood(method, users, seconds);
      if (!result.outcomes.accepted) idle.push(method);
      const name = `${method} ×${users}`;
      if (!isMet(result.latencies)) missed.push(name);
      const notes = [!isSettled && `over ${seconds} s`, !isMet(result.latencies) && "MISSED"].filter(Boolean);
      const outcomes = Object.entries(result.outcomes).map(([outcome, calls]) => `${calls} ${outcome}`);
      console.log(`  ${name.padEnd(25)}${describe(result.latencies)}   ${[...outcomes, ...notes].join(", ")}`);
    }
  }
  console.log(`  missed: ${missed.join(", ") || "none"}`);
  show("the largest process's memory", trial.peakMib, "MiB", TARGET_MEMORY_MIB);
  assert.deepEqual(idle, [], "These cases measured nothing, since none of their calls was accepted.");
}

export async function run({ small }: { small: boolean }): Promise<void> {
  const methods = [...METHODS.values()]
    .filter(({ service }) => service === "chat" || service === "session")
    .map(({ name }) => name);
  assert.deepEqual(
    Object.keys(CASES).sort(),
    methods.toSorted(),
    "Every method needs a case, and no case another name.",
  );
  for (const setup of small ? SETUPS.slice(0, 1) : SETUPS) {
    const chosen = (small ? ["updateProfile"] : methods).filter((method) =>
      FLOODERS.some((users) => ONLY.test(`${setup} ${method} ${users}`)),
    );
    if (chosen.length > 0)
      await withInstallation(small, (tidings) => runSetup(setup, tidings, chosen, small), await optionsFor(setup));
  }
}
