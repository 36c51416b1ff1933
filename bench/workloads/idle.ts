import { setTimeout as sleep } from "node:timers/promises";
import { residentKib } from "../cpu.js";
import type { Target } from "../target.js";
import { Traffic, type Measurement } from "../traffic.js";
import { pairs } from "./private.js";

const CONNECTIONS = 15_000;
/** No collection is forced: this is the memory that an operator would see. */
const SETTLE_MS = 5000;

/** Users sign in, a hundred at a time, and then say nothing. */
export async function idle(target: Target): Promise<Measurement> {
  const traffic = new Traffic(target, pairs(undefined, CONNECTIONS));
  const memory = () => target.processes.reduce((sum, { pid }) => sum + residentKib(pid), 0);
  await sleep(SETTLE_MS);
  const before = memory();
  try {
    const figures = await traffic.spent(() => traffic.signIn().then(() => CONNECTIONS));
    await sleep(SETTLE_MS);
    return { unit: "login", ...figures, kibEach: (memory() - before) / CONNECTIONS };
  } finally {
    traffic.close();
  }
}
