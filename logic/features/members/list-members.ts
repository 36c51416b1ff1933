import { z } from "zod";
import { qualify, unqualify } from "../../../common/ids.js";
import { fromCursor, nextCursor } from "../../api/cursors.js";
import { pageCost } from "../../api/costs.js";
import { query, type Handler } from "../../api/handler.js";
import { FOREVER } from "../../auth/sanctions.js";
import { checkChoice } from "../../core/model/limits.js";
import { isDeleted, isLobby, requireRank } from "../../core/model/permissions.js";
import { chargeForScan } from "../../core/store/scan-cost.js";
import type { Deps } from "./deps.js";
import { readReasons } from "./sanctions.js";

const STATES = ["member", "invited", "requested", "banned", "silenced"] as const;

export const listMembersHandlers = ({ reader, database, limits }: Deps): Handler[] => [
  query(["chat/listMembers", "admin/listMembers"], pageCost(), async (request, caller) => {
    const wanted = checkChoice("state", request.state || "member", STATES);
    const limit = limits.pageSize(request.limit);
    const after = fromCursor(request.cursor, z.string()) ?? "";
    const [state] = await reader.load(caller.conversationIn(request), caller.userId);
    const isClosed = caller.isSystem && state.meta.closed && !isDeleted(state);
    if (!isClosed) requireRank(state, caller, wanted === "member" && !isLobby(state.ref) ? "member" : "admin");

    const rows = await database.reads
      .selectFrom("members")
      .select(["user", "role", "joined_at", "silenced_until", "banned_until"])
      .where("conversation", "=", state.key)
      .where("user", ">", qualify(caller.app.name, after))
      .where((row) => {
        if (wanted === "silenced") return row("silenced_until", ">", Date.now());
        // The members of a closed conversation are those whose membership its closing ended, or is ending.
        if (isClosed && wanted === "member")
          return row.or([row("to_seq", "=", state.membersSeq), row("state", "=", "member")]);
        return row("state", "=", wanted);
      })
      .orderBy("user")
      .limit(limit + 1)
      .execute();
    // No index has the state, so finding the few who are not members may read the whole group.
    if (wanted !== "member") chargeForScan(caller, state.memberCount);
    const users = wanted === "banned" || wanted === "silenced" ? rows.map(({ user }) => user) : [];
    const reasons = await readReasons(database.reads, state.key, wanted === "banned" ? "ban" : "silence", users);
    const items = rows.slice(0, limit).map((row) => ({
      userId: unqualify(row.user),
      role: row.role,
      joinedAt: row.joined_at,
      silencedUntil: row.silenced_until,
      bannedUntil: wanted === "banned" ? row.banned_until || FOREVER : undefined,
      reason: reasons.get(row.user),
    }));
    return { items, nextCursor: nextCursor(rows, items, (last) => last.userId) };
  }),
];
