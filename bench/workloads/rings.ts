import type { Target } from "../target.js";
import { Traffic, type Timing } from "../traffic.js";
import type { Part } from "../user.js";

/** 200,000 conversations. */
const RING = { users: 2000, peers: 100 };

const traffic = (target: Target) =>
  new Traffic(
    target,
    Array.from({ length: RING.users }, (): Part => ({
      address: RING,
      firstHeard: 0,
      lastHeard: RING.peers - 1,
      sendsOn: "acknowledgement",
    })),
  );

/** Like `private`, but each message is the first to someone new, for as long as there is someone. */
export const firstMessages = (target: Target, timing: Timing) => traffic(target).run("message", timing);

/** Like `private`, but each message goes to another of 200,000 conversations, which exist and are in no cache. */
export async function coldChats(target: Target, timing: Timing) {
  const cold = traffic(target);
  await target.seed?.(RING);
  return cold.run("message", timing, async () => {
    if (!target.seed) await cold.sendEach(RING.peers, timing);
    await target.coolDown?.();
  });
}
