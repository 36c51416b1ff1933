// How the backend lets operators in, and how it or an admin sees and ends their sessions.
import { z } from "zod";
import { checkId } from "../../../common/ids.js";
import { OWN_QUERIES, pageCost } from "../../api/costs.js";
import { fromCursor, nextCursor } from "../../api/cursors.js";
import { command, query, type Handler } from "../../api/handler.js";
import { checkChoice } from "../../core/model/limits.js";
import type { Deps } from "./deps.js";
import { OPERATOR_ROLES } from "./roles.js";
import { ALL_APPS, createLink, signOutOperator } from "./sessions.js";

export const operatorHandlers = ({ database, limits, consoleUrl }: Deps): Handler[] => [
  command(["admin/createConsoleLink"], OWN_QUERIES, ({ name, role }, { app }) =>
    createLink(database.writes, consoleUrl, {
      name: checkId("name", name),
      role: checkChoice("role", role, OPERATOR_ROLES),
      app: app.name,
    }),
  ),

  query(["admin/listOperatorSessions"], pageCost(), async (request, { app }) => {
    const limit = limits.pageSize(request.limit);
    const [afterName, afterDigest] = fromCursor(request.cursor, z.tuple([z.string(), z.string()])) ?? ["", ""];
    const rows = await database.reads
      .selectFrom("operator_sessions")
      .selectAll()
      .where("app", "in", [app.name, ALL_APPS])
      .where("ends_at", ">", Date.now())
      .where((row) => row(row.refTuple("name", "digest"), ">", row.tuple(afterName, afterDigest)))
      .orderBy("name")
      .orderBy("digest")
      .limit(limit + 1)
      .execute();
    const shown = rows.slice(0, limit);
    const items = shown.map((row) => ({
      name: row.name,
      role: row.role,
      allApps: row.app === ALL_APPS,
      state: row.state,
      startedAt: row.started_at,
      expiresAt: row.ends_at,
    }));
    return { items, nextCursor: nextCursor(rows, shown, ({ name, digest }) => [name, digest]) };
  }),

  // One app has no say over a role in all apps.
  command(["admin/signOutOperator"], OWN_QUERIES, async ({ name }, { app, allApps }) => ({
    count: await signOutOperator(database.writes, checkId("name", name), allApps ? [app.name, ALL_APPS] : [app.name]),
  })),
];
