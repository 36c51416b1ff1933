// Holds idle connections in a process of its own, since one process may have too few file descriptors for them all.
import { once } from "node:events";
import type { Entrance, Listener, Target } from "../target.js";

export interface Holding extends Entrance {
  firstUser: number;
  users: number;
  atOnce: number;
}

const fail = (problem: string) => {
  throw new Error(`An idle user ${problem}.`);
};
const listener: Listener = {
  acknowledged: () => fail("got an acknowledgement"),
  received: () => fail("got a message"),
  failed: fail,
};

process.on("disconnect", () => process.exit());
const [{ module, where, firstUser, users, atOnce }] = (await once(process, "message")) as [Holding];
const { connector } = (await import(module)) as { connector: (where: unknown) => Target["connect"] };
const connect = connector(where);
let next = firstUser;
const signInNext = async () => {
  while (next < firstUser + users) await connect(next++, { user: 0 }, listener);
};
await Promise.all(Array.from({ length: atOnce }, signInNext));
process.send!("signed in");
