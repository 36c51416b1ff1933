// Where users are at this moment, as the connect nodes have announced it.
import { chunks } from "../../../common/collections.js";
import { Refusal } from "../../../common/errors.js";
import type { Qualified } from "../../../common/ids.js";
import { platformsOf, sessionsIn, type AnnouncedSession } from "../../../common/presence/presence.js";
import type { Deps } from "./deps.js";

/** Lua can pass about 8,000 arguments to one command. */
const USERS_PER_LOAD = 2000;

export interface UserSessions {
  nodes: string[];
  sessions: AnnouncedSession[];
  platforms: string[];
}

/** One for each user, in their order. It covers every `hello` that was answered before the call. */
export async function findSessions(
  { presence, cluster }: Pick<Deps, "presence" | "cluster">,
  users: Qualified[],
): Promise<UserSessions[]> {
  const pages = await Promise.all(
    chunks(users, USERS_PER_LOAD).map((page) => presence.load(cluster.self.incarnation, page)),
  ).catch(() => {
    throw new Refusal("UNAVAILABLE", "Presence cannot be read now. Try again.");
  });
  return users.map((_user, i) => {
    const nodes: string[] = [];
    const sessions: AnnouncedSession[] = [];
    for (const [incarnation, all] of pages[Math.floor(i / USERS_PER_LOAD)]!) {
      const announced = all[i % USERS_PER_LOAD];
      if (!announced) continue;
      nodes.push(incarnation);
      sessions.push(...sessionsIn(announced));
    }
    return { nodes, sessions, platforms: platformsOf(sessions).sort() };
  });
}
