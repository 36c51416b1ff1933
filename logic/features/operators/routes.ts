// The admin port's routes that are not methods: the console's files, its session, and the OpenAPI document.
// A session is a token in a header and never a cookie, so a browser adds it to no request that another site makes.
import { readFile } from "node:fs/promises";
import type { FastifyInstance } from "fastify";
import { servePage } from "../../../common/http/page.js";
import { bearerIn } from "../../auth/credentials.js";
import { newEntry, OK, saveEntries } from "./audit-trail.js";
import type { Deps } from "./deps.js";
import { methodsFor } from "./roles.js";
import { ALL_APPS, endSession, redeemLink, requireSession, type Session } from "./sessions.js";

const DIST = new URL("../../../", import.meta.url);

const POLICY = ["img-src 'self'", "connect-src 'self'", "require-trusted-types-for 'script'"];

function addSessionRoutes(port: FastifyInstance, { database, apps, settings }: Deps): void {
  const describe = ({ name, role, app, ends_at }: Session) => ({
    name,
    role,
    allApps: app === ALL_APPS,
    apps: apps.all.map((each) => each.name).filter((each) => app === ALL_APPS || app === each),
    methods: methodsFor(role),
    expiresAt: ends_at,
  });

  port.post("/console/session", async ({ headers }, reply) => {
    const signedIn = await database.writes.transaction().execute(async (db) => {
      const token = await redeemLink(db, bearerIn(headers.authorization), settings.consoleSessionMs);
      const session = await requireSession(db, token);
      const described = describe(session);
      const details: Record<string, string> = described.allApps ? { allApps: "true" } : {};
      const entry = { ...newEntry(session, "signIn", "", { details }), outcome: OK };
      for (const app of described.apps) await saveEntries(db, app, [entry]);
      return { ...described, token };
    });
    return reply.header("cache-control", "no-store").send(signedIn);
  });

  port.get("/console/session", async ({ headers }, reply) => {
    const session = await requireSession(database.reads, bearerIn(headers.authorization));
    return reply.header("cache-control", "no-store").send(describe(session));
  });

  port.delete("/console/session", async ({ headers }) => {
    await endSession(database.writes, bearerIn(headers.authorization));
    return {};
  });
}

export function addConsoleRoutes(port: FastifyInstance, deps: Deps): void {
  servePage(port, "/console/", new URL("web/console/", DIST), POLICY);
  // Relative, so that it also works behind a proxy that adds a prefix.
  port.get("/console", (_request, reply) => reply.redirect("console/"));
  addSessionRoutes(port, deps);
  port.get("/openapi.json", async (_request, reply) =>
    reply.type("application/json").send(await readFile(new URL("../docs/guide/openapi.json", DIST))),
  );
}
