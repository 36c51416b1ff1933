import { chunks } from "../../common/collections.js";
import type { Target } from "../target.js";
import { type Timing, Traffic } from "../traffic.js";
import type { Part } from "../user.js";

/** Every member is online, and the first `senders` of each group send again when the next member has their last. */
const groupsOf =
  ({ users, size, senders }: { users: number; size: number; senders: number }) =>
  async (target: Target, timing: Timing) => {
    const everyone = Array.from({ length: users }, (_, user) => user);
    const parts = chunks(everyone, size).map(async (members) => {
      const address = await target.createGroup(members);
      const heard = { firstHeard: members[0]!, lastHeard: members[senders - 1]! };
      return members.map((_, index): Part => ({
        address,
        ...heard,
        sendsOn: index < senders ? "delivery" : undefined,
        paces: members.at(index - 1),
      }));
    });
    return new Traffic(target, (await Promise.all(parts)).flat()).run("delivery", timing);
  };

export const group = groupsOf({ users: 1000, size: 1000, senders: 50 });
export const smallGroups = groupsOf({ users: 2000, size: 10, senders: 10 });
