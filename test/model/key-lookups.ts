import { tuplesIn } from "../../logic/database/bulk.js";
import { openSqlite } from "../../logic/database/sqlite.js";
import type { TestServer } from "../support/index.js";

/** A look-up that used only the conversation's key would read a whole group, or a whole log, to find one row. */
export function keyLookups(server: TestServer): void {
  test.each([
    ["members", { conversation: 1, user: "default/bob" }],
    ["events", { conversation: 1, seq: 2 }],
    ["events", { conversation: 1, sender: "bob", client_id: "first" }],
    ["mentions", { conversation: 1, user_id: "bob", seq: 2 }],
  ] as const)("SQLite finds %s by every column of %j", async (table, key) => {
    const columns = Object.keys(key);
    const query = openSqlite("never opened").reads.selectFrom(table).selectAll();
    const { sql, parameters } = query.where(tuplesIn(columns, [Object.values(key), Object.values(key)])).compile();
    const [step] = await server.sql(`EXPLAIN QUERY PLAN ${sql}`, [...parameters]);
    expect(step!.detail).toContain(`(${columns.map((column) => `${column}=?`).join(" AND ")})`);
  });
}
