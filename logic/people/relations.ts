// Friendships and blocks. They decide who may write, so they are events in the two users' private chat.
import { Refusal } from "../../common/errors.js";
import type { Empty } from "../../proto/gen/tidings/v1/basics.js";
import type { ListItem } from "../../proto/gen/tidings/v1/sync.js";
import type { Caller } from "../calls/caller.js";
import { checkBytes } from "../calls/limits.js";
import { writeRow, type Row } from "../calls/rows.js";
import type { Context } from "../context.js";
import type { ListName } from "../database/tables.js";
import type { Situation } from "../log/change.js";
import type { Writer } from "../log/writer.js";
import type { Move } from "../membership/moves.js";
import { findListItem, setListItem, type ListValue } from "../sync/lists.js";

const MAX_NOTE_BYTES = 512;

/** The caller and one other user, as a decision sees them. */
class Pair {
  /** The caller's entries for the other user. */
  request?: ListItem;
  friend?: ListItem;

  constructor(
    readonly caller: Caller,
    readonly otherId: string,
  ) {}

  mine(list: ListName, value?: ListValue) {
    return setListItem(this.caller.app.name, this.caller.userId, list, this.otherId, value);
  }

  both(list: ListName, mine?: ListValue, theirs = mine) {
    return [this.mine(list, mine), setListItem(this.caller.app.name, this.otherId, list, this.caller.userId, theirs)];
  }

  requestEnded() {
    return this.request ? this.both("friendRequests") : [];
  }
}

export type Rule = (pair: Pair, situation: Situation) => Partial<Move>;

export function relate(writer: Writer, caller: Caller, otherId: string, rule: Rule): Promise<Empty> {
  const address = caller.chatWith("userId", otherId);
  if (otherId === caller.userId) throw new Refusal("INVALID_FIELD", "userId must be another user.");
  const pair = new Pair(caller, otherId);
  return writer.submit(address, {
    caller,
    async load(db) {
      pair.request = await findListItem(db, caller.user, "friendRequests", otherId);
      pair.friend = await findListItem(db, caller.user, "friends", otherId);
      return [];
    },
    decide: (situation) => ({ ...rule(pair, situation), result: {} }),
  });
}

const accept: Rule = (pair, { state, now }) => {
  if (state.details.friends) return { writes: pair.requestEnded() };
  if (!pair.request?.friendRequest?.incoming)
    throw new Refusal("FRIEND_NOT_FOUND", "That user has not asked to be your friend.");
  return {
    events: [{ befriended: { removed: false } }],
    writes: [...pair.requestEnded(), ...pair.both("friends", { friend: { remark: "", since: now } })],
  };
};

export const decline: Rule = (pair) => ({ writes: pair.requestEnded() });

export const unfriend: Rule = (pair, { state }) =>
  state.details.friends ? { events: [{ befriended: { removed: true } }], writes: pair.both("friends") } : {};

export const setBlock =
  (removed: boolean): Rule =>
  (pair, { state }) => {
    const isBlocking = state.details.blockerIds.includes(pair.caller.userId);
    if (isBlocking === !removed) return {};
    return {
      events: [{ blocked: { removed } }],
      writes: [pair.mine("blocks", removed ? undefined : {}), ...pair.requestEnded()],
    };
  };

export const relationRows = ({ writer }: Context): Row[] => [
  writeRow(["chat/requestFriend"], ({ userId, text }, caller) => {
    checkBytes("text", text, MAX_NOTE_BYTES);
    return relate(writer, caller, userId, (pair, situation) => {
      const { state, now: sentAt } = situation;
      if (state.details.blockerIds.length > 0) throw new Refusal("BLOCKED");
      if (state.details.friends || pair.request?.friendRequest?.incoming) return accept(pair, situation);
      if (pair.request) return {};
      const entry = (incoming: boolean) => ({ friendRequest: { incoming, text, sentAt } });
      return { writes: pair.both("friendRequests", entry(false), entry(true)) };
    });
  }),

  writeRow(["chat/setRemark"], ({ userId, remark }, caller) => {
    checkBytes("remark", remark, MAX_NOTE_BYTES);
    return relate(writer, caller, userId, (pair) => {
      const friend = pair.friend?.friend;
      if (!friend) throw new Refusal("FRIEND_NOT_FOUND", "That user is not your friend.");
      return { writes: [pair.mine("friends", { friend: { ...friend, remark } })] };
    });
  }),

  writeRow(["chat/acceptFriend"], ({ userId }, caller) => relate(writer, caller, userId, accept)),
  writeRow(["chat/declineFriend"], ({ userId }, caller) => relate(writer, caller, userId, decline)),
  writeRow(["chat/removeFriend"], ({ userId }, caller) => relate(writer, caller, userId, unfriend)),
  writeRow(["chat/block"], ({ userId }, caller) => relate(writer, caller, userId, setBlock(false))),
  writeRow(["chat/unblock"], ({ userId }, caller) => relate(writer, caller, userId, setBlock(true))),
];
