import { LRUCache } from "lru-cache";
import type { Qualified } from "../../../common/ids.js";
import type { Caller } from "../../auth/caller.js";
import { SPEEDS, type Command, type Speed } from "./command.js";

/** Ten users' windows of such messages make a commit that is still short. */
const MAX_FAST_BYTES = 4096;
const MAX_MEDIUM_USERS = 16;
const MAX_MEDIUM_EVENTS = 16;
const DEMOTION_MS = 5000;
const MAX_DEMOTED_USERS = 10_000;

/** Chooses each command's speed. */
export class Speeds {
  private readonly demoted = new LRUCache<Qualified, true>({
    max: MAX_DEMOTED_USERS,
    ttl: DEMOTION_MS,
    ttlAutopurge: true,
  });

  of(command: Command<unknown>): Speed {
    const { caller, clientId, isHuge, userIds, seqs } = command;
    if (command.load || isHuge || (userIds && userIds.length > MAX_MEDIUM_USERS)) return SPEEDS.slow;
    if (seqs && seqs.length > MAX_MEDIUM_EVENTS) return SPEEDS.slow;
    const isSmallSend =
      clientId !== undefined && !command.preload && !command.hasQueries && caller.requestBytes <= MAX_FAST_BYTES;
    return isSmallSend && !this.isDemoted(caller) ? SPEEDS.fast : SPEEDS.medium;
  }

  /** A refused or repeated send has its batch decided twice. For a while, that user's sends keep out of the fast one. */
  readonly demote = (caller: Caller): void => {
    if (!caller.viaApiKey) this.demoted.set(caller.user, true);
  };

  private isDemoted(caller: Caller): boolean {
    return this.demoted.size > 0 && this.demoted.has(caller.user);
  }
}
