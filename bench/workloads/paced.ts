import type { Target } from "../target.js";
import { type Timing, Traffic } from "../traffic.js";
import { pairs } from "./private.js";

const MESSAGES_PER_MS = 1;

/** The users of the private workload take turns to send 1,000 messages a second, whatever the server does. */
export function paced(target: Target, timing: Timing) {
  const traffic = new Traffic(target, pairs());
  return traffic.run("message", timing, () => {
    const startedAt = performance.now();
    let sent = 0;
    const timer = setInterval(() => {
      if (!traffic.sending) clearInterval(timer);
      const due = (performance.now() - startedAt) * MESSAGES_PER_MS;
      while (sent < due) traffic.users[sent++ % traffic.users.length]!.send();
    }, 1);
  });
}
