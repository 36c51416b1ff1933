// Who judges each text field of each `Chat` request. A new field needs a row here.
import { randomUUID } from "node:crypto";
import { at, messageAt, openStream, type party, upload } from "../../support/content.js";

type Party = Awaited<ReturnType<typeof party>>;

/** Alice writes `text` into the field. It gives what another user then reads there. */
type Write = (people: Party, text: string) => Promise<string>;

export interface JudgedField {
  write: Write;
  /** `refuses` is for a text that cannot be masked. `ignores` is for one that programs read, and not people. */
  filter: "masks" | "refuses" | "ignores";
  /** The `method` of the hook's question. A stream's later text has none: with a hook, users may not stream. */
  question?: string;
}

const base64 = (text: string) => Buffer.from(text).toString("base64");
const plain = (data: string) => Buffer.from(data, "base64").toString();

/** How a value goes into a request, and comes out of what was stored. */
type Form = [put: (text: string) => object, get: (stored: any) => string];
const field = (name: string): Form => [(text) => ({ [name]: text }), (stored) => stored[name]];
const DATA: Form = [(text) => ({ data: base64(text) }), ({ data }) => plain(data)];
const MENTIONS: Form = [(text) => ({ mentions: [text] }), ({ mentions }) => mentions[0]];

const send =
  ([put, get]: Form): Write =>
  async ({ alice, bob, conversationId }, text) =>
    get(await messageAt(bob, await alice.send(conversationId, "hi", put(text))));

const edit =
  ([put, get]: Form): Write =>
  async ({ alice, bob, conversationId }, text) => {
    const place = at(await alice.send(conversationId, "hi"));
    await alice.call("edit", { ...place, text: "ho", ...put(text) });
    return get(await messageAt(bob, place));
  };

const stream =
  (method: string): Write =>
  async ({ alice, bob, conversationId }, text) => {
    const place = await openStream(alice, conversationId);
    await alice.call(method, { ...place, text });
    await alice.call("finishStream", place);
    return (await messageAt(bob, place)).text;
  };

const file =
  ([put, get]: Form): Write =>
  async ({ alice, bob, conversationId }, text) => {
    const { attachmentId } = await upload(alice, conversationId, "x", put(text));
    return get((await messageAt(bob, await alice.send(conversationId, "", { attachmentId }))).attachment);
  };

const react: Write = async ({ alice, bob, conversationId }, emoji) => {
  const place = at(await bob.send(conversationId, "hi"));
  await alice.call("react", { ...place, emoji });
  return (await messageAt(bob, place)).reactions[0].emoji;
};

const openChat: Write = async ({ alice, bob, bobId }, about) => {
  const { conversationId } = await alice.send(bobId, "hi", { about });
  return (await bob.call("getConversation", { conversationId })).about;
};

const greet: Write = async ({ alice, bob, bobId }, text) => {
  await alice.call("requestFriend", { userId: bobId, text });
  return (await bob.call("pullList", { list: "friendRequests" })).items[0].friendRequest.text;
};

const profile =
  ([put, get]: Form): Write =>
  async ({ alice, bob, aliceId }, text) => {
    await alice.call("updateProfile", put(text));
    return get((await bob.call("getProfiles", { userIds: [aliceId] })).items[0]);
  };

const settings =
  (method: string, [put, get]: Form, isNested = true): Write =>
  async (people, text) => {
    const { alice, bob, bobId, conversationId } = people;
    const target =
      method === "updateConversation" ? { conversationId } : { memberIds: [bobId], clientId: randomUUID() };
    const result = await alice.call(method, { ...target, ...(isNested ? { settings: put(text) } : put(text)) });
    const { created, updated } = (await bob.history(result.conversationId ?? conversationId)).at(-1);
    return get((created ?? updated).settings);
  };

const masked = (write: Write, question?: string): JudgedField => ({ write, filter: "masks", question });
const hookOnly = (write: Write, question: string): JudgedField => ({ write, filter: "ignores", question });

const settingsRows = (method: string) => ({
  [`${method}.settings.name`]: masked(settings(method, field("name")), method),
  [`${method}.settings.avatar`]: hookOnly(settings(method, field("avatar")), method),
  [`${method}.settings.data`]: hookOnly(settings(method, DATA), method),
});

export const JUDGED: Record<string, JudgedField> = {
  "send.text": masked(send(field("text")), "send"),
  "send.type": hookOnly(send(field("type")), "send"),
  "send.clientId": hookOnly(send(field("clientId")), "send"),
  "send.data": hookOnly(send(DATA), "send"),
  "send.mentions": hookOnly(send(MENTIONS), "send"),
  "send.about": { write: openChat, filter: "refuses", question: "send" },
  "edit.text": masked(edit(field("text")), "edit"),
  "edit.data": hookOnly(edit(DATA), "edit"),
  "edit.mentions": hookOnly(edit(MENTIONS), "edit"),
  "appendStream.text": masked(stream("appendStream")),
  "finishStream.text": masked(stream("finishStream")),
  "react.emoji": { write: react, filter: "refuses", question: "react" },
  "createUpload.name": masked(file(field("name")), "createUpload"),
  "createUpload.contentType": hookOnly(file(field("contentType")), "createUpload"),
  "requestFriend.text": masked(greet, "requestFriend"),
  "updateProfile.name": masked(profile(field("name")), "updateProfile"),
  "updateProfile.avatar": hookOnly(profile(field("avatar")), "updateProfile"),
  "updateProfile.data": hookOnly(profile(DATA), "updateProfile"),
  "createGroup.name": masked(settings("createGroup", field("name"), false), "createGroup"),
  "createRoom.name": masked(settings("createRoom", field("name"), false), "createRoom"),
  ...settingsRows("createGroup"),
  ...settingsRows("createRoom"),
  ...settingsRows("updateConversation"),
};

/** The fields that nothing judges, by the reason. A name with no method stands for that field of every request. */
export const NOT_JUDGED = {
  "It names a conversation, a user or an upload": [
    "conversationId",
    "to",
    "userId",
    "userIds",
    "memberIds",
    "attachmentId",
    "getAvatarUrls.avatars",
    "send.forwardOf.conversationId",
    "createUpload.about",
  ],
  "The server gave it": ["cursor", "sync.token"],
  "It is one of a few choices": [
    "settings.joinPolicy",
    "listConversations.kind",
    "listMembers.state",
    "pullList.list",
    "setRole.role",
  ],
  "Only the backend may give it": [
    "createGroup.id",
    "createGroup.ownerId",
    "createRoom.id",
    "createRoom.ownerId",
    "updateProfile.backendData",
  ],
  "It is a note among moderators, which must be able to quote the offence": ["ban.reason", "silence.reason"],
  "No other user reads it": [
    "createGroup.clientId",
    "createRoom.clientId",
    "setRemark.remark",
    "report.reason",
    ...["query", "senderId", "type"].map((name) => `search.${name}`),
    "deviceId",
    ...["provider", "token", "p256dh", "auth", "environment"].map((name) => `registerDevice.${name}`),
  ],
};
