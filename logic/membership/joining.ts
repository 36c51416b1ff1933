// How users come and go by themselves.
import { Refusal } from "../../common/errors.js";
import { qualify, unqualify, type Address } from "../../common/ids.js";
import type { Changed } from "../../proto/gen/tidings/v1/basics.js";
import type { JoinResponse } from "../../proto/gen/tidings/v1/groups.js";
import type { Caller } from "../calls/caller.js";
import { writeRow, type Row } from "../calls/rows.js";
import type { Context } from "../context.js";
import type { Db } from "../database/database.js";
import { enterLobby, exitLobby } from "../lobbies/entering.js";
import type { Change } from "../log/change.js";
import { POLICIES } from "../log/kinds.js";
import type { ConversationState } from "../log/state.js";
import { closing } from "./closing.js";
import { admit, decided, expel, stateEvents } from "./moves.js";
import { isLive, requireMember, requireRank, requireUnmanaged } from "./standing.js";

const isLobby = ({ kind }: Address) => POLICIES[kind].audience === "topic";

function join({ writer, settings }: Context, address: Address, caller: Caller): Promise<JoinResponse> {
  return writer.submit(address, {
    caller,
    decide({ state }) {
      if (POLICIES[address.kind].audience === "users") requireRank(state, caller, "member");
      const standing = state.member(caller.userId).state;
      const { joinPolicy } = state.settings;
      if (!isLive(state) || (joinPolicy === "invite" && standing !== "invited")) requireMember(state, caller);
      if (standing === "banned") throw new Refusal("BANNED");
      if (joinPolicy === "approval" && (standing === "none" || standing === "requested")) {
        return {
          events: stateEvents(standing === "none" ? [caller.userId] : [], "requested"),
          result: { state: "requested", items: [], maxSeq: 0 },
        };
      }
      const { events, writes, result } = decided(state, admit(state, [caller.userId], settings));
      return { events, writes, result: { state: "member", items: [], maxSeq: result.seq || state.head } };
    },
  });
}

/** The admin who has been a member longest, or else the member. `admin` sorts before `member`. */
async function findSuccessor(db: Db, { key, address, details }: ConversationState): Promise<string | undefined> {
  const row = await db
    .selectFrom("members")
    .select("user")
    .where("conversation", "=", key)
    .where("state", "=", "member")
    .where("user", "!=", qualify(address.app, details.ownerId))
    .orderBy("role")
    .orderBy("joined_seq")
    .orderBy("user")
    .limit(1)
    .executeTakeFirst();
  return row && unqualify(row.user);
}

/** Takes a user out. Their place as owner passes on, and a group that is left with nobody closes. */
export function departure(caller: Caller, userId: string, check: (state: ConversationState) => void): Change<Changed> {
  let successor: string | undefined;
  return {
    caller,
    userIds: [userId],
    async load(db, state) {
      successor = state.details.ownerId === userId ? await findSuccessor(db, state) : undefined;
      return successor ? [successor] : [];
    },
    decide({ state }) {
      check(state);
      const transfer = successor ? { events: [{ memberChanged: { userId: successor, role: "owner" } }] } : {};
      const leaving = expel(state, [userId], false);
      const isAbandoned =
        state.details.ownerId === userId && !successor && POLICIES[state.address.kind].isListed && isLive(state);
      return decided(state, transfer, leaving, isAbandoned ? closing(state, leaving.events.length) : {});
    },
  };
}

export const joiningRows = (context: Context): Row[] => [
  writeRow(["chat/join"], (request, caller) => {
    const address = caller.addressIn(request);
    return (isLobby(address) ? enterLobby : join)(context, address, caller);
  }),

  writeRow(["chat/leave"], (request, caller) => {
    const address = caller.addressIn(request);
    if (isLobby(address)) return exitLobby(address, caller);
    return context.writer.submit(
      address,
      departure(caller, caller.userId, (state) => {
        if (POLICIES[address.kind].audience === "users") requireRank(state, caller, "member");
        const member = state.member(caller.userId);
        // Leaving twice is no error, so that a retry is safe.
        if (member.from_seq <= state.floorSeq && member.state !== "invited" && member.state !== "requested")
          throw new Refusal("NOT_FOUND");
        if (member.state === "member") requireUnmanaged(state, caller);
      }),
    );
  }),
];
