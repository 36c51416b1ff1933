// A user's standing in the whole app: setting, reading and listing bans and silences.
import type { Selectable } from "kysely";
import { z } from "zod";
import { qualify, unqualify, type Qualified } from "../../../common/ids.js";
import type { Standing } from "../../../proto/gen/tidings/v1/people.js";
import type { BanUserRequest } from "../../../proto/gen/tidings/v1/presence.js";
import { OWN_QUERIES, pageCost } from "../../api/costs.js";
import { fromCursor, nextCursor } from "../../api/cursors.js";
import { command, query, type Handler } from "../../api/handler.js";
import { endOf, MAX_REASON_LENGTH } from "../../auth/sanctions.js";
import { checkChoice, checkLength } from "../../core/model/limits.js";
import type { Db } from "../../database/database.js";
import type { Tables } from "../../database/tables.js";
import { endOfApp } from "../users/id-range.js";
import { readProfiles } from "../users/profile-rows.js";
import type { Deps } from "./deps.js";
import { revoke, silence } from "./sign-out.js";

const END_COLUMNS = { banned: "banned_until", silenced: "silenced_until" } as const;

const rowsOfUsers = (db: Db) => db.selectFrom("revocations").selectAll().where("device_id", "=", "");

/** What has ended shows as if it had never been. */
function standingOf(user: Qualified, row: Selectable<Tables["revocations"]> | undefined): Standing {
  const now = Date.now();
  const banned = row && row.banned_until > now ? row : undefined;
  const silenced = row && row.silenced_until > now ? row : undefined;
  return {
    userId: unqualify(user),
    bannedUntil: banned?.banned_until ?? 0,
    banReason: banned?.ban_reason ?? "",
    silencedUntil: silenced?.silenced_until ?? 0,
    silenceReason: silenced?.silence_reason ?? "",
    profile: undefined,
  };
}

export async function readStanding(db: Db, user: Qualified): Promise<Standing> {
  return standingOf(user, await rowsOfUsers(db).where("user", "=", user).executeTakeFirst());
}

/** The ends stay, so that being erased is no way out of a ban or a silence. */
export const eraseReasons = (db: Db, user: Qualified) =>
  db.updateTable("revocations").set({ ban_reason: "", silence_reason: "" }).where("user", "=", user).execute();

function termsOf({ durationMs, reason, remove }: Omit<BanUserRequest, "userId">) {
  checkLength("reason", reason, MAX_REASON_LENGTH);
  return remove ? { until: 0, reason: "" } : { until: endOf(Date.now(), durationMs), reason };
}

export function standingHandlers(deps: Deps): Handler[] {
  const { database, limits } = deps;
  return [
    command(["admin/banUser"], OWN_QUERIES, async (request, caller) => {
      const user = caller.userNamed("userId", request.userId);
      const { until, reason } = termsOf(request);
      await revoke(deps, user, "", () => ({ banned_until: until, ban_reason: reason }));
      return {};
    }),

    command(["admin/silenceUser"], OWN_QUERIES, async (request, caller) => {
      const user = caller.userNamed("userId", request.userId);
      const { until, reason } = termsOf(request);
      await silence(deps, user, { silenced_until: until, silence_reason: reason });
      return {};
    }),

    query(["admin/getUser"], OWN_QUERIES, async ({ userId }, caller) => {
      const user = caller.userNamed("userId", userId);
      const [standing, [profile]] = await Promise.all([
        readStanding(database.reads, user),
        readProfiles(database.reads, [user]),
      ]);
      return { ...standing, profile };
    }),

    query(["admin/listSanctioned"], pageCost(), async (request, { app }) => {
      const state = checkChoice("state", request.state, ["banned", "silenced"]);
      const limit = limits.pageSize(request.limit);
      const rows = await rowsOfUsers(database.reads)
        .where("user", ">", qualify(app.name, fromCursor(request.cursor, z.string()) ?? ""))
        .where("user", "<", endOfApp(app.name))
        .where(END_COLUMNS[state], ">", Date.now())
        .orderBy("user")
        .limit(limit + 1)
        .execute();
      const items = rows.slice(0, limit).map((row) => standingOf(row.user, row));
      return { items, nextCursor: nextCursor(rows, items, (last) => last.userId) };
    }),
  ];
}
