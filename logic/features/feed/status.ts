import { sql } from "kysely";
import { lastCallOf } from "../../../common/dependencies.js";
import { OWN_QUERIES } from "../../api/costs.js";
import { query, type Handler } from "../../api/handler.js";
import type { Deps } from "./deps.js";
import { destinationOf } from "./destination.js";
import { feedDependency } from "./webhook.js";

/** Each row holds one commit's items. */
const MAX_ROWS_COUNTED = 10_000;

export const feedStatusHandler = ({ database, settings, monitor }: Deps): Handler =>
  query(["admin/getFeedStatus"], OWN_QUERIES, async (_request, { app }) => {
    const db = database.reads;
    const oldest = db
      .selectFrom("feed")
      .select(["made_at", "size", "done"])
      .where("app", "=", app.name)
      .orderBy("id")
      .limit(MAX_ROWS_COUNTED);
    const [totals, lease, states] = await Promise.all([
      db
        .selectFrom(oldest.as("oldest"))
        .select([
          sql<number>`count(*)`.as("counted"),
          // MySQL gives a sum as a decimal string.
          sql<number | string | null>`sum(size - done)`.as("items"),
          sql<number | null>`min(case when size > 0 then made_at end)`.as("oldest_at"),
        ])
        .executeTakeFirstOrThrow(),
      db.selectFrom("feed_turns").select("ends_at").where("app", "=", app.name).executeTakeFirst(),
      monitor.dependencies(),
    ]);
    const destination = destinationOf(app, settings) ?? "off";
    return {
      destination: typeof destination === "string" ? destination : "webhook",
      hasReader: (lease?.ends_at ?? 0) > Date.now(),
      backlog: Number(totals.items),
      backlogCapped: totals.counted === MAX_ROWS_COUNTED,
      oldestAt: totals.oldest_at ?? 0,
      failure: lastCallOf(states.filter(({ name }) => name === feedDependency(app)))?.cause ?? "",
    };
  });
