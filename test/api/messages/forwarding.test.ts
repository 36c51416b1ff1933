import { FREQUENT_RETENTION } from "../../support/aging.js";
import {
  at,
  bytesOf,
  linkTo,
  messageAt,
  openStream,
  party,
  reasonOf,
  sendFile,
  useAttachmentsFolder,
} from "../../support/content.js";
import {
  type Caller,
  describeBothModes,
  eventually,
  range,
  type Setup,
  texts,
  TRANSPORTS,
} from "../../support/index.js";
import { realPhoto } from "../../support/photos.js";
import { countFiles, sendPhoto, thumbnailAt } from "../../support/pictures.js";
import { allow, HOOK_SECRET, HookServer } from "../moderation/hook-server.js";

const hook = new HookServer();
const beforeSend = { url: "" };
beforeAll(async () => {
  beforeSend.url = await hook.start();
});
afterAll(() => hook.stop());

const setup: Setup = {
  nodes: { connect: 1, push: 1 },
  apps: {
    forgetful: { retention: { group: { maxEvents: 3 } } },
    small: { quotas: { storedFiles: 1 } },
    hooked: { beforeSend, webhookSecret: HOOK_SECRET },
    filtered: {},
  },
  env: FREQUENT_RETENTION,
  before: useAttachmentsFolder,
};

type Place = Parameters<typeof at>[0];
const forward = (sender: Caller, target: string, original: Place, more = {}) =>
  sender.send(target, "", { forwardOf: at(original), ...more });

describeBothModes("forwarding", setup, (server) => {
  test.each(TRANSPORTS)("by %s, a forward has the content, and nothing else of the original", async (transport) => {
    const { alice, aliceId, bobId, carolId, dave, daveId, conversationId } = await party(server);
    const question = await alice.send(conversationId, "How much?");
    const more = { type: "offer", dataJson: { price: 5 }, replyToSeq: question.seq, mentions: [carolId] };
    const original = await alice.send(conversationId, "Five", more);
    await alice.call("react", { ...at(original), emoji: "👍" });
    await alice.call("edit", { ...at(original), text: "Five", dataJson: { price: 5, accepted: true } });

    const sent = await forward(await server.enter(transport, bobId), daveId, original);
    const event = await dave.waitForEvent(sent);
    expect([sent.altered, event.senderId]).toEqual([true, bobId]);
    const content = { text: "Five", type: "offer", dataJson: { price: 5, accepted: true }, forwarded: true };
    expect(event.message).toMatchObject({ ...content, replyToSeq: 0, mentions: [], reactions: [], editedAt: 0 });
    for (const secret of [conversationId, aliceId, original.messageId])
      expect(JSON.stringify(event)).not.toContain(secret);
  });

  test.each(["recall", "erasure", "retention"])(
    "a photo outlives the original's %s, and goes with its own recall",
    async (cause) => {
      const app = cause === "retention" ? "forgetful" : undefined;
      const { alice, aliceId, bob, dave, daveId, conversationId } = await party(server, app);
      const original = await sendPhoto(alice, conversationId, await realPhoto(800, 400));
      const { attachment } = await messageAt(bob, original);
      const filesAt = async (reader: Caller, place: Place) => [
        await bytesOf(await fetch(await linkTo(reader, place))),
        await thumbnailAt(reader, place),
      ];
      const files = await filesAt(bob, original);
      const send = () => forward(bob, daveId, original, { clientId: "once" });
      const [sent, again] = await Promise.all([send(), send()]);

      if (cause === "recall") await alice.call("recall", at(original));
      else if (cause === "erasure") await server.admin().call("eraseUser", { userId: aliceId });
      else for (const n of range(1, 5)) await bob.send(conversationId, `${n}`);
      await eventually(() => expect(countFiles(server, original.attachmentId)).toBe(0));
      const copy = (await messageAt(dave, sent)).attachment;
      expect(copy).toEqual({ ...attachment, attachmentId: copy.attachmentId });
      expect(await filesAt(dave, sent)).toEqual(files);
      expect([again, await send()]).toEqual([sent, sent]);
      expect(await reasonOf(forward(bob, daveId, original))).toBe("MESSAGE_NOT_FOUND");
      await bob.call("recall", at(sent));
      await eventually(() => expect(countFiles(server, copy.attachmentId)).toBe(0));
    },
  );

  test("only what the forwarder can read goes, and only where they may write", async () => {
    const { alice, bob, carol, dave, bobId, carolId, daveId, conversationId } = await party(server);
    const text = await alice.send(conversationId, "before Dave");
    const file = await sendFile(alice, conversationId, "bytes");
    expect(await reasonOf(forward(dave, bobId, text))).toBe("NOT_FOUND");
    await alice.call("addMembers", { conversationId, userIds: [daveId] });
    expect(await reasonOf(forward(dave, bobId, text))).toBe("MESSAGE_NOT_FOUND");
    expect(await reasonOf(forward(bob, daveId, { conversationId, seq: 1 }))).toBe("MESSAGE_NOT_FOUND");
    expect(await reasonOf(forward(bob, daveId, await openStream(alice, conversationId, "so far")))).toBe("FORBIDDEN");
    expect(await reasonOf(forward(bob, daveId, text, { text: "mine" }))).toBe("INVALID_FIELD");
    await carol.call("leave", { conversationId });
    expect(await reasonOf(forward(carol, daveId, file))).toBe("NOT_MEMBER");
    await carol.call("block", { userId: bobId });
    for (const original of [text, file]) expect(await reasonOf(forward(bob, carolId, original))).toBe("BLOCKED");
  });

  test("it keeps its place among its sender's messages, and the backend can forward too", async () => {
    const { alice, bob, dave, daveId, conversationId } = await party(server);
    const file = await sendFile(alice, conversationId, "bytes");
    const notice = await server.admin().send(conversationId, "a notice", { type: "notice" });
    const [first] = await Promise.all([
      forward(bob, daveId, file),
      bob.send(daveId, "second"),
      forward(bob, daveId, notice),
    ]);
    const events = await dave.history(first.conversationId);
    expect([texts(events), events[2].message.type]).toEqual([["", "second", "a notice"], "text"]);
    const bySystem = await forward(server.admin(), daveId, file);
    expect(await (await fetch(await linkTo(dave, bySystem))).text()).toBe("bytes");
  });

  test("a file counts against the forwarder's quota, unless the send is refused", async () => {
    const { alice, bob, daveId, conversationId } = await party(server, "small");
    const file = await sendFile(alice, conversationId, "bytes");
    expect(await reasonOf(forward(bob, daveId, file, { replyToSeq: 99 }))).toBe("MESSAGE_NOT_FOUND");
    const sent = await forward(bob, daveId, file, { clientId: "once" });
    expect(await reasonOf(forward(bob, daveId, file))).toBe("FULL");
    expect(await forward(bob, daveId, file, { clientId: "once" })).toEqual(sent);
  });

  test("the word filter judges its text and its file's name, as the list is now", async () => {
    const app = "filtered";
    const { alice, bob, dave, daveId, conversationId } = await party(server, app);
    const text = await alice.send(conversationId, "darn it");
    const file = await sendFile(alice, conversationId, "bytes", { name: "darn.txt" });
    await server.admin({ app }).call("setWordFilter", { words: ["darn"], action: "mask" });
    expect((await messageAt(dave, await forward(bob, daveId, text))).text).toBe("**** it");
    expect((await messageAt(dave, await forward(bob, daveId, file))).attachment.name).toBe("****.txt");
  });

  test("the hook is asked about it as the forwarder's, and learns where it is from", async () => {
    const { alice, bob, bobId, daveId, conversationId } = await party(server, "hooked");
    hook.answer = allow;
    const file = await sendFile(alice, conversationId, "bytes");
    hook.answer = (_question, response) => response.end(JSON.stringify({ action: "refuse" }));
    expect(await reasonOf(forward(bob, daveId, file))).toBe("CONTENT_REFUSED");
    const asked = { method: "send", senderId: bobId, forwardOf: at(file), attachment: { name: "a.bin" } };
    expect(hook.questions.at(-1)).toMatchObject(asked);
  });
});
