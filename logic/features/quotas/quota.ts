import { sql, type SelectQueryBuilder } from "kysely";
import { chunks } from "../../../common/collections.js";
import { Refusal } from "../../../common/errors.js";
import type { Qualified } from "../../../common/ids.js";
import type { App } from "../../auth/apps.js";
import { batchedQuery } from "../../database/bulk.js";
import type { Db } from "../../database/database.js";
import type { Tables } from "../../database/tables.js";

const USERS_PER_QUERY = 100;

export interface Quota {
  name: keyof App["quotas"];
  /** What it counts, as in "at most 100 open streams". */
  unit: string;
  /** Who has it, if that is not one user. */
  holder?: string;
  /** How much a user has. It may stop counting at `limit`. Calls that come together share a query. */
  count(db: Db, of: { user: Qualified; limit: number }): Promise<number>;
}

export function quotaFull(app: App, { name, unit, holder }: Omit<Quota, "count">, who = "You"): Refusal {
  return new Refusal("FULL", `${holder ?? who} may have at most ${app.quotas[name]} ${unit} (quotas.${name}).`);
}

type Rows = Pick<SelectQueryBuilder<Tables, never, unknown>, "toOperationNode">;

/** Counts rows that the backend can add without limit, so `rowsOf` must stop at the quota. */
export const cappedCount = (rowsOf: (db: Db, user: Qualified, limit: number) => Rows): Quota["count"] =>
  batchedQuery(async (db, wanted: { user: Qualified; limit: number }[]) => {
    const counts = new Map<Qualified, number>();
    const limits = new Map(wanted.map(({ user, limit }) => [user, limit]));
    for (const some of chunks([...limits], USERS_PER_QUERY)) {
      const columns = some.map(
        ([user, limit], i) => sql`(select count(*) from ${rowsOf(db, user, limit)} as capped) as ${sql.id(`n${i}`)}`,
      );
      const { rows } = await sql<Record<string, number>>`select ${sql.join(columns)}`.execute(db);
      some.forEach(([user], i) => counts.set(user, Number(rows[0]![`n${i}`])));
    }
    return wanted.map(({ user }) => counts.get(user)!);
  });
