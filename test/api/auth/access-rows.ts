// What each method answers to each kind of caller. A new method needs a row here.
import { randomUUID } from "node:crypto";

/** In the order in which they call. The foreigner is a user of another app, with the owner's id. */
export const ROLES = ["foreigner", "stranger", "former", "member", "admin", "owner"] as const;
export type Role = (typeof ROLES)[number];

export interface Scene {
  /** A group. */
  conversationId: string;
  /** An ordinary member, who is none of the callers. */
  targetId: string;
  /** Their message. */
  seq: number;
  messageId: string;
  newLobby: () => Promise<string>;
  /** Sends a file to the group, and gives its place. */
  newFile: () => Promise<object>;
  /** Reports their message, and gives the `reportId`. */
  newReport: () => Promise<object>;
}

type ParamsOf = (scene: Scene & { token: string }) => object | Promise<object>;

const insiders = (member: string, admin = member, owner = admin, former = "NOT_MEMBER") => [
  "NOT_FOUND",
  "NOT_FOUND",
  former,
  member,
  admin,
  owner,
];
const all = (outcome: string) => ROLES.map(() => outcome);
const MEMBERS = insiders("ok");
const READERS = insiders("ok", "ok", "ok", "ok");
const MODERATORS = insiders("FORBIDDEN", "ok");
const OWNER = insiders("FORBIDDEN", "FORBIDDEN", "ok");
const ITS_SENDER = insiders("FORBIDDEN");
/** It concerns only the caller, or what every user of an app may know. */
const ANYONE = all("ok");

const fixed =
  (params: object = {}): ParamsOf =>
  () =>
    params;
const group =
  (more: object = {}): ParamsOf =>
  ({ conversationId }) => ({ conversationId, ...more });
const message =
  (more: object = {}): ParamsOf =>
  ({ conversationId, seq }) => ({ conversationId, seq, ...more });
const member =
  (more: object = {}): ParamsOf =>
  ({ conversationId, targetId }) => ({ conversationId, userId: targetId, ...more });
const user =
  (more: object = {}): ParamsOf =>
  ({ targetId }) => ({ userId: targetId, ...more });
const users: ParamsOf = ({ targetId }) => ({ userIds: [targetId] });
const members: ParamsOf = ({ conversationId, targetId }) => ({ conversationId, userIds: [targetId] });
const lobby: ParamsOf = async ({ newLobby }) => ({ conversationId: await newLobby() });
const text = () => ({ clientId: randomUUID(), text: "hello" });
const send: ParamsOf = ({ conversationId }) => ({ conversationId, ...text() });
const newcomer = group({ userIds: ["newcomer"] });
const rename = group({ settings: { name: "Renamed" } });

/** `Chat` and `Session`: the params, and the outcome for each of ROLES. */
export const USER_ROWS: Record<string, [ParamsOf, string[]]> = {
  send: [send, MEMBERS],
  pull: [group(), READERS],
  search: [group({ query: "hello" }), READERS],
  getMessages: [group({ seqs: [1, 2] }), READERS],
  edit: [message({ text: "changed" }), ITS_SENDER],
  recall: [message(), MODERATORS],
  react: [message({ emoji: "👍" }), MEMBERS],
  pin: [message(), MODERATORS],
  appendStream: [message({ text: "more" }), ITS_SENDER],
  finishStream: [message(), ITS_SENDER],
  typing: [group(), MEMBERS],
  createUpload: [group({ name: "a.txt", contentType: "text/plain", size: 1 }), MEMBERS],
  getDownloadUrl: [message(), insiders("ATTACHMENT_NOT_FOUND")],
  getAvatarUrls: [fixed({ avatars: [`tidings:${"0".repeat(32)}`] }), ANYONE],

  listConversations: [fixed(), ANYONE],
  getConversation: [group(), READERS],
  getUnreadTotal: [fixed(), ANYONE],
  markRead: [message(), MEMBERS],
  listThreads: [group(), READERS],
  followThread: [({ conversationId, seq }) => ({ conversationId, threadSeq: seq }), MEMBERS],
  readBy: [message(), MEMBERS],
  setPreferences: [group({ muted: true }), MEMBERS],
  sync: [fixed(), ANYONE],
  pullList: [fixed({ list: "groups", limit: 1000 }), ANYONE],

  createGroup: [fixed(), ANYONE],
  createRoom: [fixed(), ANYONE],
  updateConversation: [rename, MODERATORS],
  addMembers: [newcomer, MODERATORS],
  removeMembers: [members, MODERATORS],
  invite: [newcomer, MODERATORS],
  join: [group(), MEMBERS],
  leave: [group(), READERS],
  listMembers: [group(), MEMBERS],
  setRole: [member({ role: "admin" }), OWNER],
  silence: [member(), MODERATORS],
  ban: [members, MODERATORS],
  unban: [members, MODERATORS],
  closeConversation: [group(), OWNER],
  getLobby: [lobby, MEMBERS],

  getProfiles: [users, ANYONE],
  updateProfile: [user({ name: "Not theirs to set" }), all("FORBIDDEN")],
  requestFriend: [user(), ANYONE],
  acceptFriend: [user(), all("FRIEND_NOT_FOUND")],
  declineFriend: [user(), ANYONE],
  removeFriend: [user(), ANYONE],
  setRemark: [user({ remark: "note" }), all("FRIEND_NOT_FOUND")],
  block: [user(), ANYONE],
  unblock: [user(), ANYONE],
  report: [message({ reason: "rude" }), READERS],

  getPresence: [users, ANYONE],
  hidePresence: [fixed({ hidden: false }), ANYONE],
  registerDevice: [fixed({ deviceId: "phone", provider: "fcm", token: "device-token" }), all("NOT_CONFIGURED")],
  unregisterDevice: [fixed({ deviceId: "phone" }), ANYONE],
  setNotifications: [fixed({ previews: true }), ANYONE],

  hello: [({ token }) => ({ token }), all("ALREADY_SIGNED_IN")],
  renewToken: [({ token }) => ({ token }), ANYONE],
  ping: [fixed(), ANYONE],
  ack: [({ conversationId, seq }) => ({ items: [{ conversationId, seq }] }), ANYONE],
  watchPresence: [users, ANYONE],
  watchProfiles: [users, ANYONE],
};

/** `Admin`, which refuses every user: the params, and the outcome for another app's backend. Its own app's succeeds. */
export const ADMIN_ROWS: Record<string, [ParamsOf, string]> = {
  send: [send, "NOT_FOUND"],
  sendToMany: [({ targetId }) => ({ userIds: [targetId], message: text() }), "ok"],
  sendBatch: [({ conversationId }) => ({ messages: [{ message: { conversationId, ...text() } }] }), "ok"],
  broadcast: [fixed({ text: "hello" }), "ok"],
  pull: [group(), "NOT_FOUND"],
  search: [group({ query: "hello" }), "NOT_FOUND"],
  getMessages: [group({ seqs: [1, 2] }), "NOT_FOUND"],
  findMessage: [({ messageId }) => ({ messageId }), "MESSAGE_NOT_FOUND"],
  edit: [message({ text: "changed" }), "NOT_FOUND"],
  recall: [message(), "NOT_FOUND"],
  pin: [message(), "NOT_FOUND"],
  getDownloadUrl: [({ newFile }) => newFile(), "NOT_FOUND"],
  getAvatarUrls: [fixed({ avatars: [`tidings:${"0".repeat(32)}`] }), "ok"],

  createGroup: [fixed(), "ok"],
  createRoom: [fixed(), "ok"],
  createLobby: [fixed(), "ok"],
  getConversation: [group(), "NOT_FOUND"],
  listAll: [fixed({ kind: "group", limit: 1000 }), "ok"],
  findConversations: [fixed({ kind: "group", limit: 1000 }), "ok"],
  updateConversation: [rename, "NOT_FOUND"],
  addMembers: [newcomer, "NOT_FOUND"],
  removeMembers: [members, "NOT_FOUND"],
  listMembers: [group(), "NOT_FOUND"],
  setRole: [member({ role: "admin" }), "NOT_FOUND"],
  silence: [member(), "NOT_FOUND"],
  ban: [members, "NOT_FOUND"],
  unban: [members, "NOT_FOUND"],
  closeConversation: [group(), "NOT_FOUND"],
  deleteConversation: [group(), "NOT_FOUND"],
  getLobby: [lobby, "NOT_FOUND"],

  getProfiles: [users, "ok"],
  updateProfile: [user({ name: "Named" }), "ok"],
  listUsers: [fixed({ limit: 1000 }), "ok"],
  findUsers: [fixed({ limit: 1000 }), "ok"],
  listUserConversations: [user(), "ok"],
  listDevices: [user(), "ok"],
  exportUser: [user(), "ok"],
  eraseUser: [user(), "ok"],
  listJobs: [fixed(), "ok"],

  explain: [({ targetId, messageId }) => ({ userId: targetId, messageId }), "MESSAGE_NOT_FOUND"],
  getUserActivity: [user(), "ok"],
  listProviders: [fixed(), "ok"],
  testNotification: [user(), "ok"],
  listDeadLetters: [fixed(), "ok"],
  retryDeadLetters: [fixed(), "ok"],
  dropDeadLetters: [fixed(), "ok"],
  getFeedStatus: [fixed(), "ok"],

  setWordFilter: [fixed(), "ok"],
  getWordFilter: [fixed(), "ok"],
  tryWordFilter: [fixed({ text: "hello" }), "ok"],
  listReports: [({ newReport }) => newReport().then(() => ({})), "ok"],
  resolveReport: [({ newReport }) => newReport(), "REPORT_NOT_FOUND"],
  actOnReport: [({ newReport }) => newReport(), "REPORT_NOT_FOUND"],

  getTraffic: [fixed(), "ok"],
  getHealth: [fixed(), "ok"],
  createConsoleLink: [fixed({ name: "linked", role: "viewer" }), "ok"],
  listOperatorSessions: [fixed(), "ok"],
  signOutOperator: [fixed({ name: "linked" }), "ok"],
  listAudit: [fixed(), "ok"],

  getPresence: [users, "ok"],
  countOnline: [fixed(), "ok"],
  listOnline: [fixed({ limit: 1000 }), "ok"],
  listSessions: [user(), "ok"],
  signOut: [user(), "ok"],
  banUser: [user(), "ok"],
  silenceUser: [user(), "ok"],
  getUser: [user(), "ok"],
  listSanctioned: [fixed({ state: "silenced" }), "ok"],
};
