// Friendships and blocks. They decide who may write, so they are events in the two users' private chat.
import { Refusal } from "../../common/errors.js";
import type { Empty } from "../../proto/gen/tidings/v1/basics.js";
import type { Caller } from "../calls/caller.js";
import { checkBytes } from "../calls/limits.js";
import { writeRow, type Row } from "../calls/rows.js";
import type { Context } from "../context.js";
import type { EventBody } from "../log/change.js";
import type { Writer } from "../log/writer.js";
import type { ListChange } from "../sync/lists.js";
import { Pair, pairWrite } from "./pair.js";

const MAX_NOTE_BYTES = 512;

export type Rule = (pair: Pair, now: number) => { events?: EventBody[]; changes?: ListChange[] };

export function relate(writer: Writer, caller: Caller, otherId: string, rule: Rule): Promise<Empty> {
  const address = caller.chatWith("userId", otherId);
  if (otherId === caller.userId) throw new Refusal("INVALID_FIELD", "userId must be another user.");
  const pair = new Pair(caller, otherId);
  return writer.submit(address, {
    caller,
    load: (db) => pair.load(db).then(() => []),
    decide({ now }) {
      const { events, changes = [] } = rule(pair, now);
      return { events, writes: changes.length > 0 ? [pairWrite({ pair, changes })] : [], result: {} };
    },
  });
}

const endRequest = (pair: Pair) => (pair.entry("friendRequests") ? pair.setBoth("friendRequests") : []);
const isAsked = (pair: Pair) => pair.entry("friendRequests")?.friendRequest?.incoming;

const accept: Rule = (pair, now) => {
  if (pair.entry("friends")) return {};
  if (!isAsked(pair)) throw new Refusal("FRIEND_NOT_FOUND", "That user has not asked to be your friend.");
  return {
    events: [{ befriended: { removed: false } }],
    changes: [...endRequest(pair), ...pair.setBoth("friends", { friend: { remark: "", since: now } })],
  };
};

const request =
  (text: string): Rule =>
  (pair, sentAt) => {
    if (pair.isBlocked) throw new Refusal("BLOCKED");
    if (isAsked(pair)) return accept(pair, sentAt);
    if (pair.entry("friends") ?? pair.entry("friendRequests")) return {};
    const entry = (incoming: boolean) => ({ friendRequest: { incoming, text, sentAt } });
    return { changes: pair.setBoth("friendRequests", entry(false), entry(true)) };
  };

export const decline: Rule = (pair) => ({ changes: endRequest(pair) });

export const unfriend: Rule = (pair) =>
  pair.entry("friends") ? { events: [{ befriended: { removed: true } }], changes: pair.setBoth("friends") } : {};

const block: Rule = (pair) =>
  pair.entry("blocks")
    ? {}
    : { events: [{ blocked: { removed: false } }], changes: [pair.setMine("blocks", {}), ...endRequest(pair)] };

export const unblock: Rule = (pair) =>
  pair.entry("blocks") ? { events: [{ blocked: { removed: true } }], changes: [pair.setMine("blocks")] } : {};

const setRemark =
  (remark: string): Rule =>
  (pair) => {
    const friend = pair.entry("friends")?.friend;
    if (!friend) throw new Refusal("FRIEND_NOT_FOUND", "That user is not your friend.");
    return { changes: [pair.setMine("friends", { friend: { ...friend, remark } })] };
  };

export const relationRows = ({ writer }: Context): Row[] => [
  writeRow(["chat/requestFriend"], ({ userId, text }, caller) => {
    checkBytes("text", text, MAX_NOTE_BYTES);
    return relate(writer, caller, userId, request(text));
  }),
  writeRow(["chat/setRemark"], ({ userId, remark }, caller) => {
    checkBytes("remark", remark, MAX_NOTE_BYTES);
    return relate(writer, caller, userId, setRemark(remark));
  }),
  writeRow(["chat/acceptFriend"], ({ userId }, caller) => relate(writer, caller, userId, accept)),
  writeRow(["chat/declineFriend"], ({ userId }, caller) => relate(writer, caller, userId, decline)),
  writeRow(["chat/removeFriend"], ({ userId }, caller) => relate(writer, caller, userId, unfriend)),
  writeRow(["chat/block"], ({ userId }, caller) => relate(writer, caller, userId, block)),
  writeRow(["chat/unblock"], ({ userId }, caller) => relate(writer, caller, userId, unblock)),
];
