import { qualify } from "../../common/ids.js";
import { tuplesIn } from "../../logic/database/bulk.js";
import { openSqlite } from "../../logic/database/sqlite.js";
import { nextInList } from "../../logic/features/conversations/list-order.js";
import { levelFor } from "../../logic/features/conversations/positions.js";
import { findUnread } from "../../logic/features/conversations/unread-total.js";
import { entriesSince } from "../../logic/features/sync/inbox-changes.js";
import { followsOf, IS_CURRENT, isInConversation } from "../../logic/features/threads/follows.js";
import { describeStandalone } from "../support/index.js";

/** A look-up that used only the conversation's key would read a whole group, or a whole log, to find one row. */
describeStandalone("query plans", {}, (server) => {
  test.each([
    ["members", { conversation: 1, user: "default/bob" }],
    ["events", { conversation: 1, seq: 2 }],
    ["events", { conversation: 1, sender: "bob", client_id: "first" }],
    ["mentions", { conversation: 1, user_id: "bob", seq: 2 }],
    ["thread_runs", { conversation: 1, to_seq: 2 }],
    ["thread_follows", { conversation: 1, root_seq: 2, user: "default/bob" }],
  ] as const)("SQLite finds %s by every column of %j", async (table, key) => {
    const columns = Object.keys(key);
    const query = openSqlite("never opened").reads.selectFrom(table).selectAll();
    const { sql, parameters } = query.where(tuplesIn(columns, [Object.values(key), Object.values(key)])).compile();
    const [step] = await server.sql(`EXPLAIN QUERY PLAN ${sql}`, [...parameters]);
    expect(step!.detail).toContain(`(${columns.map((column) => `${column}=?`).join(" AND ")})`);
  });

  test("SQLite finds what sync sums by key, and sorts nothing", async () => {
    const user = qualify("default", "bob");
    const { sql, parameters } = openSqlite("never opened")
      .reads.selectFrom("members")
      .innerJoin("conversations", "conversations.conversation", "members.conversation")
      .select(levelFor(user).as("level"))
      .where("user", "=", user)
      .compile();
    const steps = (await server.sql(`EXPLAIN QUERY PLAN ${sql}`, [...parameters])).map(({ detail }) => String(detail));
    expect(steps.filter((step) => !/^(SEARCH|CORRELATED)/.test(step))).toEqual([]);
    expect(steps.filter((step) => step.includes("(user=? AND list=? AND id=?)"))).toHaveLength(2);
    expect(steps.find((step) => step.includes("removals"))).toContain("(conversation=? AND seq<?)");
  });

  const db = openSqlite("never opened").reads;
  const inbox = { user: qualify("default", "bob"), generation: 1 };
  const list = { ...inbox, inbox, kind: undefined, unreadOnly: false, includeHidden: true, now: 9, limit: 51 };

  const follows = followsOf(db, inbox.user).select("thread_follows.read_seq").where(IS_CURRENT);

  test.each([
    ["everywhere", follows],
    ["in one conversation", follows.where(isInConversation(1))],
  ])("SQLite reads only one user's rows for the threads that they follow %s", async (_where, query) => {
    const { sql, parameters } = query.compile();
    const [first] = await server.sql(`EXPLAIN QUERY PLAN ${sql}`, [...parameters]);
    expect(first!.detail).toMatch(/^SEARCH thread_follows .*\(user=\?\)$/);
  });

  test.each([
    ["the list", nextInList(db, { ...list, after: undefined }), "user=? AND shelf=? AND pinned=? AND active_at"],
    ["a later page", nextInList(db, { ...list, after: [1, 5, 7] }), "user=? AND shelf=? AND pinned=? AND active_at"],
    ["the unread total", findUnread(db, inbox.user, inbox), "user=? AND shelf=?"],
    ["what has changed", entriesSince(db, inbox, 1), "user=? AND version>?"],
  ])("SQLite reads only ranges of a large account for %s", async (_what, query, range) => {
    const { sql, parameters } = query.compile();
    const steps = (await server.sql(`EXPLAIN QUERY PLAN ${sql}`, [...parameters])).map(({ detail }) => String(detail));
    const reading = (table: string) => steps.filter((step) => step.split(" ")[1] === table);
    expect(reading("inbox_entries")).not.toEqual([]);
    for (const step of reading("inbox_entries")) expect(step).toContain(range);
    for (const step of reading("members"))
      expect(step).toMatch(/user=\? AND indexed_in<\?|conversation=\? AND user=\?/);
    for (const step of reading("conversations")) expect(step).toContain("(conversation=?)");
  });
});
