import type { Target } from "../target.js";
import { type Timing, Traffic } from "../traffic.js";
import type { Part } from "../user.js";

const MEMBERS = 1000;
const SENDERS = 50;

/** One group with every member online. A sender's next message goes when its own copy of the last arrives. */
export async function group(target: Target, timing: Timing) {
  const members = Array.from({ length: MEMBERS }, (_, user) => user);
  const address = await target.createGroup(members);
  const parts = members.map((user): Part => ({
    address,
    firstHeard: 0,
    lastHeard: SENDERS - 1,
    sendsOn: user < SENDERS ? "own copy" : undefined,
  }));
  return new Traffic(target, parts).run("delivery", timing);
}
