// All that users write for each other is judged, word lists change at run time, and users can report.
import { renameSync, writeFileSync } from "node:fs";
import type { ServerResponse } from "node:http";
import { type DescMessage, ScalarType } from "@bufbuild/protobuf";
import { descriptors } from "../../../common/codec/descriptors.js";
import { FREQUENT_RETENTION } from "../../support/aging.js";
import {
  at,
  filesUnder,
  linkTo,
  messageAt,
  openStream,
  party,
  placesWith,
  reasonOf,
  upload,
  useAttachmentsFolder,
  writeWordList,
} from "../../support/content.js";
import {
  describeBothModes,
  eventually,
  range,
  refusal,
  type Setup,
  texts,
  TRANSPORTS,
  until,
} from "../../support/index.js";
import { JUDGED, NOT_JUDGED } from "./field-rows.js";
import { allow, HOOK_SECRET, HookServer } from "./hook-server.js";

const [hook, feed] = [new HookServer(), new HookServer()];
const apps: Record<string, object> = {
  masking: { wordFilter: { file: "words.txt" } },
  refusing: { wordFilter: { file: "words.txt", action: "refuse" } },
  changing: { wordFilter: { file: "changing.txt", allowedFile: "allowed.txt" } },
  unfiltered: {},
  forgetful: { retention: { group: { maxEvents: 2 } }, resolvedReportKeepMs: 0, quotas: { openReports: 2 } },
};

beforeAll(async () => {
  const beforeSend = { url: await hook.start(), timeoutMs: 10_000 };
  const questions = new Set(Object.values(JUDGED).flatMap(({ question }) => question ?? []));
  const alsoAbout = [...questions, "hello"].filter((method) => method !== "send" && method !== "edit");
  apps.thorough = { webhookSecret: HOOK_SECRET, beforeSend: { ...beforeSend, alsoAbout } };
  apps.traditional = { webhookSecret: HOOK_SECRET, beforeSend };
  apps.followed = { webhookSecret: HOOK_SECRET, feedWebhookUrl: await feed.start() };
});
afterAll(() => [hook, feed].forEach((each) => each.stop()));

const setup: Setup = {
  nodes: { connect: 1, push: 1 },
  apps,
  env: { ...FREQUENT_RETENTION, TIDINGS_LOG_LEVEL: "info" },
  before(server) {
    // Both modes have the same user ids, and share this receiver.
    feed.questions = [];
    writeWordList(server);
    writeFileSync(server.scratch.file("changing.txt"), "first\n蛋\n");
    writeFileSync(server.scratch.file("allowed.txt"), "蛋糕\n");
    useAttachmentsFolder(server);
  },
};

const textFieldsOf = (message: DescMessage, path: string): string[] =>
  message.fields.flatMap(({ localName, message: nested, scalar }) => {
    if (nested) return textFieldsOf(nested, `${path}.${localName}`);
    return scalar === ScalarType.STRING || scalar === ScalarType.BYTES ? [`${path}.${localName}`] : [];
  });

test("every text field of every Chat request has a row, and every row a field", () => {
  const { methods } = descriptors.getService("tidings.v1.Chat")!;
  const fields = methods.flatMap(({ localName, input }) => textFieldsOf(input, localName));
  const rows = [...Object.keys(JUDGED), ...Object.values(NOT_JUDGED).flat()];
  const covers = (row: string, field: string) => row === field || row === field.slice(field.indexOf(".") + 1);
  expect(fields.filter((field) => !rows.some((row) => covers(row, field)))).toEqual([]);
  expect(rows.filter((row) => !fields.some((field) => covers(row, field)))).toEqual([]);
});

describeBothModes("safety", setup, (server) => {
  beforeEach(() => Object.assign(hook, { questions: [], answer: allow }));

  describe("what users write for each other", () => {
    test.each(Object.entries(JUDGED))("%s", async (_field, { write, filter, question }) => {
      const attempt = async (app: string, text: string) =>
        write(await party(server, app), text).catch((error: unknown) => (error as { reason?: string }).reason ?? error);
      const REFUSED = "CONTENT_REFUSED";
      const outcomes = { masks: ["oh ****", REFUSED], refuses: [REFUSED, REFUSED], ignores: ["oh darn", "oh darn"] };
      expect(await Promise.all([attempt("masking", "oh darn"), attempt("refusing", "oh darn")])).toEqual(
        outcomes[filter],
      );
      if (!question) return expect(await attempt("thorough", "fine")).toBe("FORBIDDEN");

      const number = /555-0100|NTU1LTAxMDA=/;
      hook.answer = (asked, response) =>
        response.end(JSON.stringify({ action: number.test(JSON.stringify(asked)) ? "refuse" : "allow" }));
      expect(await attempt("thorough", "555-0100")).toBe(REFUSED);
      expect(hook.questions.at(-1).method).toBe(question);
      expect(await Promise.all([attempt("thorough", "fine"), attempt("traditional", "fine")])).toEqual([
        "fine",
        "fine",
      ]);
      const unasked = hook.questions.filter(
        ({ app, method }) => app === "traditional" && !/^(send|edit)$/.test(method),
      );
      expect(unasked).toEqual([]);
    });

    test("a platform that does not pass is dropped from presence, and its user signs in", async () => {
      const shown = async (app: string, platform: string) => {
        const [aliceId, bobId] = server.users("alice", "bob");
        await server.connect(aliceId, { app, platform });
        const [{ online, platforms }] = (await server.http(bobId, { app }).call("getPresence", { userIds: [aliceId] }))
          .items;
        expect(online).toBe(true);
        return platforms.join();
      };
      hook.answer = ({ text }, response) =>
        response.end(JSON.stringify({ action: /555/.test(text) ? "refuse" : "allow" }));
      for (const app of ["masking", "refusing"])
        expect([await shown(app, "oh darn"), await shown(app, "ios")]).toEqual(["", "ios"]);
      expect([await shown("thorough", "555-0100"), await shown("thorough", "ios")]).toEqual(["", "ios"]);
      expect(hook.questions.at(-1)).toMatchObject({ method: "hello", text: "ios", byBackend: false });
      expect(await shown("traditional", "555-0100")).toBe("555-0100");
    });

    test("the hook learns of a send's file, and may rewrite a name but not a reaction", async () => {
      const { alice, conversationId } = await party(server, "thorough");
      const file = { name: "cv.pdf", contentType: "application/pdf" };
      const { attachmentId } = await upload(alice, conversationId, "abc", file);
      const send = () => alice.send(conversationId, "", { attachmentId, clientId: "c" });
      const sent = await send();
      expect(hook.questions.at(-1)).toMatchObject({ method: "send", attachment: { ...file, size: 3 } });
      expect(await send()).toEqual(sent);
      hook.answer = (_asked, response) => response.end(JSON.stringify({ action: "rewrite", text: "polite" }));
      expect((await alice.call("updateProfile", { name: "rude" })).name).toBe("polite");
      expect(await reasonOf(alice.call("react", { ...at(sent), emoji: "rude" }))).toBe("CONTENT_REFUSED");
    });

    test("the hook is not asked about the backend, or those who may not write there", async () => {
      const { bob, dave, bobId, conversationId } = await party(server, "thorough");
      const rename = { conversationId, settings: { name: "x" } };
      expect(await reasonOf(bob.call("updateConversation", rename))).toBe("FORBIDDEN");
      expect(await reasonOf(dave.call("react", { conversationId, seq: 1, emoji: "x" }))).toBe("NOT_FOUND");
      await server.admin({ app: "thorough" }).call("updateConversation", rename);
      await server.admin({ app: "thorough" }).call("updateProfile", { userId: bobId, name: "x" });
      expect(hook.questions).toEqual([]);
    });

    test("a connection's calls keep their order, whether or not the hook is asked about them", async () => {
      const { alice, bob, conversationId } = await party(server, "thorough");
      const place = at(await alice.send(conversationId, "hi"));
      const waiting: ServerResponse[] = [];
      hook.answer = (_asked, response) => waiting.push(response);
      const calls = [
        bob.call("react", { ...place, emoji: "a" }),
        bob.call("react", { ...place, emoji: "a", remove: true }),
        bob.send(conversationId, "bye"),
        bob.call("leave", { conversationId }),
      ];
      await until("both questions", () => waiting.length === 2);
      for (const response of waiting.reverse()) await new Promise((resolve) => response.writeHead(204).end(resolve));
      expect((await Promise.all(calls)).map(({ seq }) => seq - place.seq)).toEqual([1, 2, 3, 4]);
    });

    test("reactions obey slow mode, and can always be taken back", async () => {
      const { alice, bob, conversationId } = await party(server);
      await alice.call("updateConversation", { conversationId, settings: { slowModeMs: 60_000 } });
      const place = at(await alice.send(conversationId, "hi"));
      await bob.call("react", { ...place, emoji: "a" });
      const second = await refusal(bob.call("react", { ...place, emoji: "b" }));
      expect(second).toMatchObject({ reason: "SLOW_MODE", retryAfterMs: expect.any(Number) });
      await bob.call("react", { ...place, emoji: "a", remove: true });
      await alice.call("react", { ...place, emoji: "c" });
      expect((await messageAt(bob, place)).reactions).toMatchObject([{ emoji: "c" }]);
    });
  });

  describe("a word list", () => {
    /** What becomes of a text in many chats, and so on every logic node. */
    async function filtered(app: string, text: string): Promise<string[]> {
      const users = server.users(...range(1, 12).map(String)).map((userId) => server.http(userId, { app }));
      const stored = users.map(async (user) => (await messageAt(user, await user.send("peer", text))).text);
      return [...new Set(await Promise.all(stored))];
    }
    const save = (text: string) => {
      writeFileSync(server.scratch.file("draft.txt"), text);
      renameSync(server.scratch.file("draft.txt"), server.scratch.file("changing.txt"));
    };
    const logged = (text: string) =>
      until(text, () => server.tier("logic").every(({ output }) => output.includes(text)));

    test("that is set holds everywhere once it is acknowledged, also in an open stream", async () => {
      const { alice, bob, conversationId } = await party(server, "unfiltered");
      const stream = await openStream(alice, conversationId);
      const list = { words: ["heck", "蛋"], allowed: ["蛋糕"] };
      await server.grpcAdmin({ app: "unfiltered" }).call("setWordFilter", list);
      expect(await filtered("unfiltered", "heck 蛋糕 坏蛋")).toEqual(["**** 蛋糕 坏*"]);
      expect(await filtered("default", "heck")).toEqual(["heck"]);
      await alice.call("appendStream", { ...stream, text: "heck." });
      expect((await messageAt(bob, stream)).text).toBe("****.");
    });

    test.each([{ words: ["a\nb"] }, { words: [" "] }, { allowed: ["a"] }, { words: ["a"], action: "drop" }])(
      "is refused as %j",
      async (list) => expect(await reasonOf(server.admin().call("setWordFilter", list))).toBe("INVALID_FIELD"),
    );

    test("follows its file, outlasts a bad one, and gives way to a list that is set", async () => {
      const TEXT = "first second third 蛋糕";
      const admin = server.admin({ app: "changing" });
      expect(await filtered("changing", TEXT)).toEqual(["***** second third 蛋糕"]);
      save("second\n");
      await Promise.all([logged("loaded the changed word list"), admin.call("setWordFilter", { words: ["third"] })]);
      expect(await filtered("changing", TEXT)).toEqual(["first second ***** 蛋糕"]);
      save("first, third\n");
      await Promise.all([logged("line 1 of"), admin.call("setWordFilter", { words: [] })]);
      expect(await filtered("changing", TEXT)).toEqual(["first ****** third 蛋糕"]);
    });

    test("needs no SIGHUP, and no tier dies of one", async () => {
      for (const node of server.nodes) process.kill(node.pid, "SIGHUP");
      await until("every log", () => server.nodes.every(({ output }) => output.includes("SIGHUP")));
      const { alice, bob, conversationId } = await party(server);
      await bob.waitForEvent(await alice.send(conversationId, "still here"));
    });
  });

  describe("a report", () => {
    const isOnDisk = (id: string) => filesUnder(server.scratch.path).some((path) => path.endsWith(id));
    const reportsAbout = async (userId: string, app?: string, state?: string) =>
      (await server.admin({ app }).call("listReports", { state })).items.filter((each: any) => each.userId === userId);

    async function reportedFile(app: string | undefined, text: string) {
      const people = await party(server, app);
      const { attachmentId } = await upload(people.alice, people.conversationId, "the file");
      const place = at(await people.alice.send(people.conversationId, text, { attachmentId }));
      const { reportId } = await people.bob.call("report", { ...place, reason: `because ${people.bobId}.` });
      return { ...people, attachmentId, place, reportId, admin: server.admin({ app }) };
    }

    /** Returns once the sweep has removed a file that was discarded after all others. */
    async function sweep({ alice, conversationId }: Awaited<ReturnType<typeof party>>): Promise<void> {
      const { attachmentId } = await upload(alice, conversationId, "x");
      await alice.call("recall", at(await alice.send(conversationId, "", { attachmentId })));
      await until("the sweep", () => !isOnDisk(attachmentId));
    }

    test.each(TRANSPORTS)(
      "of a user is made over %s, once while it is open, and reaches the feed",
      async (transport) => {
        const [reporterId, userId] = server.users("reporter", "rude");
        const app = "followed";
        const [reporter, admin] = [await server.enter(transport, reporterId, { app }), server.grpcAdmin({ app })];
        await admin.call("updateProfile", { userId, name: "Support" });
        const report = () => reporter.call("report", { userId, reason: "假的" });
        const [{ reportId }, again] = await Promise.all([report(), report()]);
        expect(again).toEqual({ reportId });
        const expected = { reportId, reporterId, userId, reason: "假的", state: "open", profile: { name: "Support" } };
        const fed = () => feed.questions.flatMap(({ items }) => items).filter((item) => item.report?.userId === userId);
        await eventually(() => expect(fed()).toMatchObject([{ report: expected }]));

        const resolved = await admin.call("resolveReport", { reportId, note: "renamed" });
        expect(await admin.call("resolveReport", { reportId })).toEqual(resolved);
        const next = await report();
        expect(await reportsAbout(userId, app, "resolved")).toMatchObject([{ reportId, note: "renamed" }]);
        expect(await reportsAbout(userId, app, "open")).toMatchObject([next]);
        const first = await admin.call("listReports", { limit: 1 });
        const rest = await admin.call("listReports", { cursor: first.nextCursor });
        expect([...first.items, ...rest.items]).toEqual((await admin.call("listReports")).items);
      },
    );

    test("needs a message that its maker can see, and that is someone else's", async () => {
      const { alice, bob, dave, daveId, conversationId } = await party(server);
      const place = at(await alice.send(conversationId, "before dave"));
      await alice.call("addMembers", { conversationId, userIds: [daveId] });
      expect(await reasonOf(dave.call("report", place))).toBe("MESSAGE_NOT_FOUND");
      expect(await reasonOf(bob.call("report", { conversationId, seq: 1 }))).toBe("MESSAGE_NOT_FOUND");
      for (const request of [place, {}, { ...place, userId: daveId }])
        expect(await reasonOf(alice.call("report", request))).toBe("INVALID_FIELD");
    });

    test("keeps the message and its file through an edit and a recall, until the author is erased", async () => {
      const scene = await reportedFile(undefined, "the evidence");
      const { alice, bob, aliceId, bobId, admin, place, attachmentId } = scene;
      await alice.call("edit", { ...place, text: "harmless" });
      await bob.call("report", place);
      await alice.call("recall", place);
      await sweep(scene);
      expect(texts(await reportsAbout(aliceId))).toEqual(["the evidence", "harmless"]);
      expect(await (await fetch(await linkTo(admin, place))).text()).toBe("the file");
      expect(await reasonOf(linkTo(bob, place))).toBe("MESSAGE_NOT_FOUND");
      const { reports } = await admin.call("exportUser", { userId: bobId });
      expect([reports.length, texts(reports)]).toEqual([2, []]);

      await admin.call("eraseUser", { userId: bobId });
      expect((await reportsAbout(aliceId))[0]).toMatchObject({
        reporterId: "",
        reason: "",
        message: { attachment: { attachmentId } },
      });
      await admin.call("eraseUser", { userId: aliceId });
      expect(await reportsAbout(aliceId)).toEqual([]);
      await until("the file's removal", () => !isOnDisk(attachmentId));
      for (const marker of ["the evidence", `because ${bobId}.`])
        await eventually(async () => expect(await placesWith(server, marker)).toEqual([]));
    });

    test("outlasts retention, counts against a quota, and goes with its file some time after it is resolved", async () => {
      const scene = await reportedFile("forgetful", "old");
      const { alice, bob, aliceId, carolId, daveId, conversationId, admin, place, reportId, attachmentId } = scene;
      for (const text of ["a", "b"]) await alice.send(conversationId, text);
      const upload = () => server.sql("SELECT 1 FROM uploads WHERE id = ? AND state = 'discarded'", [attachmentId]);
      await eventually(async () => expect(await upload()).toHaveLength(1));
      await sweep(scene);
      expect(await (await fetch(await linkTo(admin, place))).text()).toBe("the file");

      await bob.call("report", { userId: carolId });
      const full = await refusal(bob.call("report", { userId: daveId }));
      expect(full).toMatchObject({ reason: "FULL", message: expect.stringContaining("quotas.openReports") });
      await admin.call("resolveReport", { reportId });
      await bob.call("report", { userId: daveId });
      await until("the file's removal", () => !isOnDisk(attachmentId));
      expect(await reportsAbout(aliceId, "forgetful")).toEqual([]);
    });
  });
});
