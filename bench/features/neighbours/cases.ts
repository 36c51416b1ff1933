// What a hostile user sends for each method: its largest legal arguments, varied so that every call does real work.
import type { Installation } from "../support/installation.js";

const MAX_IDS = 1000;
const MAX_ID_BYTES = 128;
const MAX_PAGE_ITEMS = 1000;
const TEXT = "x".repeat(32 * 1024);
const NOTE = "x".repeat(512);
const MANY_WORDS = Array.from({ length: 128 }, (_, n) => String.fromCharCode(0x4e00 + n)).join(" ");
const LOOKS = { name: "n".repeat(256), avatar: "a".repeat(2048), data: Buffer.alloc(8190).toString("base64") };

/** Holds one long log and many members, for the methods that only read. */
const ARCHIVE = "group:archive";
const ARCHIVE_MESSAGES = 1000;
/** Fills a page of the conversation list. */
const CHATS = 1000;
/** The default quota. */
const OPEN_STREAMS = 100;

/** One flooding user, and what was prepared for them. */
export interface Scene {
  userId: string;
  token: string;
  conversationId: string;
}

type Call = [method: string, params: object];

export interface Case {
  /** Makes what the user needs, as the backend. It may return the conversation that they work in. */
  prepare?: (tidings: Installation, userId: string) => Promise<string>;
  /** Ten users' calls take turns at each step, so that none is answered within a second. */
  hasSteps?: boolean;
  /** Their `n`th call, from 0. It may be of another method, which undoes the one before. */
  call(scene: Scene, n: number): Call;
}

const idOf = (name: string, n: number) => `${name}-${n}-`.padEnd(MAX_ID_BYTES, "x");
const idsOf = (name: string, count = MAX_IDS) => Array.from({ length: count }, (_, i) => idOf(name, i));
const CROWD = idsOf("member");

export async function prepareArchive(tidings: Installation): Promise<void> {
  await tidings.admin("createGroup", { id: "archive", memberIds: CROWD, settings: { openHistory: true } });
  const send = (n: number, text: string) => ({ message: { conversationId: ARCHIVE, clientId: `${n}`, text } });
  await tidings.admin("sendBatch", { messages: Array.from({ length: ARCHIVE_MESSAGES }, (_, n) => send(n, "short")) });
  await tidings.admin("sendBatch", { messages: Array.from({ length: 100 }, (_, n) => send(-1 - n, TEXT)) });
  for (const userId of CROWD.slice(0, 80)) await tidings.admin("updateProfile", { userId, ...LOOKS });
}

async function joinArchive(tidings: Installation, userId: string): Promise<string> {
  await tidings.admin("addMembers", { conversationId: ARCHIVE, userIds: [userId] });
  return ARCHIVE;
}

/** The user's own group of 1,000, whose events from 2 on are their messages. */
const ownGroup =
  (message: object = { text: TEXT }, count = 1) =>
  async (tidings: Installation, userId: string) => {
    const { conversationId } = await tidings.admin("createGroup", { ownerId: userId, memberIds: CROWD.slice(1) });
    const messages = Array.from({ length: count }, (_, n) => ({
      senderId: userId,
      message: { conversationId, clientId: `prepared-${n}`, ...message },
    }));
    await tidings.admin("sendBatch", { messages });
    return conversationId;
  };

const openStreams = ownGroup({ streaming: true }, OPEN_STREAMS);

async function bannedCrowd(tidings: Installation, userId: string): Promise<string> {
  const conversationId = await ownGroup()(tidings, userId);
  await tidings.admin("ban", { conversationId, userIds: CROWD });
  return conversationId;
}

async function strangersGroup(tidings: Installation): Promise<string> {
  const settings = { joinPolicy: "open" };
  return (await tidings.admin("createGroup", { ownerId: "owner", memberIds: CROWD.slice(1), settings })).conversationId;
}

async function manyChats(tidings: Installation, userId: string): Promise<string> {
  const message = { to: userId, clientId: "hello", text: "hello" };
  await tidings.admin("sendBatch", { messages: idsOf("member", CHATS).map((senderId) => ({ senderId, message })) });
  return "";
}

/** The user has started as many threads as the quota keeps, and each has an unread reply. */
async function manyThreads(tidings: Installation, userId: string): Promise<string> {
  const { conversationId } = await tidings.admin("createGroup", { memberIds: [userId] });
  for (const isReply of [false, true]) {
    const messages = Array.from({ length: 1000 }, (_, n) => ({
      senderId: isReply ? "" : userId,
      message: { conversationId, clientId: `${n}`, text: "short", threadSeq: isReply ? 2 + n : 0 },
    }));
    await tidings.admin("sendBatch", { messages });
  }
  return conversationId;
}

/** 100 others have asked to be the user's friends, or with `areFriends` are. */
const admirers = (areFriends: boolean) => async (tidings: Installation, userId: string) => {
  const others = CROWD.slice(0, 100);
  await Promise.all(others.map((other) => tidings.as(other, "requestFriend", { userId })));
  if (areFriends) await Promise.all(others.map((other) => tidings.as(userId, "acceptFriend", { userId: other })));
  return "";
};

async function sentFile(tidings: Installation, userId: string): Promise<string> {
  const upload = { to: "peer", name: "a.txt", size: 1 };
  const { url, attachmentId } = await tidings.as<Record<string, string>>(userId, "createUpload", upload);
  await (await fetch(url!, { method: "PUT", body: "a" })).arrayBuffer();
  const message = { to: "peer", clientId: "file", type: "file", attachmentId };
  return (await tidings.as(userId, "send", message)).conversationId;
}

const plain = (method: string, paramsOf: (scene: Scene, n: number) => object = () => ({})): Case => ({
  call: (scene, n) => [method, paramsOf(scene, n)],
});

const within = (prepare: Case["prepare"], method: string, paramsOf: (n: number) => object = () => ({})): Case => ({
  prepare,
  call: ({ conversationId }, n) => [method, { conversationId, ...paramsOf(n) }],
});

/** Two methods in turn, each of which gives the other something to do. */
const inTurn = (prepare: Case["prepare"], first: string, second: string, params: object = {}): Case => ({
  prepare,
  call: ({ conversationId }, n) => [n % 2 === 0 ? first : second, { conversationId, ...params }],
});

const withOthers = (first: string, second: string, prepare?: Case["prepare"]): Case => ({
  prepare,
  call: (_scene, n) => [n % 2 === 0 ? first : second, { userId: CROWD[Math.floor(n / 2) % MAX_IDS] }],
});

/** Every other call is a send, and the one after it is about that message. */
const afterSend = (method: string, message: object, params: object = {}, eventsPerRound = 2): Case => ({
  prepare: ownGroup(),
  call({ conversationId }, n) {
    if (n % 2 === 0) return ["send", { conversationId, clientId: `${n}`, ...message }];
    return [method, { conversationId, seq: 3 + eventsPerRound * Math.floor(n / 2), ...params }];
  },
});

const inSteps = (flood: Case): Case => ({ ...flood, hasSteps: true });

const newcomers = ({ userId, conversationId }: Scene, n: number) => ({
  conversationId,
  userIds: idsOf(`${userId}-${n}`),
});
const creation = () => ({ memberIds: CROWD.slice(1), settings: LOOKS });
const textAt = (n: number) => `${n}`.padEnd(TEXT.length, "x");
const isOdd = (n: number) => n % 2 === 1;

/** By the method's name. The benchmark fails if a `Chat` or `Session` method has none. */
export const CASES: Record<string, Case> = {
  send: within(ownGroup(), "send", (n) => ({ clientId: `${n}`, text: TEXT, mentions: CROWD })),
  pull: within(joinArchive, "pull", (n) => ({ limit: MAX_PAGE_ITEMS, afterSeq: isOdd(n) ? 0 : ARCHIVE_MESSAGES })),
  // The first query fills a page with the largest messages, and the second has 128 words.
  search: {
    ...plain("search", (_scene, n) => ({ query: isOdd(n) ? MANY_WORDS : "x".repeat(256), limit: 100 })),
    prepare: joinArchive,
  },
  getMessages: within(joinArchive, "getMessages", () => ({
    seqs: Array.from({ length: 100 }, (_, n) => ARCHIVE_MESSAGES + 2 + n),
  })),
  edit: within(ownGroup(), "edit", (n) => ({ seq: 2, text: textAt(n), mentions: CROWD })),
  recall: afterSend("recall", { text: TEXT }),
  react: within(ownGroup(), "react", (n) => ({ seq: 2, emoji: "e".repeat(64), remove: isOdd(n) })),
  pin: within(ownGroup(), "pin", (n) => ({ seq: 2, remove: isOdd(n) })),
  appendStream: within(ownGroup({ streaming: true }), "appendStream", () => ({ seq: 2, text: "x".repeat(50) })),
  finishStream: within(openStreams, "finishStream", (n) => ({ seq: 2 + (n % OPEN_STREAMS), text: TEXT })),
  typing: plain("typing", ({ userId }, n) => ({ conversationId: `private:a-peer-${n}:${userId}` })),
  createUpload: plain("createUpload", () => ({ to: "peer", name: "n".repeat(255), size: 1 << 20 })),
  getAvatarUrls: plain("getAvatarUrls", () => ({ avatars: Array<string>(100).fill(`tidings:${"0".repeat(32)}`) })),
  getDownloadUrl: within(sentFile, "getDownloadUrl", () => ({ seq: 1 })),

  listConversations: { ...plain("listConversations", () => ({ limit: MAX_PAGE_ITEMS })), prepare: manyChats },
  getConversation: within(joinArchive, "getConversation"),
  getUnreadTotal: { ...plain("getUnreadTotal"), prepare: manyChats },
  markRead: within(joinArchive, "markRead", (n) => ({ seq: n + 1 })),
  listThreads: { ...plain("listThreads", () => ({ limit: MAX_PAGE_ITEMS })), prepare: manyThreads },
  followThread: within(ownGroup(), "followThread", (n) => ({ threadSeq: 2, remove: isOdd(n) })),
  readBy: within(joinArchive, "readBy", () => ({ seq: 2, limit: MAX_PAGE_ITEMS })),
  setPreferences: within(joinArchive, "setPreferences", (n) => ({ muted: isOdd(n), clear: true })),
  sync: { ...plain("sync"), prepare: manyChats },
  pullList: { ...plain("pullList", () => ({ list: "friends", limit: MAX_PAGE_ITEMS })), prepare: admirers(true) },

  createGroup: inSteps(plain("createGroup", creation)),
  createRoom: inSteps(plain("createRoom", creation)),
  updateConversation: within(ownGroup(), "updateConversation", (n) => ({ settings: { ...LOOKS, name: `${n}` } })),
  addMembers: inSteps({ ...plain("addMembers", newcomers), prepare: ownGroup() }),
  removeMembers: inSteps(inTurn(ownGroup(), "removeMembers", "addMembers", { userIds: CROWD })),
  invite: inSteps({ ...plain("invite", newcomers), prepare: ownGroup() }),
  join: inTurn(strangersGroup, "join", "leave"),
  leave: inTurn(strangersGroup, "join", "leave"),
  listMembers: within(joinArchive, "listMembers", () => ({ limit: MAX_PAGE_ITEMS })),
  setRole: within(ownGroup(), "setRole", (n) => ({ userId: CROWD[1], role: isOdd(n) ? "member" : "admin" })),
  silence: within(ownGroup(), "silence", (n) => ({ userId: CROWD[1], remove: isOdd(n) })),
  ban: inSteps({ ...plain("ban", newcomers), prepare: ownGroup() }),
  unban: inSteps(inTurn(bannedCrowd, "unban", "ban", { userIds: CROWD })),
  closeConversation: inSteps(within(ownGroup(), "closeConversation")),
  getLobby: plain("getLobby", () => ({ conversationId: "lobby:main" })),

  getProfiles: plain("getProfiles", () => ({ userIds: CROWD })),
  updateProfile: plain("updateProfile", (_scene, n) => ({ ...LOOKS, name: `${n}` })),
  requestFriend: plain("requestFriend", (_scene, n) => ({ userId: idOf("contact", n), text: NOTE })),
  acceptFriend: withOthers("acceptFriend", "removeFriend", admirers(false)),
  declineFriend: withOthers("requestFriend", "declineFriend"),
  removeFriend: withOthers("removeFriend", "requestFriend", admirers(true)),
  setRemark: {
    ...plain("setRemark", (_scene, n) => ({ userId: CROWD[n % 100], remark: `${n}`.padEnd(NOTE.length) })),
    prepare: admirers(true),
  },
  block: plain("block", (_scene, n) => ({ userId: idOf("contact", n) })),
  unblock: withOthers("block", "unblock"),
  report: within(joinArchive, "report", (n) => ({ seq: ARCHIVE_MESSAGES + 2 + (n % 100), reason: "r".repeat(1000) })),
  getPresence: plain("getPresence", () => ({ userIds: CROWD })),
  hidePresence: plain("hidePresence", (_scene, n) => ({ hidden: !isOdd(n) })),
  registerDevice: plain("registerDevice", ({ userId }, n) => ({
    deviceId: `${n}`,
    provider: "apns",
    token: Buffer.from(`${userId}-${n}`.padEnd(2048)).toString("hex"),
  })),
  unregisterDevice: plain("unregisterDevice", (_scene, n) => ({ deviceId: `${n}` })),
  setNotifications: plain("setNotifications", (_scene, n) => ({ previews: isOdd(n) })),

  hello: plain("hello", ({ token }) => ({ token })),
  renewToken: plain("renewToken", ({ token }) => ({ token })),
  ping: plain("ping"),
  ack: {
    prepare: manyChats,
    call: ({ userId }, n) => [
      "ack",
      { items: CROWD.map((other) => ({ conversationId: `private:${userId}:${other}`, seq: n + 1 })) },
    ],
  },
  watchProfiles: plain("watchProfiles", () => ({ userIds: CROWD.slice(0, 100), unwatchIds: CROWD.slice(0, 100) })),
  watchPresence: plain("watchPresence", (_scene, n) => ({ userIds: isOdd(n) ? CROWD : idsOf("contact") })),
};
