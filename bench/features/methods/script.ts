// One round calls every method once or more, in an order in which each succeeds.
import { randomUUID } from "node:crypto";
import type { Call } from "./callers.js";

export interface Participants {
  annId: string;
  benId: string;
  ann: Call;
  ben: Call;
  backend: Call;
  /** Calls that are not timed. */
  untimed: Call;
}

export interface Size {
  text: string;
  /** How many users a list of users has, and how many messages a batch or a page. */
  count: number;
}

const message = (where: object, text: string, more: object = {}) => ({
  ...where,
  clientId: randomUUID(),
  text,
  ...more,
});

async function userCalls({ ann, ben, annId, benId }: Participants, userIds: string[]): Promise<void> {
  const toAnn = { userId: annId };
  const toBen = { userId: benId };
  await ann("updateProfile", { name: randomUUID() });
  await ann("getProfiles", { userIds });
  await ann("requestFriend", toBen);
  await ben("declineFriend", toAnn);
  await ann("requestFriend", toBen);
  await ben("acceptFriend", toAnn);
  await ann("setRemark", { ...toBen, remark: "同事" });
  await ann("removeFriend", toBen);
  await ann("block", toBen);
  await ann("unblock", toBen);
  await ann("getPresence", { userIds });
  await ann("hidePresence", { hidden: Math.random() < 0.5 });
  await ann("setNotifications", { previews: Math.random() < 0.5 });
  await ann("unregisterDevice", { deviceId: "phone" });
}

async function messages(
  { ann, ben, backend, untimed }: Participants,
  at: object,
  { text, count }: Size,
): Promise<void> {
  const { token } = await ben("sync");
  const { seq } = await ann("send", message(at, text));
  const it = { ...at, seq };
  await ben("sync", { token });
  await ben("pull", { ...at, limit: count });
  await ben("getMessages", { ...at, seqs: [seq] });
  await ben("search", { query: "many" });
  await ben("listConversations");
  await ben("getConversation", at);
  await ben("getUnreadTotal");
  await ben("markRead", it);
  await ben("followThread", { ...at, threadSeq: it.seq });
  await ben("listThreads");
  await ben("setPreferences", { ...at, muted: true });
  await ben("pullList", { list: "conversations" });
  await ann("readBy", it);
  await ben("typing", at);
  await ben("react", { ...it, emoji: "👍" });
  const { reportId } = await ben("report", { ...it, reason: "spam" });
  await backend("listReports", { state: "open", limit: count });
  await backend("actOnReport", { reportId });
  await backend("resolveReport", { reportId });
  await ann("pin", it);
  await ann("edit", { ...it, text: `${text.slice(2)}!`.toWellFormed() });
  await ann("recall", it);

  const stream = { ...at, seq: (await untimed("send", message(at, "", { streaming: true }))).seq };
  await ann("appendStream", { ...stream, text });
  await ann("finishStream", stream);
  const { url, attachmentId } = await ann("createUpload", { ...at, name: "a.txt", size: Buffer.byteLength(text) });
  await (await fetch(url, { method: "PUT", body: text })).arrayBuffer();
  const file = { ...at, seq: (await untimed("send", message(at, "", { type: "file", attachmentId }))).seq };
  await ben("getDownloadUrl", file);
  await backend("getDownloadUrl", file);
  const avatars = [`tidings:${attachmentId}`];
  await ben("getAvatarUrls", { avatars });
  await backend("getAvatarUrls", { avatars });
}

/** What a group's owner and the backend both do. */
async function manage(call: Call, at: object, userIds: string[], userId: string): Promise<void> {
  await call("updateConversation", { ...at, settings: { name: randomUUID() } });
  await call("listMembers", { ...at, limit: userIds.length });
  await call("setRole", { ...at, userId, role: "admin" });
  await call("silence", { ...at, userId });
  await call("removeMembers", { ...at, userIds });
  await call("addMembers", { ...at, userIds });
  await call("ban", { ...at, userIds });
  await call("unban", { ...at, userIds });
  await call("getLobby", { conversationId: "lobby:main" });
  await call("closeConversation", at);
}

const usersOf = ({ count }: Size) => Array.from({ length: count - 1 }, (_, i) => `member-${i}`);
const idOf = ({ conversationId }: { conversationId: string }) => ({ conversationId });

export async function chatRound(participants: Participants, size: Size): Promise<void> {
  const { ann, ben, benId } = participants;
  const userIds = usersOf(size);
  await userCalls(participants, userIds);
  const at = idOf(await ann("createGroup", { memberIds: userIds }));
  await ann("invite", { ...at, userIds: [benId] });
  await ben("join", at);
  await messages(participants, at, size);
  await ben("leave", at);
  await manage(ann, at, userIds, userIds[0]!);
  await ann("createRoom", { memberIds: userIds });
}

/** What the console's screens call. */
async function consoleCalls(backend: Call, userId: string, { text, count }: Size): Promise<void> {
  await backend("getTraffic");
  await backend("getHealth");
  await backend("findUsers", { query: "member", limit: count });
  await backend("findConversations", { kind: "group", limit: count });
  await backend("listUserConversations", { userId, limit: count });
  await backend("listDevices", { userId });
  await backend("getWordFilter");
  await backend("tryWordFilter", { text, words: ["spam"] });
  await backend("createConsoleLink", { name: "operator", role: "viewer" });
  await backend("listOperatorSessions", { limit: count });
  await backend("signOutOperator", { name: "operator" });
  await backend("listAudit", { limit: count });
}

export async function adminRound({ backend, annId }: Participants, size: Size): Promise<void> {
  const { text, count } = size;
  const userIds = usersOf(size);
  const at = idOf(await backend("createGroup", { memberIds: userIds }));
  await backend("deleteConversation", idOf(await backend("createRoom", { memberIds: userIds })));
  await backend("createLobby");
  const { seq, messageId } = await backend("send", message(at, text));
  await backend("findMessage", { messageId });
  await backend("pin", { ...at, seq });
  await backend("edit", { ...at, seq, text: "corrected" });
  await backend("recall", { ...at, seq });
  await backend("sendToMany", { userIds, message: message({}, "a notice") });
  await backend("sendBatch", {
    messages: userIds.map((senderId) => ({ senderId, message: message(at, "one of many") })),
  });
  await backend("pull", { ...at, limit: count });
  await backend("getMessages", { ...at, seqs: [1, 2] });
  await backend("search", { ...at, query: "many" });
  await backend("getConversation", at);
  await backend("broadcast", { text });
  await manage(backend, at, userIds, userIds[0]!);
  await backend("listAll", { kind: "group", limit: count });
  await backend("updateProfile", { userId: annId, name: randomUUID() });
  await backend("getProfiles", { userIds });
  await backend("getUser", { userId: annId });
  await backend("listSanctioned", { state: "silenced", limit: count });
  await backend("listUsers", { limit: count });
  await backend("exportUser", { userId: annId });
  await backend("listJobs", { limit: count });
  await backend("explain", { userId: userIds[0], messageId });
  await backend("getUserActivity", { userId: annId });
  await backend("listProviders");
  await backend("testNotification", { userId: annId });
  await backend("listDeadLetters", { limit: count });
  await backend("retryDeadLetters", { ids: [] });
  await backend("dropDeadLetters", { ids: [] });
  await backend("getFeedStatus");
  await backend("getPresence", { userIds });
  await backend("countOnline");
  await backend("listOnline", { limit: count });
  await backend("listSessions", { userId: annId });
  await consoleCalls(backend, annId, size);
}

/** All but the last wait about a second by design, until they hold on every node. That one needs a provider. */
export const UNTIMED_METHODS = ["signOut", "setWordFilter", "banUser", "silenceUser", "eraseUser", "registerDevice"];
