import { inspect } from "node:util";
import { memoryStore } from "../../client/src/index.js";
import { Socket } from "../../client/src/connection/socket.js";
import { bytesOf } from "../support/content.js";
import { describeStandalone, eventually, range, until } from "../support/index.js";
import { looksOf, realPhoto } from "../support/photos.js";
import { type Client, rejection, useClients, watchCalls } from "./clients.js";

const fileOf = (bytes: Buffer) => new File([bytes as BlobPart], "photo.jpg", { type: "image/jpeg" });
const looksAt = async (url: string) => looksOf(await bytesOf(await fetch(url)));

describeStandalone("names, pictures and forwards in the SDK", { env: { TIDINGS_MAX_PAGE_BYTES: 4096 } }, (server) => {
  const sdk = useClients(server);
  const rename = (userId: string, name: string) => server.admin().call("updateProfile", { userId, name });
  const shows = (client: Client, userId: string, name: string) =>
    eventually(() => expect(client.people.profileOf(userId)?.name).toBe(name));

  test("profiles come in one call, keep their identity, and follow renames, reconnects and erasure", async () => {
    const [aliceId, bobId, carolId] = server.users("alice", "bob", "carol");
    await rename(aliceId, "Alice");
    const [alice, bob] = await Promise.all([sdk.ready(aliceId), sdk.fragile(bobId)]);
    const calls = watchCalls();
    for (const userId of [aliceId, carolId, "", "not\nan id"]) expect(bob.people.profileOf(userId)).toBeUndefined();
    await shows(bob, aliceId, "Alice");
    const carol = bob.people.profileOf(carolId);
    expect([carol?.name, calls()]).toEqual(["", ["watchProfiles"]]);

    await alice.account.updateProfile({ name: "Alicia" });
    await shows(bob, aliceId, "Alicia");
    await bob.cut();
    await rename(aliceId, "Ali");
    expect(bob.people.profileOf(aliceId)?.name).toBe("Alicia");
    bob.network.heal();
    await shows(bob, aliceId, "Ali");
    await alice.close();
    await server.admin().call("eraseUser", { userId: aliceId });
    await shows(bob, aliceId, "");
    expect(bob.people.profileOf(carolId)).toBe(carol);
  });

  test("a blocked user's erasure shows too, in a conversation that both were in", async () => {
    const [aliceId, bobId] = server.users("alice", "bob");
    await rename(aliceId, "Alice");
    const bob = await sdk.ready(bobId);
    await server.http(aliceId).send(bobId, "hello");
    await bob.people.block(aliceId);
    await shows(bob, aliceId, "Alice");
    await server.admin().call("eraseUser", { userId: aliceId });
    await shows(bob, aliceId, "");
  });

  test("it holds 1,000 profiles, and makes room only by those that are no longer read", async () => {
    const [bobId] = server.users("bob");
    const bob = await sdk.ready(bobId);
    const known = (first: number, last: number) => range(first, last).filter((n) => bob.people.profileOf(`u${n}`));
    await eventually(() => expect(known(1, 1010)).toEqual(range(1, 1000)));

    const spy = jest.spyOn(Socket.prototype, "call");
    const now = performance.now.bind(performance);
    jest.spyOn(performance, "now").mockImplementation(() => now() + 6000);
    await eventually(() => expect(known(3, 1002)).toHaveLength(1000));
    const watches = spy.mock.calls.filter(([method]) => method === "watchProfiles").map(([, params]) => params);
    expect(watches).toEqual([{ userIds: ["u1001", "u1002"], unwatchIds: ["u1", "u2"] }]);
  });

  test("a user's and a group's avatar are uploaded and shown, and what is no picture is refused", async () => {
    const [aliceId, bobId] = server.users("alice", "bob");
    const [alice, bob] = await Promise.all([sdk.ready(aliceId), sdk.ready(bobId)]);
    const group = await alice.createGroup({ memberIds: [bobId] });
    const file = fileOf(await realPhoto(400, 300));
    await Promise.all([alice.account.setAvatar(file), group.setAvatar(file)]);
    for (const avatar of [
      () => bob.people.profileOf(aliceId)?.avatar,
      () => bob.conversation(group.id).info?.settings?.avatar,
    ])
      expect(await looksAt(await until("a URL", () => bob.avatarUrl(avatar())))).toMatchObject({ width: 256 });
    expect(bob.avatarUrl("https://example.com/a.png")).toBe("https://example.com/a.png");
    expect(await rejection(alice.account.setAvatar(fileOf(Buffer.from("text"))))).toMatchObject({
      reason: "INVALID_FIELD",
    });
  });

  test("a forwarded photo has its size and thumbnail, and the outbox stores nothing of the original", async () => {
    const [aliceId, bobId, carolId] = server.users("alice", "bob", "carol");
    const store = memoryStore();
    const [alice, bob] = await Promise.all([sdk.ready(aliceId), sdk.fragile(bobId, { store })]);
    await alice.with(bobId).send({ text: "the view", file: fileOf(await realPhoto(1280, 320)) });
    const original = await bob.waitForText("the view");
    await bob.cut();
    const chat = bob.with(carolId);
    const sending = chat.send({ forwardOf: original });
    expect(chat.messages).toMatchObject([{ status: "sending", forwarded: true, text: "" }]);
    const unsent = async () => (await store.open(JSON.stringify([bob.network.url, "default", bobId]))).records.unsent;
    await until("the stored forward", async () => (await unsent()).size);
    expect(inspect(await unsent(), { depth: null })).not.toContain("the view");

    bob.network.heal();
    const { seq } = await sending;
    const forward = { seq, forwarded: true, type: "image", text: "the view", attachment: { width: 1280, height: 320 } };
    await eventually(() => expect(chat.messages).toMatchObject([forward]));
    expect(await looksAt((await chat.getDownloadUrl(seq, { thumbnail: true })).url)).toMatchObject({ width: 640 });
  });

  test("an offer's data is edited by its sender or by the backend: live, in the preview and in history", async () => {
    const [aliceId, bobId] = server.users("alice", "bob");
    const [alice, bob] = await Promise.all([sdk.ready(aliceId), sdk.ready(bobId)]);
    const stateIn = (message?: { data?: Uint8Array }) => Buffer.from(message?.data ?? []).toString();
    const statesFor = ({ messages, info }: ReturnType<Client["with"]>) => [messages[0], info?.lastMessage].map(stateIn);
    const offer = await alice.with(bobId).send({ type: "offer", data: Buffer.from("open") });
    await eventually(() => expect(statesFor(alice.with(bobId))).toEqual(["open", "open"]));
    const editing = alice.with(bobId).edit(offer.seq, { text: "", data: Buffer.from("lowered") });
    expect(statesFor(alice.with(bobId))).toEqual(["lowered", "lowered"]);
    await editing;
    await eventually(() => expect(statesFor(bob.with(aliceId))).toEqual(["lowered", "lowered"]));

    const data = Buffer.from("accepted").toString("base64");
    await server.admin().call("edit", { conversationId: offer.conversationId, seq: offer.seq, data });
    const later = (await sdk.ready(bobId)).with(aliceId);
    await later.loadOlder();
    for (const chat of [alice.with(bobId), bob.with(aliceId), later])
      await eventually(() => expect(statesFor(chat)).toEqual(["accepted", "accepted"]));
  });
});
