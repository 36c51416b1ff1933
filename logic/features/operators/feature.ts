// Operators: the people who use the console, with their sessions, their roles and the audit trail.
import type { Feature } from "../../api/feature.js";
import { eraseReasons, listAuditHandler, pruneTrail } from "./audit-trail.js";
import type { Deps } from "./deps.js";
import { operatorHandlers } from "./handlers.js";
import { addConsoleRoutes } from "./routes.js";
import { deleteEndedSessions } from "./sessions.js";
import { operatorAppSettings, operatorSettings } from "./settings.js";
import { AUDIT_KINDS } from "./tables.js";

async function prune(deps: Deps): Promise<void> {
  if (!deps.owns("operators")) return;
  await deleteEndedSessions(deps.database.writes, deps.clock.now());
  for (const app of deps.apps.all) for (const kind of AUDIT_KINDS) await pruneTrail(deps, app, kind);
}

export const operatorsFeature = {
  settings: operatorSettings,
  appSettings: operatorAppSettings,
  create: (deps: Deps) => ({
    handlers: [...operatorHandlers(deps), listAuditHandler(deps)],
    addAdminRoutes: (port) => addConsoleRoutes(port, deps),
    jobs: [{ name: "prune the audit trail", pauseMs: deps.settings.retentionPauseMs, run: () => prune(deps) }],
    eraseUser: (user) => eraseReasons(deps.database.writes, user),
  }),
} satisfies Feature;
