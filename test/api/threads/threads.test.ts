import { AGING, expire, FREQUENT_RETENTION } from "../../support/aging.js";
import { at, endOf, openStream, placesWith, reasonOf } from "../../support/content.js";
import { type Caller, describeBothModes, eventually, range, seqs, texts, TRANSPORTS } from "../../support/index.js";
import { itemsOf } from "../../support/users.js";
import { newThread, readPart } from "./scene.js";

const setup = {
  apps: { aging: AGING, tight: { quotas: { followedThreads: 2 } } },
  env: { ...FREQUENT_RETENTION, TIDINGS_MAX_PAGE_BYTES: 100_000 },
};

describeBothModes("threads", setup, (server) => {
  const rowsOf = async (table: string, app: string, conversationId: string) =>
    server.sql(`SELECT * FROM ${table} WHERE conversation = (SELECT conversation FROM conversations WHERE id = ?)`, [
      `${app}/${conversationId}`,
    ]);

  describe("replies", () => {
    test.each(TRANSPORTS)("are sent, paged, followed and read over %s", async (transport) => {
      const { bob, conversationId, threadSeq, ask, reply, summaryFor, unreadOf, carol } = await newThread(server);
      const caller = await server.enter(transport, carol.id);
      await ask(caller, "followThread", { threadSeq });
      const first = await reply(bob, "one");
      const last = await reply(caller, "two", { alsoToTimeline: true });
      expect((await bob.waitForEvent(last)).message).toMatchObject({ threadSeq, alsoToTimeline: true });
      expect(await summaryFor(caller)).toEqual({
        ...{ replyCount: 2, lastReplySeq: last.seq, lastReplyAt: last.sentAt },
        ...{ participantIds: [carol.id, bob.id], changedSeq: last.seq },
      });
      expect(texts((await ask(caller, "pull", { threadSeq })).items)).toEqual(["one", "two"]);
      expect(texts((await ask(caller, "pull", { timelineOnly: true })).items)).toEqual(["root", "two"]);
      expect(texts(await caller.history(conversationId))).toEqual(["root", "one", "two"]);
      expect((await caller.call("listThreads")).items).toMatchObject([
        { conversationId, threadSeq, unread: 1, root: { message: { text: "root" } }, lastReply: { seq: last.seq } },
      ]);
      await ask(caller, "markRead", { threadSeq, seq: first.seq });
      expect(await unreadOf(caller)).toBe(0);
    });

    test("are read by those whose mark in the thread has reached them, and not by the timeline's", async () => {
      const { alice, bob, carol, threadSeq, ask, reply } = await newThread(server);
      const { seq } = await reply(bob, "quiet");
      for (const reader of [alice, carol]) await ask(reader, "markRead", { seq });
      expect(await ask(bob, "readBy", { seq })).toMatchObject({ count: 0, items: [] });
      await ask(alice, "markRead", { threadSeq, seq });
      expect(await ask(bob, "readBy", { seq })).toMatchObject({ count: 1, items: [{ userId: alice.id, readAt: 0 }] });
    });

    test("leave the preview, the order, the unread count and a hidden chat alone, unless sent there too", async () => {
      const { alice, bob, carol, conversationId, ask, reply } = await newThread(server);
      await ask(carol, "setPreferences", { hidden: true });
      const before = await ask(carol, "getConversation");
      const quiet = await reply(bob, "quiet", { mentions: [carol.id] });
      expect(await ask(carol, "getConversation")).toMatchObject({
        ...{ unread: 1, mentioned: false, hidden: true, activeAt: before.activeAt, lastReplyAt: quiet.sentAt },
        lastMessage: { message: { text: "root", thread: { replyCount: 1 } } },
      });
      await alice.send(conversationId, "plain");
      expect(await ask(carol, "getConversation")).toMatchObject({ unread: 2, mentioned: false });
      await reply(bob, "loud", { alsoToTimeline: true, mentions: [carol.id] });
      const after = await ask(carol, "getConversation");
      expect(after).toMatchObject({ unread: 3, mentioned: true, lastMessage: { message: { text: "loud" } } });
      expect(await carol.call("getUnreadTotal")).toEqual({ unread: 3 });
    });

    test("a retry counts once, and a reply that has no proper root is refused", async () => {
      const { alice, bob, dave, threadSeq, ask, reply, summaryFor } = await newThread(server);
      const sent = await reply(bob, "once", { clientId: "same" });
      expect(await reply(bob, "once", { clientId: "same" })).toEqual(sent);
      const refused = [
        [reply(bob, "x", { threadSeq: 99 }), "MESSAGE_NOT_FOUND"],
        [reply(bob, "x", { threadSeq: 1 }), "MESSAGE_NOT_FOUND"],
        [reply(bob, "x", { threadSeq: sent.seq }), "INVALID_FIELD"],
        [reply(bob, "x", { threadSeq: 0, alsoToTimeline: true }), "INVALID_FIELD"],
        [reply(dave, "x"), "NOT_FOUND"],
        [alice.send("lobby:main", "x", { threadSeq: 1 }), "WRONG_KIND"],
        [ask(bob, "pull", { threadSeq, timelineOnly: true }), "INVALID_FIELD"],
        [ask(bob, "pull", { threadSeq: sent.seq }), "INVALID_FIELD"],
        [ask(bob, "pull", { threadSeq: 99 }), "MESSAGE_NOT_FOUND"],
        [ask(dave, "pull", { threadSeq }), "NOT_FOUND"],
        [ask(bob, "followThread"), "INVALID_FIELD"],
        [ask(bob, "markRead", { threadSeq: 99, seq: 1 }), "MESSAGE_NOT_FOUND"],
        [bob.call("listThreads", { threadSeq }), "INVALID_FIELD"],
      ] as const;
      expect(await Promise.all(refused.map(([call]) => reasonOf(call)))).toEqual(refused.map(([, reason]) => reason));
      expect(await summaryFor(alice)).toMatchObject({ replyCount: 1 });
    });

    test("edits, reactions, streams and recalls stay in the thread, which outlives its root's recall", async () => {
      const { alice, bob, conversationId, threadSeq, ask, reply, summaryFor, unreadOf } = await newThread(server);
      const secret = await reply(bob, "thread-marker");
      const place = await openStream(bob, conversationId, "str", { threadSeq });
      await bob.call("appendStream", { ...place, text: "eam" });
      await bob.call("finishStream", place);
      await endOf(alice, place);
      await alice.call("react", { ...place, emoji: "👍" });
      await bob.call("edit", { ...at(secret), text: "thread-marker, edited" });
      expect(await unreadOf(alice)).toBe(2);
      const recall = await bob.call("recall", at(secret));
      expect((await alice.waitForEvent({ conversationId, ...recall })).recalled).toEqual({
        seq: secret.seq,
        threadSeq,
      });
      expect(await unreadOf(alice)).toBe(1);
      const rootRecall = await ask(alice, "recall", { seq: threadSeq });
      const last = await reply(bob, "still here");

      expect(await summaryFor(alice)).toMatchObject({ replyCount: 2 });
      expect(seqs((await ask(alice, "pull", { timelineOnly: true })).items)).toEqual([1, threadSeq, rootRecall.seq]);
      const { items } = await ask(alice, "pull", { threadSeq });
      expect(texts(items)).toEqual(["", "stream", "still here"]);
      expect(seqs(items)).toEqual([...range(threadSeq + 1, recall.seq), last.seq]);
      await eventually(async () => expect(await placesWith(server, "thread-marker")).toEqual([]));
    });

    test("every page of a long, mixed log equals the whole log filtered, and so does the unread count", async () => {
      const { alice, bob, carol, dave, conversationId, threadSeq, ask } = await newThread(server);
      await ask(alice, "addMembers", { userIds: [dave.id] });
      const lateSeq = (await alice.send(conversationId, "late root")).seq;
      // Runs of many lengths, more of them than one query reads, and some large enough to fill a page.
      const messages = range(1, 140).flatMap((n) => [
        { text: n % 20 ? "plain" : "x".repeat(30_000) },
        ...range(1, n % 35 ? n % 3 : 60).map((i) => ({ text: "reply", threadSeq: (n + i) % 7 ? lateSeq : threadSeq })),
      ]);
      await server.admin().call("sendBatch", {
        messages: messages.map((each, i) => ({
          senderId: bob.id,
          message: { conversationId, clientId: `${i}`, ...each },
        })),
      });

      const expectPart = async (reader: Caller, part: object, isIn: (threadSeq?: number) => boolean) => {
        const expected = (await reader.history(conversationId)).filter(({ message }) => isIn(message?.threadSeq));
        for (const from of ["start", "end"] as const)
          for (const limit of [17, 1000])
            expect(await readPart(reader, { conversationId, ...part }, from, limit)).toEqual(expected);
      };
      await expectPart(carol, { timelineOnly: true }, (root) => !root);
      await expectPart(dave, { timelineOnly: true }, (root) => root !== lateSeq);
      await expectPart(carol, { threadSeq }, (root) => root === threadSeq);
      await expectPart(dave, { threadSeq: lateSeq }, (root) => root === lateSeq);
      const log = await carol.history(conversationId);
      for (const seq of [1, 30, 130, 300]) {
        await ask(carol, "markRead", { seq });
        const unread = log.filter((event) => event.seq > seq && event.message && !event.message.threadSeq).length;
        expect(await ask(carol, "getConversation")).toMatchObject({ unread });
      }
    });
  });

  describe("who sees what", () => {
    test("a former member keeps the summary and the replies as they were when they left", async () => {
      const { alice, bob, carol, conversationId, threadSeq, ask, reply, summaryFor } = await newThread(server);
      const unanswered = await alice.send(conversationId, "unanswered");
      const seen = await reply(carol, "seen");
      const before = await summaryFor(carol);
      await ask(carol, "leave");
      await reply(bob, "unseen");
      await reply(bob, "unseen too", { threadSeq: unanswered.seq });
      await alice.call("recall", at(seen));
      expect(await summaryFor(carol)).toEqual(before);
      const { items } = await ask(carol, "getMessages", { seqs: [threadSeq, unanswered.seq] });
      expect(items.map(({ message }: any) => message.thread)).toEqual([before, undefined]);
      expect(texts((await ask(carol, "pull", { threadSeq })).items)).toEqual([""]);
      expect((await carol.call("listThreads")).items).toEqual([]);
    });

    test.each(["joined later", "cleared it"])("one who %s gets replies in the timeline, and no thread", async (how) => {
      const { alice, bob, carol, dave, threadSeq, ask, reply } = await newThread(server);
      await reply(carol, "early");
      const reader = how === "joined later" ? dave : carol;
      if (reader === dave) await ask(alice, "addMembers", { userIds: [dave.id] });
      else await ask(carol, "setPreferences", { clear: true });
      await reply(bob, "late", { mentions: [reader.id] });
      expect(texts((await ask(reader, "pull", { timelineOnly: true })).items)).toEqual(["late"]);
      expect((await reader.call("listThreads")).items).toEqual([]);
      const calls = [
        ask(reader, "pull", { threadSeq }),
        ask(reader, "followThread", { threadSeq }),
        reply(reader, "x"),
      ];
      expect(await Promise.all(calls.map(reasonOf))).toEqual(calls.map(() => "MESSAGE_NOT_FOUND"));
    });
  });

  describe("followers", () => {
    test("writers and the mentioned follow, each with a mark of their own, until they stop", async () => {
      const { alice, bob, carol, dave, conversationId, threadSeq, ask, reply, unreadOf } = await newThread(server);
      const unread = () => Promise.all([alice, bob, carol].map(unreadOf));
      expect(await unread()).toEqual([undefined, undefined, undefined]);
      await reply(bob, "one");
      expect(await unread()).toEqual([1, 0, undefined]);
      const mention = await reply(alice, "two", { mentions: [carol.id, dave.id] });
      expect(await unread()).toEqual([1, 1, 1]);
      expect(await carol.waitFor("threadFollow")).toEqual({
        ...{ conversationId, threadSeq, following: true, readSeq: mention.seq - 1 },
      });
      expect((await dave.call("listThreads")).items).toEqual([]);

      await ask(alice, "markRead", { seq: 99 });
      await ask(bob, "markRead", { threadSeq, seq: 99 });
      await ask(bob, "markRead", { threadSeq, seq: 1 });
      await ask(carol, "followThread", { threadSeq, remove: true });
      await carol.waitFor("threadFollow", ({ following }) => !following);
      expect(await ask(bob, "getConversation")).toMatchObject({ unread: 1 });
      const last = await reply(alice, "three");
      expect(await unread()).toEqual([1, 1, undefined]);
      await alice.call("edit", { ...at(last), text: "three", mentions: [carol.id] });
      expect(await unreadOf(carol)).toBe(1);
    });

    test("a root's mentions follow from the first reply, but not across a block, nor after a rejoin", async () => {
      const { alice, bob, carol, conversationId, ask, reply } = await newThread(server, "default", {
        openHistory: true,
      });
      await carol.call("block", { userId: alice.id });
      const { seq: threadSeq } = await alice.send(conversationId, "look", { mentions: [bob.id, carol.id] });
      await reply(alice, "anyone?", { threadSeq, mentions: [carol.id] });
      expect((await bob.call("listThreads")).items).toMatchObject([{ threadSeq, unread: 1 }]);
      expect((await carol.call("listThreads")).items).toEqual([]);
      await ask(alice, "removeMembers", { userIds: [bob.id] });
      await ask(alice, "addMembers", { userIds: [bob.id] });
      expect((await bob.call("listThreads")).items).toEqual([]);
    });

    test("the list has the newest reply first, pages, and can keep to the unread or to one conversation", async () => {
      const { alice, bob, conversationId, reply } = await newThread(server);
      const roots = [];
      for (const n of range(0, 4)) roots.push(await alice.send(n % 2 ? bob.id : conversationId, `${n}`));
      let lastAt = 0;
      for (const n of [3, 0, 4, 1, 2]) {
        await eventually(() => expect(Date.now()).toBeGreaterThan(lastAt));
        const { seq: threadSeq, conversationId } = roots[n];
        lastAt = (await reply(bob, "x".repeat(30_000), { conversationId, threadSeq })).sentAt;
      }
      await alice.call("markRead", { conversationId, threadSeq: roots[4].seq, seq: 99 });
      const listed = async (params: object) =>
        texts((await itemsOf(alice, "listThreads", params)).map(({ root }) => root));
      expect((await alice.call("listThreads")).items).toHaveLength(4);
      expect(await listed({})).toEqual(["2", "1", "4", "0", "3"]);
      expect(await listed({ limit: 1, unreadOnly: true })).toEqual(["2", "1", "0", "3"]);
      expect(await listed({ conversationId })).toEqual(["2", "4", "0"]);
    });

    test("asking to follow stops at the quota, and mentions push out only older mentions", async () => {
      const { alice, bob, conversationId, ask, reply } = await newThread(server, "tight");
      const roots: number[] = [];
      for (const n of range(0, 6)) roots.push((await alice.send(conversationId, `${n}`)).seq);
      const follow = (n: number, remove = false) => ask(bob, "followThread", { threadSeq: roots[n], remove });
      for (const n of [0, 1, 1]) await follow(n);
      expect(await reasonOf(follow(2))).toBe("FULL");
      await follow(1, true);
      await follow(2);
      let lastAt = 0;
      for (const threadSeq of roots.slice(3)) {
        await eventually(() => expect(Date.now()).toBeGreaterThan(lastAt));
        lastAt = (await reply(alice, "@bob", { threadSeq, mentions: [bob.id] })).sentAt;
      }
      const followed = async () => texts((await bob.call("listThreads")).items.map(({ root }: any) => root));
      await eventually(async () => expect((await followed()).sort()).toEqual(["0", "2", "5", "6"]));
    });
  });

  describe("removal", () => {
    test("an export lists a user's threads, and erasing them takes them from summaries and followers", async () => {
      const { alice, bob, carol, conversationId, threadSeq, reply, summaryFor, unreadOf } = await newThread(server);
      const first = await reply(bob, "one");
      await reply(carol, "two");
      await reply(bob, "three");
      const { threads } = await server.admin().call("exportUser", { userId: bob.id });
      expect(threads).toEqual([{ conversationId, threadSeq, following: true, readSeq: first.seq }]);
      await server.admin().call("eraseUser", { userId: bob.id });
      const { erased } = await alice.waitFor("event", (event) => event.erased);
      expect(erased.threadSeqs).toEqual([threadSeq, threadSeq]);
      expect(await summaryFor(alice)).toMatchObject({ replyCount: 1, participantIds: [carol.id] });
      expect(await unreadOf(alice)).toBe(1);
      expect(await rowsOf("thread_follows", "default", conversationId)).toHaveLength(2);
    });

    test("retention ends a thread with its root, and leaves no row once its replies have gone", async () => {
      const { alice, bob, conversationId, threadSeq, ask, reply } = await newThread(server, "aging");
      const sent = await reply(bob, "outlives");
      await expire(server, conversationId, threadSeq);
      const edit = await bob.call("edit", { ...at(sent), text: "outlives it" });
      expect(texts((await ask(alice, "pull", { timelineOnly: true })).items)).toEqual(["outlives it"]);
      expect((await alice.call("listThreads")).items).toEqual([]);
      await expire(server, conversationId, edit.seq);
      for (const table of ["threads", "thread_events", "thread_runs", "thread_follows"])
        expect(await rowsOf(table, "aging", conversationId)).toEqual([]);
    });
  });
});
