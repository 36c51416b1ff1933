// How blocks, `friendsOnly`, a silence and `usersMay` govern each method of a user. A new method needs a row here.
import { randomUUID } from "node:crypto";
import { at, sendFile } from "../../support/content.js";
import type { Caller } from "../../support/index.js";
import { idsIn, itemsOf, listed } from "../../support/users.js";
import type { Scene } from "./scene.js";

export interface Row {
  /** Prepares a call that succeeds while nothing stands in its way, and gives its params. */
  arrange: (scene: Scene) => object | Promise<object>;
  /** What stops it from reaching or watching Tess. Or else why nothing needs to. */
  consent: "blocks and friendship" | "blocks" | `exempt: ${string}`;
  /** Whether a call that succeeded has reached or watched her. Without it, success means that it has. */
  hasReached?: (scene: Scene, result: any, params: any) => boolean | Promise<boolean>;
  silenced: "refused" | "allowed";
  usersMay?: string;
}

type Arrange = Row["arrange"];

const fixed =
  (params: object = {}): Arrange =>
  () =>
    params;
const toTess =
  (more: object = {}): Arrange =>
  ({ tess }) => ({ userId: tess.id, ...more });
const aboutTess: Arrange = ({ tess }) => ({ userIds: [tess.id] });
const withTess: Arrange = ({ tess }) => ({ memberIds: [tess.id] });

/** A message of Pat's in their private chat. */
const message =
  (more: object = {}, options: object = {}): Arrange =>
  async ({ pat, tess }) => ({ ...at(await pat.send(tess.id, "hi", options)), ...more });
const inChat =
  (more: object = {}): Arrange =>
  async ({ pat, tess }) => ({ conversationId: (await pat.send(tess.id, "hi")).conversationId, ...more });

const groupOf = async ({ pat, backend }: Scene, memberIds: string[]) => ({
  conversationId: await backend.createGroup(memberIds, { ownerId: pat.id }),
});
/** A group of Pat's that has Tess in it. */
const inGroup =
  (more: Arrange = fixed()): Arrange =>
  async (scene) => ({ ...(await groupOf(scene, [scene.tess.id])), ...(await more(scene)) });
const intoGroup: Arrange = async (scene) => ({ ...(await groupOf(scene, [])), userIds: [scene.tess.id] });

const befriended =
  (more: object = {}): Arrange =>
  async ({ pat, tess }) => {
    await pat.call("requestFriend", { userId: tess.id });
    await tess.call("requestFriend", { userId: pat.id });
    return { userId: tess.id, ...more };
  };

const tessIsIn: Row["hasReached"] = async ({ tess }, result, params) =>
  (await listed(tess)).includes(result.conversationId ?? params.conversationId);
const seesTess: Row["hasReached"] = (_scene, { items: [presence] }) => presence.online || presence.lastSeenAt > 0;

const BOTH = "blocks and friendship";
const writes = (arrange: Arrange, more: Partial<Row> = {}): Row => ({
  arrange,
  consent: BOTH,
  silenced: "refused",
  ...more,
});
const own = (arrange: Arrange = fixed()): Row => ({
  arrange,
  consent: "exempt: it concerns only the caller, or what they were sent",
  silenced: "allowed",
});
const withdraws = (arrange: Arrange): Row => ({
  arrange,
  consent: "exempt: it only takes something back",
  silenced: "allowed",
});
const moderates = (arrange: Arrange): Row => ({
  arrange,
  consent: "exempt: a block is no shield from a group's moderators",
  silenced: "refused",
});

export const ROWS: Record<string, Row> = {
  send: writes(({ tess }) => ({ to: tess.id, clientId: randomUUID(), text: "hi" }), { usersMay: "startPrivate" }),
  pull: own(inChat()),
  search: own(inChat({ query: "hi" })),
  getMessages: own(inChat({ seqs: [1] })),
  edit: writes(message({ text: "changed" })),
  recall: withdraws(message()),
  react: writes(message({ emoji: "👎" }), { usersMay: "react" }),
  pin: writes(message()),
  appendStream: writes(message({ text: "more" }, { streaming: true })),
  finishStream: writes(message({ text: "hi, and more" }, { streaming: true })),
  typing: writes(inChat()),
  createUpload: writes(inChat({ name: "a.txt", size: 1 }), { usersMay: "upload" }),
  getDownloadUrl: own(async ({ pat, tess }) =>
    at(await sendFile(tess, (await tess.send(pat.id, "a file:")).conversationId, "bytes")),
  ),

  listConversations: {
    async arrange({ pat, tess }) {
      await tess.call("markRead", at(await pat.send(tess.id, "hi")));
      return {};
    },
    consent: "blocks",
    hasReached: (_scene, { items }) => items[0].peerReadSeq > 0,
    silenced: "allowed",
  },
  getConversation: {
    async arrange({ pat, tess }) {
      const sent = at(await pat.send(tess.id, "hi"));
      await tess.call("markRead", sent);
      return { conversationId: sent.conversationId };
    },
    consent: "blocks",
    hasReached: (_scene, { peerReadSeq, peerDeliveredSeq }) => peerReadSeq > 0 || peerDeliveredSeq > 0,
    silenced: "allowed",
  },
  getUnreadTotal: own(),
  markRead: {
    arrange: async ({ pat, tess }) => at(await tess.send(pat.id, "hi")),
    consent: "blocks",
    hasReached: async ({ tess }, _result, { conversationId }) =>
      (await tess.call("getConversation", { conversationId })).peerReadSeq > 0,
    silenced: "allowed",
  },
  listThreads: own(),
  followThread: own(async ({ pat, tess }) => {
    const { conversationId, seq } = await tess.send(pat.id, "hi");
    return { conversationId, threadSeq: seq };
  }),
  readBy: {
    async arrange(scene) {
      const sent = at(await scene.pat.send((await groupOf(scene, [scene.tess.id])).conversationId, "hi"));
      await scene.tess.call("markRead", sent);
      return sent;
    },
    consent: "blocks",
    hasReached: (_scene, { items, count }) => items.length > 0 || count > 0,
    silenced: "allowed",
  },
  setPreferences: own(inChat({ muted: true })),
  sync: {
    async arrange({ pat, tess }) {
      const sent = at(await pat.send(tess.id, "hi"));
      const { token } = await pat.call("sync");
      await tess.call("markRead", sent);
      return { token };
    },
    consent: "blocks",
    hasReached: (_scene, result) => /"peerReadSeq":[1-9]/.test(JSON.stringify(result)),
    silenced: "allowed",
  },
  pullList: own(fixed({ list: "blocks" })),

  createGroup: writes(withTess, { hasReached: tessIsIn, usersMay: "createGroup" }),
  createRoom: writes(withTess, { hasReached: tessIsIn, usersMay: "createRoom" }),
  updateConversation: moderates(inGroup(fixed({ settings: { name: "Renamed" } }))),
  addMembers: writes(intoGroup, { hasReached: tessIsIn, usersMay: "addMembers" }),
  removeMembers: moderates(inGroup(aboutTess)),
  invite: writes(intoGroup, {
    hasReached: async ({ tess }) => (await idsIn(tess, "invitations")).length > 0,
    usersMay: "addMembers",
  }),
  join: {
    arrange: async ({ tess }) => ({ conversationId: await tess.createGroup([], { open: true }) }),
    consent: "exempt: a group's joinPolicy and bans say who may come",
    silenced: "refused",
  },
  leave: withdraws(inGroup()),
  listMembers: { arrange: inGroup(), consent: "exempt: both are in the group", silenced: "allowed" },
  setRole: writes(inGroup(toTess({ role: "owner" })), { consent: "blocks" }),
  silence: moderates(inGroup(toTess())),
  ban: moderates(inGroup(aboutTess)),
  unban: moderates(inGroup(aboutTess)),
  closeConversation: moderates(inGroup()),
  getLobby: own(fixed({ conversationId: "lobby:main" })),

  getAvatarUrls: {
    ...own(fixed({ avatars: [`tidings:${"0".repeat(32)}`] })),
    consent: "exempt: a profile is public in its app",
  },
  watchProfiles: {
    arrange: aboutTess,
    consent: "exempt: a profile is public in its app, and a block withholds only its changes",
    silenced: "allowed",
  },
  getProfiles: { arrange: aboutTess, consent: "exempt: a profile is public in its app", silenced: "allowed" },
  updateProfile: { ...own(fixed({ name: "Pat" })), silenced: "refused", usersMay: "updateProfile" },
  requestFriend: writes(toTess(), { consent: "blocks", usersMay: "requestFriend" }),
  acceptFriend: {
    async arrange({ pat, tess }) {
      await tess.call("requestFriend", { userId: pat.id });
      return { userId: tess.id };
    },
    consent: "blocks",
    silenced: "refused",
  },
  declineFriend: withdraws(toTess()),
  removeFriend: withdraws(befriended()),
  setRemark: own(befriended({ remark: "note" })),
  block: withdraws(toTess()),
  unblock: withdraws(toTess()),
  report: own(toTess({ reason: "spam" })),

  getPresence: { arrange: aboutTess, consent: BOTH, hasReached: seesTess, silenced: "allowed" },
  hidePresence: own(fixed({ hidden: true })),
  registerDevice: own(fixed({ deviceId: "phone", provider: "fcm", token: "device-token" })),
  unregisterDevice: own(fixed({ deviceId: "phone" })),
  setNotifications: own(fixed({ previews: true })),

  hello: own(({ token }) => ({ token })),
  renewToken: own(({ token }) => ({ token })),
  ping: own(),
  ack: {
    ...own(async ({ pat, tess }) => ({ items: [at(await tess.send(pat.id, "hi"))] })),
    consent: "exempt: its mark is read as getConversation's row has it",
  },
  watchPresence: { arrange: aboutTess, consent: BOTH, hasReached: seesTess, silenced: "allowed" },
};

/** What a row's call gets in these tests even though nothing stands in its way. */
export const USUAL_REFUSALS: Record<string, string> = { hello: "ALREADY_SIGNED_IN", registerDevice: "NOT_CONFIGURED" };

export const memberIdsOf = async (caller: Caller, conversationId: string, state = "member"): Promise<string[]> =>
  (await itemsOf(caller, "listMembers", { conversationId, state })).map(({ userId }) => userId);
