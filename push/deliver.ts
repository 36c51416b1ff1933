import { setImmediate as nextTurn } from "node:timers/promises";
import type { Qualified } from "../common/ids.js";
import type { Write } from "../proto/gen/tidings/internal/v1/tiers.js";
import type { ConnectLink, ConnectLinks } from "./connect-links.js";
import type { OnlineCache } from "./online/online-cache.js";
import type { Planned } from "./plan.js";

/** Other lanes get a turn after this many look-ups, which take about a millisecond. */
const USERS_PER_TURN = 4000;

/** Splits a plan into parts of a bounded number of users, cutting up the writes that are larger. */
function* partsOf(planned: Planned[]): Generator<Planned[]> {
  let part: Planned[] = [];
  let users = 0;
  for (const whole of planned) {
    const { write, run } = whole;
    for (let from = 0; from === 0 || from < write.users.length; from += USERS_PER_TURN) {
      const isSmall = write.users.length <= USERS_PER_TURN;
      const piece = isSmall
        ? whole
        : { run, write: { ...write, users: write.users.slice(from, from + USERS_PER_TURN) } };
      if ((users += piece.write.users.length) > USERS_PER_TURN) {
        yield part;
        [part, users] = [[], piece.write.users.length];
      }
      part.push(piece);
    }
  }
  yield part;
}

/** Sends planned writes to the connect nodes that hold their users. */
export class Deliverer {
  constructor(
    private readonly cache: OnlineCache,
    private readonly links: ConnectLinks,
  ) {}

  /**
   * Resolves once the writes are on their way, with the links that must confirm them. When the cache cannot be
   * trusted, every node gets everything.
   */
  async deliver(planned: Planned[], isCacheTrusted: boolean): Promise<Set<ConnectLink>> {
    const used = new Set<ConnectLink>();
    let isFirst = true;
    for (const part of partsOf(planned)) {
      if (!isFirst) await nextTurn();
      isFirst = false;
      const users: Qualified[] = [];
      for (const { write } of part) for (const user of write.users) users.push(user as Qualified);
      const places = isCacheTrusted ? await this.cache.find(users).catch(() => undefined) : undefined;

      let next = 0;
      const shares = new Map<ConnectLink, Write>();
      for (const { write } of part) {
        if (!places || write.users.length === 0) for (const link of this.links.live.values()) shares.set(link, write);
        for (const user of places ? write.users : []) {
          for (const { incarnation } of places![next++]!) {
            const link = this.links.live.get(incarnation);
            const share = link && shares.get(link);
            if (share) share.users.push(user);
            else if (link) shares.set(link, { ...write, users: [user] });
          }
        }
        for (const [link, share] of shares) {
          link.add(share);
          used.add(link);
        }
        shares.clear();
      }
    }
    return used;
  }
}
