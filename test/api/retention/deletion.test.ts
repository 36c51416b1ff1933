import { newWebhookSecret } from "../../support/backends.js";
import { at, linkTo, openStream, party, placesWith, sendFile, useAttachmentsFolder } from "../../support/content.js";
import { describeBothModes, eventually, range, texts } from "../../support/index.js";
import { about, createUsers, idsIn, itemsOf, listed, outcome, pagesOf } from "../../support/users.js";

const apps = { default: { feedStream: true, webhookSecret: newWebhookSecret() }, brief: { closedRoomListMs: 0 } };

describeBothModes("the end of a conversation", { apps, before: useAttachmentsFolder }, (server) => {
  const remove = (conversationId: string) => server.admin().call("deleteConversation", { conversationId });
  const listAll = async (params: object, app?: string) =>
    (await itemsOf(server.admin({ app }), "listAll", params)).map((each) => each.conversationId);

  async function rowsAbout(conversationId: string, table: string): Promise<number> {
    const key = "(SELECT conversation FROM conversations WHERE id = ?)";
    return (await server.sql(`SELECT 1 FROM ${table} WHERE conversation = ${key}`, [`default/${conversationId}`]))
      .length;
  }

  /** It looks in every table that names conversations by key, so a new feature's table is covered too. */
  async function tablesWith(conversationId: string): Promise<string[]> {
    const listing = server.share
      ? "SELECT table_name AS name FROM information_schema.columns WHERE table_schema = DATABASE() AND column_name = 'conversation'"
      : "SELECT t.name FROM sqlite_master AS t, pragma_table_info(t.name) AS c WHERE t.type = 'table' AND c.name = 'conversation'";
    const tables: string[] = [];
    for (const { name } of await server.sql<{ name: string }>(listing))
      if ((await rowsAbout(conversationId, name)) > 0) tables.push(name);
    return tables.sort();
  }

  test("a deleted group is in no read, list, export, table or file", async () => {
    const marker = `gone${server.users("marker")[0].replace("-", "")}`;
    const { alice, bob, carol, aliceId, bobId, carolId, daveId, conversationId } = await party(server);
    const ask = about(conversationId);
    await ask(alice, "updateConversation", { settings: { name: `name ${marker}` } });
    const sent = await alice.send(conversationId, `text ${marker}`, { mentions: [bobId] });
    const link = await linkTo(bob, await sendFile(alice, conversationId, `bytes ${marker}`, { name: marker }));
    await openStream(bob, conversationId, `stream ${marker}`);
    await bob.call("react", { ...at(sent), emoji: "👍" });
    await alice.call("pin", at(sent));
    await bob.send(conversationId, `reply ${marker}`, { threadSeq: sent.seq });
    await ask(bob, "setPreferences", { pinned: true });
    await ask(alice, "invite", { userIds: [daveId] });
    await ask(alice, "ban", { userIds: [carolId], reason: `reason ${marker}` });
    const { token } = await carol.call("sync");
    expect(await placesWith(server, marker)).toEqual(expect.arrayContaining(["conversations", "events", "sanctions"]));

    await server.grpcAdmin().call("deleteConversation", { conversationId });
    const backend = server.admin();
    // This comes first, because an export also lists its user's refused calls.
    for (const userId of [aliceId, bobId, carolId])
      expect(JSON.stringify(await pagesOf(backend, "exportUser", { userId }))).not.toContain(conversationId);
    for (const reader of [alice, carol, backend])
      for (const method of ["pull", "getConversation", "listMembers"])
        expect([method, await outcome(ask(reader, method))]).toEqual([method, "NOT_FOUND"]);
    expect(await outcome(bob.send(conversationId, "anyone?"))).toBe("NOT_FOUND");
    expect(await outcome(backend.call("findMessage", { messageId: sent.messageId }))).toBe("MESSAGE_NOT_FOUND");
    expect((await fetch(link)).status).toBe(404);
    expect(await listAll({ kind: "group", includeClosed: true })).not.toContain(conversationId);
    expect([await listed(bob), await idsIn(bob, "groups"), await idsIn(bob, "conversations")]).toEqual([[], [], []]);
    expect(await idsIn(server.http(daveId), "invitations")).toEqual([]);
    await eventually(async () =>
      expect(await tablesWith(conversationId)).toEqual(["conversations", "events", "members"]),
    );
    expect(await rowsAbout(conversationId, "events")).toBe(2);
    await eventually(async () => expect(await placesWith(server, marker)).toEqual([]));

    await bob.waitFor("event", ({ closed }) => closed);
    expect(bob.events(conversationId).slice(-2)).toMatchObject([{ deleted: {} }, { closed: {} }]);
    const lastSeen: number = carol.events(conversationId).at(-1).seq;
    expect((await carol.call("sync", { token })).watermarks).toMatchObject([{ conversationId, minSeq: lastSeen + 1 }]);
    expect(await remove(conversationId)).toEqual({});
    expect(await outcome(remove("group:never"))).toBe("NOT_FOUND");
  });

  test("a large one goes in slices, and its id then begins a new one", async () => {
    const backend = server.admin();
    const [id] = server.users("large");
    const memberIds = range(1, 1100).map((n) => `${id}-${n}`);
    const { conversationId } = await backend.call("createGroup", { id, memberIds: memberIds.slice(0, 550) });
    await backend.call("addMembers", { conversationId, userIds: memberIds.slice(550) });
    for (const round of [1, 2]) {
      const messages = range(1, 600).map((n) => ({
        message: { conversationId, clientId: `${round} ${n}`, text: "x" },
      }));
      await backend.call("sendBatch", { messages });
    }
    const last = server.http(`${id}-999`);
    await last.call("setPreferences", { conversationId, muted: true });
    await eventually(() => remove(conversationId));
    expect(await rowsAbout(conversationId, "events")).toBe(2);
    expect([await idsIn(last, "groups"), await idsIn(last, "conversations")]).toEqual([[], []]);

    await eventually(() => backend.call("createGroup", { id, memberIds: [`${id}-999`] }));
    await backend.send(conversationId, "anew");
    expect(texts(await last.history(conversationId))).toEqual(["anew"]);
    expect(await last.call("getConversation", { conversationId })).toMatchObject({ muted: false, unread: 1 });
    await eventually(async () => expect((await backend.call("listJobs")).items).toEqual([]));
  });

  test.each(["createRoom", "createLobby"])("what %s made can be deleted after it has closed", async (method) => {
    const backend = server.admin();
    const { conversationId } = await backend.call(method, {});
    await backend.send(conversationId, "before");
    await backend.call("closeConversation", { conversationId });
    await remove(conversationId);
    expect(await outcome(backend.history(conversationId))).toBe("NOT_FOUND");
    expect(await rowsAbout(conversationId, "events")).toBe(1);
  });

  test("a deleted private chat can begin again, and the pair's block and other chats stay", async () => {
    const [alice, bob] = await createUsers(server, ["alice", "bob"]);
    const sent = await alice.send(bob.id, "forget this", { clientId: "first" });
    const other = await alice.send(bob.id, "kept", { about: "bike" });
    const { conversationId } = sent;
    await bob.call("pin", at(sent));
    await bob.call("setPreferences", { conversationId, pinned: true, hidden: true });
    await bob.call("block", { userId: alice.id });
    await remove(conversationId);
    await remove(conversationId);

    await alice.waitFor("event", ({ deleted }) => deleted);
    expect(await bob.history(conversationId)).toMatchObject([{ seq: 4, deleted: {} }]);
    expect(await listed(bob, { includeHidden: true })).toEqual([other.conversationId]);
    for (const id of [conversationId, other.conversationId])
      expect(await outcome(alice.send(id, "hi"))).toBe("BLOCKED");
    await bob.call("unblock", { userId: alice.id });
    expect((await alice.send(bob.id, "anew", { clientId: "first" })).seq).toBe(6);
    const fresh = { unread: 1, pinned: false, hidden: false, pinnedSeqs: [], minSeq: 4 };
    expect(await bob.call("getConversation", { conversationId })).toMatchObject(fresh);
    await remove(conversationId);
    expect(await bob.history(conversationId)).toMatchObject([{ seq: 7, deleted: {} }]);
  });

  test("a closed room leaves listAll after the app's time", async () => {
    for (const app of ["default", "brief"]) {
      const backend = server.admin({ app });
      for (const id of ["closed", "empty"]) await backend.call("createRoom", { id });
      await backend.call("createRoom", { id: "played", memberIds: ["ann"] });
      await backend.call("closeConversation", { conversationId: "room:closed" });
    }
    const all = ["room:closed", "room:empty", "room:played"];
    await eventually(async () => expect(await listAll({ kind: "room", limit: 1 }, "brief")).toEqual(all.slice(1)));
    expect(await listAll({ kind: "room", includeClosed: true }, "brief")).toEqual(all);
    expect(await listAll({ kind: "room" })).toEqual(all);
  });
});
