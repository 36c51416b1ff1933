import { readFileSync } from "node:fs";
import { FREQUENT_RETENTION } from "../../support/aging.js";
import {
  at,
  bytesOf,
  linkTo,
  messageAt,
  party,
  placesWith,
  put,
  reasonIn,
  reasonOf,
  sendFile,
  upload,
  useAttachmentsFolder,
} from "../../support/content.js";
import {
  type Caller,
  describeBothModes,
  eventually,
  range,
  refusal,
  type Setup,
  TRANSPORTS,
} from "../../support/index.js";
import { hugePhoto, looksOf, PHOTOS, realPhoto } from "../../support/photos.js";
import { countFiles, sendPhoto, thumbnailAt, uploadAvatar } from "../../support/pictures.js";

const setup: Setup = {
  nodes: { connect: 1, push: 1 },
  apps: {
    forgetful: { retention: { group: { maxEvents: 3 } } },
    strict: { lockedProfileFields: ["avatar"] },
    small: { quotas: { storedFiles: 2 } },
  },
  env: FREQUENT_RETENTION,
  before: useAttachmentsFolder,
};

describeBothModes("pictures", setup, (server) => {
  let photo: Buffer;
  beforeAll(async () => {
    photo = await realPhoto(1600, 800, 6);
  });
  const removalOf = (id: string) => eventually(() => expect(countFiles(server, id)).toBe(0));

  describe("in messages", () => {
    test.each(TRANSPORTS)("by %s, a photo has its displayed size, a placeholder and a thumbnail", async (transport) => {
      const [aliceId, bobId] = server.users("alice", "bob");
      const [alice, bob] = [await server.enter(transport, aliceId), await server.enter(transport, bobId)];
      const sent = await sendPhoto(alice, await alice.createGroup([bobId]), photo);
      const { width, height, placeholder, thumbnailSize } = (await messageAt(bob, sent)).attachment;
      const thumbnail = await thumbnailAt(bob, sent);
      expect([width, height, thumbnailSize]).toEqual([800, 1600, thumbnail.length]);
      expect(await looksOf(thumbnail)).toEqual({ format: "webp", width: 320, height: 640, hasRedCorner: true });
      expect(thumbnail.includes("private")).toBe(false);
      expect(await looksOf(await bytesOf(await fetch(placeholder)))).toMatchObject({ width: 8, height: 16 });
      expect(placeholder.length).toBeLessThan(200);
    });

    test("what cannot be decoded still sends, and stands in for its own thumbnail", async () => {
      const { alice, bob, conversationId } = await party(server);
      const svg = Buffer.from('<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"/>');
      for (const bytes of [PHOTOS.heic.clean, svg]) {
        const sent = await sendPhoto(alice, conversationId, bytes);
        const { attachment } = await messageAt(bob, sent);
        expect([attachment.width, attachment.placeholder]).toEqual([undefined, undefined]);
        expect(await thumbnailAt(bob, sent)).toEqual(bytes);
      }
    });

    test("a photo that is huge once decoded can be sent only as a file", async () => {
      const { alice, bob, conversationId } = await party(server);
      const { attachmentId } = await upload(alice, conversationId, hugePhoto(30_000, 30_000));
      expect(await refusal(alice.send(conversationId, "", { type: "image", attachmentId }))).toMatchObject({
        reason: "TOO_LARGE",
        message: expect.stringContaining("TIDINGS_MAX_PHOTO_PIXELS"),
      });
      const sent = await alice.send(conversationId, "", { type: "file", attachmentId });
      expect((await messageAt(bob, sent)).attachment.width).toBeUndefined();
    });

    test.each(["recall", "erasure", "retention"])("%s takes the thumbnail and the placeholder", async (cause) => {
      const app = cause === "retention" ? "forgetful" : undefined;
      const { alice, aliceId, bob, conversationId } = await party(server, app);
      const sent = await sendPhoto(alice, conversationId, await realPhoto(700, 20 * cause.length));
      const { placeholder } = (await messageAt(bob, sent)).attachment;
      const { url } = await bob.call("getDownloadUrl", { ...at(sent), thumbnail: true });
      expect(countFiles(server, sent.attachmentId)).toBe(2);
      if (cause === "recall") await alice.call("recall", at(sent));
      else if (cause === "erasure") await server.admin().call("eraseUser", { userId: aliceId });
      else for (const n of range(1, 5)) await bob.send(conversationId, `${n}`);
      await removalOf(sent.attachmentId);
      expect(await reasonIn(fetch(url))).toBe("MESSAGE_NOT_FOUND");
      await eventually(async () => expect(await placesWith(server, placeholder)).toEqual([]));
    });

    test("only logic loads the image library", async () => {
      const { alice, conversationId } = await party(server);
      await sendPhoto(alice, conversationId, photo);
      const hasIt = ({ pid }: { pid?: number }) => readFileSync(`/proc/${pid!}/maps`, "utf8").includes("libvips");
      expect(server.tier("logic").some(hasIt)).toBe(true);
      expect(server.nodes.filter((node) => !server.tier("logic").includes(node) && hasIt(node))).toEqual([]);
    });
  });

  describe("as avatars", () => {
    const fetchAs = async (reader: Caller, avatar: string) =>
      fetch((await reader.call("getAvatarUrls", { avatars: [avatar] })).items[0].url);
    const statusesFor = (readers: Caller[], avatar: string) =>
      Promise.all(readers.map(async (reader) => (await fetchAs(reader, avatar)).status));

    test.each(TRANSPORTS)("by %s, a user's is a small square that the whole app may fetch", async (transport) => {
      const [aliceId, bobId] = server.users("alice", "bob");
      const [alice, bob] = [await server.enter(transport, aliceId), await server.enter(transport, bobId)];
      const avatar = await uploadAvatar(alice, photo);
      expect(await statusesFor([alice, server.admin(), bob], avatar)).toEqual([200, 200, 404]);
      await alice.call("updateProfile", { avatar });
      await alice.call("updateProfile", { name: "Alice", avatar });
      expect((await bob.call("getProfiles", { userIds: [aliceId] })).items[0].avatar).toBe(avatar);
      const image = await bytesOf(await fetchAs(bob, avatar));
      expect(await looksOf(image)).toEqual({ format: "webp", width: 256, height: 256, hasRedCorner: true });
      expect(image.includes("private")).toBe(false);
      expect(await statusesFor([server.http(bobId, { app: "small" })], avatar)).toEqual([404]);
    });

    test("it counts against the quota until it is replaced, removed or erased", async () => {
      const app = "small";
      const { alice, aliceId, conversationId } = await party(server, app);
      const set = async () => (await alice.call("updateProfile", { avatar: await uploadAvatar(alice, photo) })).avatar;
      const [first, second] = [await set(), await set()];
      await removalOf(first);
      const groups = await uploadAvatar(alice, photo, conversationId);
      await alice.call("updateConversation", { conversationId, settings: { avatar: groups } });
      expect(await reasonOf(set())).toBe("FULL");
      await alice.call("updateProfile", { avatar: "https://example.com/me.png" });
      await removalOf(second);
      const third = await set();
      await server.admin({ app }).call("eraseUser", { userId: aliceId });
      await Promise.all([removalOf(third), removalOf(groups)]);
    });

    test("a group's is set by its moderators, is for its members, and goes when it closes", async () => {
      const { alice, bob, bobId, carol, dave, conversationId } = await party(server);
      const set = (avatar: string) => alice.call("updateConversation", { conversationId, settings: { avatar } });
      expect(await reasonOf(uploadAvatar(bob, photo, conversationId))).toBe("FORBIDDEN");
      const first = await uploadAvatar(alice, photo, conversationId);
      await set(first);
      const second = await uploadAvatar(server.admin({ as: bobId }), photo, conversationId);
      await server.admin().call("updateConversation", { conversationId, settings: { avatar: second } });
      await removalOf(first);
      await bob.call("leave", { conversationId });
      expect(await statusesFor([carol, bob, dave], second)).toEqual([200, 403, 404]);
      await alice.call("closeConversation", { conversationId });
      await removalOf(second);
    });

    test("a report keeps a replaced one for the backend alone, until its user is erased", async () => {
      const { alice, aliceId, bob } = await party(server);
      const avatar = await uploadAvatar(alice, photo);
      await alice.call("updateProfile", { avatar });
      await bob.call("report", { userId: aliceId, reason: "that picture" });
      await alice.call("updateProfile", { avatar: "" });
      expect(await statusesFor([server.admin(), bob], avatar)).toEqual([200, 404]);
      await server.admin().call("eraseUser", { userId: aliceId });
      await removalOf(avatar);
    });

    test("an upload serves only what it was made for", async () => {
      const { alice, bob, conversationId } = await party(server);
      const avatar = await uploadAvatar(alice, photo);
      const file = await sendFile(alice, conversationId, photo);
      const misuses = [
        () => bob.call("updateProfile", { avatar }),
        () => alice.call("updateConversation", { conversationId, settings: { avatar } }),
        () => alice.send(conversationId, "", { type: "image", attachmentId: avatar.slice(-32) }),
        () => alice.call("updateProfile", { avatar: `tidings:${file.attachmentId}` }),
      ];
      for (const misuse of misuses) expect(await reasonOf(misuse())).toBe("ATTACHMENT_NOT_FOUND");
      expect(await statusesFor([alice], `tidings:${file.attachmentId}`)).toEqual([404]);

      // A new group may name anything, but closing it does not take another's picture away.
      await alice.call("updateProfile", { avatar });
      await bob.call("closeConversation", { conversationId: await bob.createGroup([], { settings: { avatar } }) });
      expect(await statusesFor([bob], avatar)).toEqual([200]);
      expect((await fetch(await linkTo(bob, file))).status).toBe(200);
    });

    test("what is no picture, is huge or is locked is refused", async () => {
      const [aliceId] = server.users("alice");
      const alice = server.http(aliceId);
      for (const [bytes, reason] of [
        [Buffer.from('<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"/>'), "INVALID_FIELD"],
        [hugePhoto(30_000, 30_000), "TOO_LARGE"],
      ] as const) {
        const { url, avatar } = await alice.call("createUpload", { avatar: true, size: bytes.length });
        expect([await reasonIn(put(url, bytes)), countFiles(server, avatar)]).toEqual([reason, 0]);
        expect(await reasonOf(alice.call("updateProfile", { avatar }))).toBe("ATTACHMENT_NOT_FOUND");
      }
      expect(await reasonOf(alice.call("createUpload", { avatar: true, size: 17 << 20 }))).toBe("TOO_LARGE");
      expect(await reasonOf(uploadAvatar(server.http(aliceId, { app: "strict" }), photo))).toBe("FORBIDDEN");
    });
  });
});
