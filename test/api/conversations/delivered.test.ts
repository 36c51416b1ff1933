import { describeBothModes, eventually, range } from "../../support/index.js";
import { ack } from "../presence/fixture.js";

const MAX_MEMBERS = 20;
const setup = { env: { TIDINGS_MAX_DELIVERED_MEMBERS: MAX_MEMBERS }, nodes: { push: 1 } };

describeBothModes("delivered marks in groups", setup, (server) => {
  test.concurrent.each(["createGroup", "createRoom"])("readBy tells who has received a message: %s", async (create) => {
    const ids = server.users("alice", "got", "read", "away", "blocker", "stranger");
    const [aliceId, gotId, readId, awayId, blockerId, strangerId] = ids;
    const [alice, got, blocker, stranger] = await Promise.all(
      [aliceId, gotId, blockerId, strangerId].map((userId) => server.connect(userId, { node: 0 })),
    );
    const { conversationId } = await alice!.call(create, { memberIds: [gotId, readId, awayId, blockerId] });
    const first = await alice!.send(conversationId, "first");
    await blocker!.call("block", { userId: aliceId });
    await server.http(readId).call("markRead", { conversationId, seq: first.seq });
    for (const client of [alice, blocker, stranger]) await ack(client!, first);
    await ack(got!, { conversationId, seq: 1000 });

    const readBy = ({ seq }: { seq: number }, more = {}) => alice!.call("readBy", { conversationId, seq, ...more });
    const reader = { userId: readId, readAt: expect.any(Number) };
    await eventually(async () =>
      expect(await readBy(first, { includeDelivered: true })).toEqual({
        items: [{ userId: gotId, readAt: 0, deliveredOnly: true }, reader],
        count: 1,
        deliveredCount: 2,
        nextCursor: "",
      }),
    );
    expect(await readBy(first)).toEqual({ items: [reader], count: 1, nextCursor: "" });
    const second = await alice!.send(conversationId, "second");
    expect(await readBy(second, { includeDelivered: true })).toMatchObject({ items: [], deliveredCount: 0 });
    expect(await server.sql("SELECT user FROM members WHERE user = ?", [`default/${strangerId}`])).toEqual([]);
  });

  test.concurrent("every member counts in a group at the limit, and none in one past it", async () => {
    const [alice] = server.users("alice");
    const memberIds = range(2, MAX_MEMBERS).map((n) => `${alice}-${n}`);
    const owner = server.http(alice);
    const small = await owner.send(await owner.createGroup(memberIds), "hello");
    const large = await owner.send(await owner.createGroup([...memberIds, "extra"]), "hello");
    for (const userId of memberIds) {
      const client = await server.connect(userId, { node: 0 });
      for (const sent of [large, small]) await ack(client, sent);
    }
    const readBy = ({ conversationId, seq }: typeof small) =>
      owner.call("readBy", { conversationId, seq, includeDelivered: true });
    await eventually(async () => expect((await readBy(small)).deliveredCount).toBe(MAX_MEMBERS - 1));
    expect(await readBy(large)).toEqual({ items: [], count: 0, nextCursor: "" });
  });
});
