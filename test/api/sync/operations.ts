// What a random run can do. Each operation changes the server and the model alike.
import { expire } from "../../support/aging.js";
import type { Shown } from "../../support/device.js";
import { app, type Fixture } from "./fixture.js";
import { addMessage, follow, type Place } from "./model.js";

/** One step's random choices. `user` acts, on `other` or in `place`. */
interface Choice {
  user: string;
  other: string;
  number: number;
  place: Place;
  message: Place["messages"][number] | undefined;
  ask: (method: string, params?: object) => Promise<any>;
}

type Operation = (choice: Choice, fixture: Fixture) => unknown;

const relation =
  (method: string, params: object = {}): Operation =>
  async ({ user, other }, fixture) => {
    await fixture.as(user).call(method, { userId: other, ...params });
    if (method === "block") fixture.blocks.add(`${user} ${other}`);
    if (method === "unblock") fixture.blocks.delete(`${user} ${other}`);
    await fixture.readHead(fixture.chatOf(user, other));
  };

async function sendWith({ user, other, number, place }: Choice, fixture: Fixture, more: object = {}): Promise<void> {
  const [text, mentions] = [`text ${number}`, number % 4 ? [] : [other]];
  const { seq } = await fixture.as(user).send(place.id, text, { mentions, ...more });
  addMessage(place, { seq, senderId: user, text, recalled: false, mentions, ...more }, fixture.blocks);
}

const send: Operation = (choice, fixture) => sendWith(choice, fixture);

/** One of a conversation's first or last roots, so that threads grow, and some are hidden from those who came later. */
const rootIn = ({ place, number }: Pick<Choice, "place" | "number">) =>
  place.messages.filter(({ threadSeq }) => !threadSeq).at(number % 3 ? 0 : -1)?.seq;

/** It acts in a conversation of the user's that has messages, or else it would seldom find a root. */
const inThread =
  (operation: (choice: Choice, threadSeq: number, fixture: Fixture) => unknown): Operation =>
  (choice, fixture) => {
    const places = fixture.places.filter(({ joined, messages }) => joined.has(choice.user) && messages.length > 0);
    const place = places.includes(choice.place) ? choice.place : places[choice.number % Math.min(4, places.length)];
    const threadSeq = place && rootIn({ ...choice, place });
    return threadSeq && operation({ ...choice, place }, threadSeq, fixture);
  };

const blank = (message: Shown) => Object.assign(message, { text: "", recalled: true });
const isOpenGroup = ({ id, isClosed }: Place) => !isClosed && !id.startsWith("private");

/** Each with its weight. One that is refused must change nothing. */
export const OPERATIONS: Record<string, [number, Operation]> = {
  send: [14, send],
  sendPrivate: [6, (choice, fixture) => send({ ...choice, place: fixture.chatOf(choice.user, choice.other) }, fixture)],
  reply: [
    16,
    inThread((choice, threadSeq, fixture) =>
      sendWith(choice, fixture, { threadSeq, ...(choice.number % 5 === 0 && { alsoToTimeline: true }) }),
    ),
  ],
  followThread: [
    3,
    inThread(async ({ user, place, number }, threadSeq, fixture) => {
      const remove = number % 2 === 0;
      await fixture.as(user).call("followThread", { conversationId: place.id, threadSeq, remove });
      if (remove) place.follows.delete(`${user} ${threadSeq}`);
      else follow(place, user, threadSeq, place.head);
    }),
  ],
  readThread: [
    3,
    inThread(async ({ user, place, number }, threadSeq, fixture) => {
      const seq = number % (place.head + 3);
      await fixture.as(user).call("markRead", { conversationId: place.id, threadSeq, seq });
      const readSeq = place.follows.get(`${user} ${threadSeq}`);
      if (readSeq !== undefined)
        place.follows.set(`${user} ${threadSeq}`, Math.max(readSeq, Math.min(seq, place.head)));
    }),
  ],
  edit: [
    3,
    async ({ place, message, number }, { backend }) => {
      const { seq } = await backend.call("edit", {
        conversationId: place.id,
        seq: message?.seq,
        text: `edit ${number}`,
      });
      if (seq) Object.assign(message!, { text: `edit ${number}`, editedSeq: (place.head = seq) });
    },
  ],
  recall: [
    3,
    async ({ ask, message }) => {
      await ask("recall", { seq: message?.seq });
      blank(message!);
    },
  ],
  moderate: [
    3,
    async ({ place, number }, { backend }) => {
      const message = place.messages[number % place.messages.length];
      if (!message) return;
      place.head = (await backend.call("recall", { conversationId: place.id, seq: message.seq })).seq || place.head;
      blank(message);
    },
  ],
  visit: [
    3,
    async ({ place, number }, { backend, server, guest, blocks }) => {
      if (!isOpenGroup(place)) return;
      const members = { conversationId: place.id, userIds: [guest.id] };
      // An open history lets the guest reply to an earlier message.
      const threadSeq = number % 2 ? rootIn({ place, number }) : undefined;
      const setHistory = (openHistory: boolean) =>
        threadSeq && backend.call("updateConversation", { conversationId: place.id, settings: { openHistory } });
      await setHistory(true);
      await backend.call("addMembers", members);
      await setHistory(false);
      const text = `guest ${number}`;
      const { seq } = await server.admin({ app, as: guest.id }).send(place.id, text, { threadSeq });
      addMessage(place, { seq, senderId: guest.id, text, recalled: false, mentions: [], threadSeq }, blocks);
      place.head = (await backend.call("removeMembers", members)).seq;
      guest.visited.add(place);
    },
  ],
  erase: [
    1,
    async (_choice, fixture) => {
      const { id, visited } = fixture.guest;
      if (visited.size < 2) return;
      await fixture.backend.call("eraseUser", { userId: id });
      for (const place of visited) {
        place.messages.filter(({ senderId }) => senderId === id).forEach(blank);
        if (!place.isClosed) await fixture.readHead(place);
      }
      fixture.guest = fixture.newGuest();
    },
  ],
  expire: [
    2,
    async ({ place, number }, { server }) => {
      const seq = place.messages[number % place.messages.length]?.seq;
      if (!seq) return;
      await expire(server, place.id, seq);
      place.messages = place.messages.filter((each) => each.seq > seq);
    },
  ],
  reuse: [
    1,
    async ({ user, other, place }, fixture) => {
      if (!place.isClosed) return;
      const [kind, id] = place.id.split(":");
      const request = { id, ownerId: user, memberIds: [other], open: true };
      await fixture.backend.call(kind === "group" ? "createGroup" : "createRoom", request);
      await fixture.readHead(place);
      Object.assign(place, { messages: [], isClosed: false });
      for (const userId of [user, other]) place.joined.set(userId, place.head);
    },
  ],
  react: [1, ({ ask, message }) => ask("react", { seq: message?.seq, emoji: "👍" })],
  rename: [1, ({ ask, number }) => ask("updateConversation", { settings: { name: `name ${number}` } })],
  markRead: [
    5,
    async ({ ask, user, place, number }) => {
      const seq = number % (place.head + 3);
      await ask("markRead", { seq });
      place.read.set(user, Math.max(place.read.get(user) ?? 0, Math.min(seq, place.head)));
    },
  ],
  prefer: [
    2,
    ({ ask, number }) => ask("setPreferences", { [["pinned", "muted", "hidden"][number % 3]!]: number % 4 > 0 }),
  ],
  clear: [
    1,
    async ({ ask, user, place }) => {
      await ask("setPreferences", { clear: true });
      place.cleared.set(user, place.head);
    },
  ],
  create: [
    1,
    ({ user, other, number }, fixture) => fixture.create(number % 2 ? "createGroup" : "createRoom", user, [other]),
  ],
  join: [
    4,
    async ({ other, place }, fixture) => {
      place.head = (await fixture.as(other).call("join", { conversationId: place.id })).maxSeq;
      if (!place.joined.has(other)) place.joined.set(other, place.head);
    },
  ],
  invite: [1, ({ ask, other }) => ask("invite", { userIds: [other] })],
  leave: [
    1,
    async ({ ask, user, place }, fixture) => {
      const { seq } = await ask("leave");
      // The last to leave a group closes it, with one more event that they do not see.
      const isClosing = place.joined.size === 1 && place.id.startsWith("group");
      fixture.remove(place, [user], isClosing ? seq - 1 : seq);
      place.isClosed = isClosing;
    },
  ],
  remove: [
    2,
    async ({ ask, other, place }, fixture) =>
      fixture.remove(place, [other], (await ask("removeMembers", { userIds: [other] })).seq),
  ],
  close: [
    2,
    async ({ ask, place }, fixture) => {
      fixture.remove(place, fixture.userIds, (await ask("closeConversation")).seq);
      place.isClosed = true;
    },
  ],
  requestFriend: [3, relation("requestFriend", { text: "hello" })],
  declineFriend: [1, relation("declineFriend")],
  removeFriend: [1, relation("removeFriend")],
  block: [1, relation("block")],
  unblock: [2, relation("unblock")],
  disconnect: [6, ({ number }, { devices }) => devices[number % devices.length]!.disconnect()],
  connect: [5, ({ number }, fixture) => fixture.connect(fixture.devices[number % fixture.devices.length]!)],
  listen: [4, ({ number }, { devices }) => devices[number % devices.length]!.listen()],
};
