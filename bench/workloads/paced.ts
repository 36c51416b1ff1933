import { atRate } from "../open-loop.js";
import type { Target } from "../target.js";
import { type Timing, Traffic } from "../traffic.js";
import { pairs } from "./private.js";

const MESSAGES_PER_SECOND = 1000;

/** The users of the private workload take turns to send 1,000 messages a second, whatever the server does. */
export function paced(target: Target, timing: Timing) {
  const traffic = new Traffic(target, pairs());
  const { users } = traffic;
  return traffic.check(timing, async () => {
    const stop = atRate(MESSAGES_PER_SECOND, (index) => users[index % users.length]!.send());
    return traffic.measure("message", timing).finally(stop);
  });
}
