import type { Target } from "../target.js";
import { type Timing, Traffic } from "../traffic.js";
import type { Part } from "../user.js";

const USERS = 2000;

/** Users in pairs: 0 with 1, 2 with 3, and so on. */
export const pairs = (sendsOn?: Part["sendsOn"], users = USERS): Part[] =>
  Array.from({ length: users }, (_, user) => {
    const peer = user ^ 1;
    return { address: { user: peer }, firstHeard: peer, lastHeard: peer, sendsOn };
  });

/** Every user keeps one private message in flight, and sends the next when it is acknowledged. */
export const privateChats = (target: Target, timing: Timing) =>
  new Traffic(target, pairs("acknowledgement")).run("message", timing);
