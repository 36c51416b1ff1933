import { party, reasonOf } from "../../support/content.js";
import { describeBothModes, range, seqs, texts, TRANSPORTS } from "../../support/index.js";

describeBothModes("getMessages", { env: { TIDINGS_MAX_PAGE_BYTES: 2048 } }, (server) => {
  test.each(TRANSPORTS)("by %s, it shows each reader what pull does", async (transport) => {
    const { alice, bobId, daveId, conversationId } = await party(server);
    const change = (method: string, params: object) => alice.call(method, { conversationId, ...params });
    for (const text of ["kept", "recalled", "edited later"]) await alice.send(conversationId, text);
    await change("recall", { seq: 3 });
    await change("addMembers", { userIds: [daveId] });
    await change("removeMembers", { userIds: [bobId] });
    await change("edit", { seq: 4, text: "after Bob" });
    const { seq } = await alice.send(conversationId, "newest");

    const asked = [seq, 2, 3, 4, 5, 0, 999];
    const read = async (userId?: string) => {
      const reader = userId ? await server.enter(transport, userId) : server.admin();
      const { items } = await reader.call("getMessages", { conversationId, seqs: asked });
      expect(seqs(items).map((each) => each || 0)).toEqual(asked);
      return texts(items);
    };
    expect(await read()).toEqual(["newest", "kept", "", "after Bob"]);
    expect(await read(bobId)).toEqual(["kept", ""]);
    expect(await read(daveId)).toEqual(["newest"]);
  });

  test("an answer ends with the page, and a request has a limit", async () => {
    const { alice, conversationId } = await party(server);
    await Promise.all(range(2, 4).map(() => alice.send(conversationId, "x".repeat(800))));
    expect(seqs((await alice.call("getMessages", { conversationId, seqs: [4, 3, 2] })).items)).toEqual([4, 3]);
    expect(await reasonOf(alice.call("getMessages", { conversationId, seqs: range(1, 101) }))).toBe("TOO_LARGE");
  });
});
