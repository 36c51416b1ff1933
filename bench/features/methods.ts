// Every method through every transport, beside 1,000 messages a second, at the usual size and at two large ones.
import assert from "node:assert/strict";
import { addTo } from "../../common/collections.js";
import { METHODS } from "../../common/codec/methods.js";
import { figure } from "../report.js";
import { backendAt, TRANSPORTS, userAt, type Call, type Transport } from "./methods/callers.js";
import { adminRound, chatRound, UNTIMED_METHODS, type Size } from "./methods/script.js";
import { show, withInstallation, type Installation } from "./support/installation.js";
import { sendAtRate, waitUntil } from "./support/paced-sends.js";

const BACKGROUND_RATE = 1000;
const WORST_SHOWN = 6;
/** 10 bytes of UTF-8. */
const PHRASE = "你好😀";
const USUAL: Size = { text: PHRASE.repeat(12), count: 10 };
const LARGE: Size = { text: PHRASE.repeat(320), count: 99 };
const TEN_TIMES_LARGE: Size = { text: PHRASE.repeat(3200), count: 990 };

type Samples = Map<string, number[]>;

const percentile = (samples: number[], share: number) =>
  samples.toSorted((a, b) => a - b)[Math.ceil(samples.length * share) - 1]!;

let scriptsRun = 0;

async function runScript(
  tidings: Installation,
  transport: Transport,
  size: Size,
  rounds: number,
  samples: Samples = new Map(),
): Promise<Samples> {
  const timed =
    (service: string, call: Call): Call =>
    async (name, params) => {
      const startedAt = performance.now();
      const result = await call(name, params);
      addTo(samples, `${service}/${name}`, performance.now() - startedAt);
      return result;
    };
  scriptsRun++;
  const annId = `ann-${scriptsRun}`;
  const benId = `ben-${scriptsRun}`;
  const ann = await userAt(transport, tidings, annId);
  const ben = await userAt(transport, tidings, benId);
  const participants = {
    annId,
    benId,
    ann: timed("chat", ann),
    ben: timed("chat", ben),
    backend: timed("admin", backendAt(transport, tidings)),
    untimed: ann,
  };
  for (let round = 0; round < rounds; round++) {
    await chatRound(participants, size);
    if (transport === "http" || transport === "grpc") await adminRound(participants, size);
  }
  return samples;
}

function showWorst(title: string, figures: [string, number][], unit: string): void {
  const worst = figures.sort((a, b) => b[1] - a[1]).slice(0, WORST_SHOWN);
  console.log(`  ${title}: ${worst.map(([name, value]) => `${name} ${figure(value)}${unit}`).join(", ")}`);
}

const medians = (samples: Samples) =>
  [...samples].map(([name, times]): [string, number] => [name, percentile(times, 0.5)]);

/** `sendTimes` is filled meanwhile by the sends in the background. No call should have a worse p99 than they. */
async function timeUsualSizes(tidings: Installation, rounds: number, sendTimes: number[]): Promise<void> {
  const all: Samples = new Map();
  for (const transport of TRANSPORTS) {
    const sentBefore = sendTimes.length;
    const samples = await runScript(tidings, transport, USUAL, rounds);
    await waitUntil("a send is answered", () => sendTimes.length > sentBefore);
    const times = [...samples.values()].flat();
    show(`${transport}: p50 of ${times.length} calls`, percentile(times, 0.5), "ms");
    show(`${transport}: p99`, percentile(times, 0.99), "ms", percentile(sendTimes.slice(sentBefore), 0.99));
    for (const [name, some] of samples) for (const ms of some) addTo(all, name, ms);
  }
  showWorst("the slowest by median", medians(all), " ms");
  const isTimed = ({ service, name }: { service: string; name: string }) =>
    (service === "chat" || service === "admin") && !UNTIMED_METHODS.includes(name);
  assert.deepEqual(
    [...METHODS.values()]
      .filter(isTimed)
      .map(({ key }) => key)
      .filter((key) => !all.has(key)),
    [],
    "The script leaves methods out.",
  );
}

export function run({ small }: { small: boolean }): Promise<void> {
  return withInstallation(small, async (tidings) => {
    console.log("methods: every method through every transport");
    const rounds = small ? 1 : 10;
    const talker = await tidings.signIn("talker");
    await tidings.signIn("listener");
    const background = { isDone: false };
    const sendTimes: number[] = [];
    const talking = (async () => {
      while (!background.isDone)
        sendTimes.push(...(await sendAtRate(talker, { to: "listener" }, BACKGROUND_RATE, BACKGROUND_RATE / 4)));
    })();
    try {
      // The code of the calls, and of the sends beside them, is compiled in this first run.
      await runScript(tidings, "http", USUAL, 3 * rounds);
      await timeUsualSizes(tidings, rounds, sendTimes);
    } finally {
      background.isDone = true;
    }
    await talking;

    const large = new Map(medians(await runScript(tidings, "grpc", LARGE, small ? 1 : 5)));
    const larger = medians(await runScript(tidings, "grpc", TEN_TIMES_LARGE, small ? 1 : 5));
    showWorst("the slowest with 990 users and 32,000 bytes", larger, " ms");
    showWorst(
      "the steepest from a tenth of that",
      larger.map(([name, ms]) => [name, ms / large.get(name)!]),
      "×",
    );
  });
}
