// Stores something of everything through the API, and reads back what users can see of it.
import { createECDH } from "node:crypto";
import { texts, type TestServer } from "./index.js";
import { newWebhookSecret } from "./backends.js";
import { signInOperator } from "./operators.js";

const GROUP = "group:hikers 🥾";
export const CHAT = "private:007:alice";
export const FILE = Buffer.from([0, 255, 13, 10, 39, 92]);

/** Nothing is sent there: the user who has a device gets no message. */
const PUSH_SERVICE = "http://127.0.0.1:1";
const webPush = { subject: "https://example.com", privateKey: "E".repeat(43), origins: [PUSH_SERVICE] };
/** No reminder becomes due. */
const unreadReminder = { afterMs: 7 * 24 * 3600_000, url: PUSH_SERVICE, secret: newWebhookSecret() };

/** Nobody follows the feed, so its items stay. */
export const APPS = {
  default: { feedStream: true, webhookSecret: newWebhookSecret() },
  other: { notifications: { webPush }, unreadReminder },
};

export async function populate(server: TestServer): Promise<void> {
  const [admin, alice, bond] = [server.admin(), server.admin({ as: "alice" }), server.admin({ as: "007" })];
  const data = FILE.toString("base64");
  await alice.call("updateProfile", { name: "Alice 张", data });
  await alice.call("requestFriend", { userId: "007" });
  await bond.call("acceptFriend", { userId: "alice" });
  await alice.call("block", { userId: "Alice " });
  await alice.send("007", 'it\'s "quoted" \\ \n\u0000 😀', { clientId: "first", data });
  await bond.send("alice", "a draft");
  await bond.call("edit", { conversationId: CHAT, seq: 3, text: "edited" });
  const upload = await alice.call("createUpload", { to: "007", name: "map.bin", size: FILE.length });
  await fetch(upload.url, { method: "PUT", body: FILE });
  await alice.send("007", "a file", { attachmentId: upload.attachmentId });
  await bond.call("markRead", { conversationId: CHAT, seq: 2 });
  await bond.call("setPreferences", { conversationId: CHAT, pinned: true, muted: true });

  const conversationId = GROUP;
  await admin.call("createGroup", { id: GROUP.slice(6), name: "Hikers", ownerId: "alice", memberIds: ["007", "eve"] });
  await alice.send(GROUP, "look", { mentions: ["007"] });
  await bond.call("react", { conversationId, seq: 2, emoji: "👍" });
  await alice.call("pin", { conversationId, seq: 2 });
  const oops = await alice.send(GROUP, "oops");
  await alice.call("ban", { conversationId, userIds: ["eve"], reason: "spam 广告" });
  await alice.call("recall", { conversationId, seq: oops.seq });
  await alice.send(GROUP, "after the ban");
  await admin.call("createGroup", { id: "threads", memberIds: ["tess", "theo"] });
  const root = await server.admin({ as: "tess" }).send("group:threads", "a root");
  await server.admin({ as: "theo" }).send("group:threads", "a reply", { threadSeq: root.seq });
  await alice.send("lobby:main", "still typing", { streaming: true });

  // The backend's requests count against no quota. The command also knows a secret that is only in the data folder.
  const { output: token } = await server.run(["token", "hopeful"]);
  await server.http("hopeful", { token: token.trim() }).call("requestFriend", { userId: "popular" });
  // A job of an app that is gone stays unfinished.
  await server.sql("INSERT INTO jobs VALUES ('removed', 'prune', 'group:old', X'7B7D', 0, 0, 1)");
  await server.sql("INSERT INTO reminders VALUES (1, 'other/quiet', 1, 0, 1)");
  await Promise.all([
    admin.call("banUser", { userId: "mallory", reason: "fraud" }),
    admin.call("silenceUser", { userId: "trudy", reason: "insults" }),
  ]);
  await admin.call("updateProfile", { userId: "alice", backendData: data });
  await bond.call("report", { conversationId: CHAT, seq: 5, reason: "不对" });
  await server.admin({ app: "other" }).call("setWordFilter", { words: ["darn", "蛋"], allowed: ["蛋糕"] });
  const operator = await signInOperator(server, "moderator");
  await operator.call("silenceUser", { userId: "oscar", reason: "广告" });
  await alice.call("hidePresence", { hidden: true });
  await alice.call("setNotifications", { previews: false });
  await server.admin({ app: "other", as: "alice" }).send("007", "in another app");
  await server.admin({ app: "other", as: "quiet" }).call("registerDevice", {
    deviceId: "laptop",
    provider: "webpush",
    token: `${PUSH_SERVICE}/laptop`,
    p256dh: createECDH("prime256v1").generateKeys("base64url"),
    auth: "A".repeat(22),
  });
}

export async function observe(server: TestServer) {
  const seenBy = async (as: string, app = "default") => {
    const user = server.admin({ as, app });
    const { items } = await user.call("listConversations");
    const lists = ["friends", "blocks", "groups", "conversations"];
    return {
      items,
      histories: await Promise.all(items.map(({ conversationId }: any) => user.history(conversationId))),
      lists: await Promise.all(lists.map((list) => user.call("pullList", { list }))),
      profiles: await user.call("getProfiles", { userIds: [as] }),
    };
  };
  const seen = {
    alice: await seenBy("alice"),
    bond: await seenBy("007"),
    other: await seenBy("007", "other"),
    eve: await server.admin({ as: "eve" }).history(GROUP),
  };
  expect(texts(seen.eve)).toEqual(["look", ""]);
  expect(seen.bond.items).toMatchObject([
    { conversationId: CHAT, unread: 1, pinned: true },
    { conversationId: GROUP, unread: 2 },
  ]);
  return seen;
}

export async function download(server: TestServer): Promise<Buffer> {
  const { url } = await server.admin({ as: "007" }).call("getDownloadUrl", { conversationId: CHAT, seq: 5 });
  return Buffer.from(await (await fetch(url)).arrayBuffer());
}
