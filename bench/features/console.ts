// How long each screen of the console takes to open in a browser, with 100,000 users and 5,000,000 messages.
import assert from "node:assert/strict";
import { chromium, type Page } from "playwright-core";
import { encode } from "../../common/codec/protobuf.js";
import { privateId, qualify } from "../../common/ids.js";
import { newEntryId } from "../../logic/features/operators/audit-entries.js";
import { Report } from "../../proto/gen/tidings/v1/moderation.js";
import { AuditEntry, type ConsoleLink } from "../../proto/gen/tidings/v1/operators.js";
import { Profile } from "../../proto/gen/tidings/v1/people.js";
import { locate } from "../../stack/programs.js";
import { type Installation, show, withInstallation } from "./support/installation.js";
import { insert, planFor, seed, SEEDED_TEXT, type Seeded } from "./support/seed.js";

const TARGET_MS = 1000;
const TIMEOUT_MS = 20_000;
const REPEATS = 3;
const app = "default";

const userIdOf = (n: number) => `user-${String(n).padStart(6, "0")}`;
const times = <T>(count: number, make: (i: number) => T) => Array.from({ length: count }, (_, i) => make(i));

/** One conversation for every two users, of which every fifth is a group. */
const planPairs = (users: number, head: number): Seeded[] =>
  planFor("pair", users / 2, head, head).map((each, i) => {
    const [userId, peerId] = [userIdOf(2 * i), userIdOf(2 * i + 1)];
    const conversationId = i % 5 === 0 ? each.conversationId : privateId(userId, peerId);
    return { ...each, userId, peerId, conversationId, unread: 0 };
  });

function reportOf({ conversationId, peerId, userId }: Seeded, i: number) {
  const evidence = { userId: peerId, conversationId, seq: 10, reportedAt: Date.now(), message: { text: SEEDED_TEXT } };
  return {
    ...{ id: String(i).padStart(32, "0"), app, state: "open", seq: 10, resolved_at: 0 },
    ...{ reporter: qualify(app, userId), user: qualify(app, peerId) },
    payload: encode(Report, Report.create(evidence)),
  };
}

function auditEntryOf({ conversationId }: Seeded, i: number) {
  const at = Date.now() - i * 1000;
  const read = { entryId: newEntryId(at), at, operator: "seeded", role: "moderator", kind: "read", method: "pull" };
  const payload = encode(AuditEntry, AuditEntry.create({ ...read, conversationId, outcome: "OK" }));
  return {
    app,
    id: read.entryId,
    kind: "read",
    operator: read.operator,
    address: qualify(app, conversationId),
    payload,
  };
}

/** Returns the conversations of the user `busy`. The first is the longest, and has every user as a member. */
async function seedAll(tidings: Installation, small: boolean): Promise<Seeded[]> {
  const users = small ? 200 : 100_000;
  const pairs = planPairs(users, small ? 20 : 97);
  const ofBusy = small ? planFor("busy", 20, 20, 200) : planFor("busy", 1000, 100, 100_000);
  const largest = ofBusy[0]!;
  await seed(tidings, [...pairs, ...ofBusy]);
  const profiles = times(users, (n) => Profile.create({ userId: userIdOf(n), name: `Name ${n} Surname` }));
  const member = { conversation: largest.key, state: "member", from_seq: 1, joined_seq: 1, changed_seq: 1 };
  const rows = {
    users: profiles.map((profile) => ({ user: qualify(app, profile.userId), profile: encode(Profile, profile) })),
    members: profiles.map(({ userId }) => ({ ...member, user: qualify(app, userId) })),
    reports: pairs.slice(0, users / 10).map(reportOf),
    audit: [...pairs, ...pairs].map(auditEntryOf),
  };
  await Promise.all(Object.entries(rows).map(([table, each]) => insert(tidings, table, each)));
  await tidings.sql("UPDATE conversations SET member_count = ? WHERE conversation = ?", [users + 2, largest.key]);
  await tidings.sql("ANALYZE TABLE users, members, reports, audit");
  await tidings.admin("setWordFilter", { words: times(users / 10, (n) => `word${n}`) });
  const messages = [...pairs, ...ofBusy].reduce((sum, { head }) => sum + head, 0);
  console.log(`${users} users with profiles, and ${messages} messages. The slowest of ${REPEATS} loads of the page:`);
  return ofBusy;
}

/** From an empty tab until `text` is shown and nothing is loading. */
async function timeLoad(page: Page, url: string, text: string): Promise<number> {
  await page.goto("about:blank");
  const startedAt = performance.now();
  await page.goto(url, { waitUntil: "commit" });
  // Playwright's own waits back off to half a second, and this one looks at every frame.
  await page.evaluate(`new Promise(function look(resolve, reject) {
    const main = document.querySelector("main")?.textContent ?? "";
    if (main.includes(${JSON.stringify(text)}) && !document.querySelector(".loading")) resolve();
    else if (performance.now() > ${TIMEOUT_MS}) reject(new Error(main));
    else requestAnimationFrame(() => look(resolve, reject));
  })`);
  const ms = performance.now() - startedAt;
  assert.deepEqual(await page.locator(".failed").allTextContents(), []);
  return ms;
}

export async function run({ small }: { small: boolean }): Promise<void> {
  await withInstallation(small, async (tidings) => {
    const { conversationId: id, head } = (await seedAll(tidings, small))[0]!;
    const lastUser = small ? 199 : 99_999;
    const screens: [title: string, screen: string, params: Record<string, string>, text: string][] = [
      ["Overview", "overview", {}, "Nodes"],
      ["Users", "users", {}, "busy"],
      ["Users, by the last one's name", "users", { q: `name ${lastUser} s` }, userIdOf(lastUser)],
      ["The user with the most conversations", "users", { user: "busy" }, "A group"],
      ["Conversations", "conversations", {}, id],
      ["Conversations, by a name that none has", "conversations", { q: "nothing" }, "No group matches"],
      ["The largest group", "conversations", { id }, `#${head}`],
      ["Its middle", "conversations", { id, seq: String(head / 2) }, `#${head / 2}`],
      ["Reports", "reports", {}, "Around it"],
      ["Word list", "words", {}, "in force"],
      ["Deliveries, with an explanation", "deliveries", { user: "busy", message: `${id} #${head}` }, "May see it"],
      ["Audit", "audit", {}, "Read messages"],
      ["Audit, of one conversation", "audit", { conversation: id }, "Read messages"],
    ];

    const browser = await chromium.launch({ executablePath: locate("chromium") });
    try {
      const page = await browser.newPage();
      const link = await tidings.admin<ConsoleLink>("createConsoleLink", { name: "bench", role: "admin" });
      show("Signing in, in a new browser", await timeLoad(page, link.url, "Nodes"), "ms");
      for (const [title, screen, params, text] of screens) {
        const url = new URL(`#${screen}?${new URLSearchParams(params).toString()}`, link.url).href;
        const loads = [];
        for (let repeat = 0; repeat < REPEATS; repeat++) loads.push(await timeLoad(page, url, text));
        show(title, Math.max(...loads), "ms", TARGET_MS);
      }
    } finally {
      await browser.close();
    }
  });
}
