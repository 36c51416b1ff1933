import { qualify, unqualify } from "../../common/ids.js";
import type { Changed } from "../../proto/gen/tidings/v1/basics.js";
import type { Caller } from "../calls/caller.js";
import type { Db } from "../database/database.js";
import type { Change } from "../log/change.js";
import { POLICIES } from "../log/kinds.js";
import type { ConversationState } from "../log/state.js";
import { closing } from "./closing.js";
import { appoint, decided, expel } from "./moves.js";
import { isLive } from "./standing.js";

/** The admin who has been a member longest, or else the member. `admin` sorts before `member`. */
async function findSuccessor(
  db: Db,
  { key, address }: ConversationState,
  leaving: readonly string[],
): Promise<string | undefined> {
  const row = await db
    .selectFrom("members")
    .select("user")
    .where("conversation", "=", key)
    .where("state", "=", "member")
    .where(
      "user",
      "not in",
      leaving.map((userId) => qualify(address.app, userId)),
    )
    .orderBy("role")
    .orderBy("joined_seq")
    .orderBy("user")
    .limit(1)
    .executeTakeFirst();
  return row && unqualify(row.user);
}

interface Terms {
  banned?: boolean;
  /** Throws if the caller may not do this. */
  check?: (state: ConversationState) => void;
}

/** Takes users out. The owner's place passes on, and a group whose owner was the last in it closes. */
export function departure(caller: Caller, userIds: string[], { banned = false, check }: Terms = {}): Change<Changed> {
  const takesOwner = (state: ConversationState) => isLive(state) && userIds.includes(state.details.ownerId);
  let successor: string | undefined;
  return {
    caller,
    userIds,
    async load(db, state) {
      successor = takesOwner(state) ? await findSuccessor(db, state, userIds) : undefined;
      return successor ? [successor] : [];
    },
    decide({ state }) {
      check?.(state);
      const leaving = expel(state, userIds, banned);
      if (successor) return decided(state, appoint(state, successor, "owner"), leaving);
      const isAbandoned = takesOwner(state) && POLICIES[state.address.kind].isListed;
      return decided(state, leaving, isAbandoned ? closing(state, leaving.events.length) : {});
    },
  };
}
