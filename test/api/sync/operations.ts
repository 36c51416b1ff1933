// What a random run can do. Each operation changes the server and the model alike.
import { expire } from "../../support/aging.js";
import type { Shown } from "../../support/device.js";
import { app, type Fixture } from "./fixture.js";
import type { Place } from "./model.js";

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

const send: Operation = async ({ user, other, number, place }, fixture) => {
  const [text, mentions] = [`text ${number}`, number % 4 ? [] : [other]];
  const { seq } = await fixture.as(user).send(place.id, text, { mentions });
  place.messages.push({ seq, senderId: user, text, recalled: false, mentions });
  [place.head, place.hasHadMessage] = [seq, true];
};

const blank = (message: Shown) => Object.assign(message, { text: "", recalled: true });
const isOpenGroup = ({ id, isClosed }: Place) => !isClosed && !id.startsWith("private");

/** Each with its weight. One that is refused must change nothing. */
export const OPERATIONS: Record<string, [number, Operation]> = {
  send: [14, send],
  sendPrivate: [6, (choice, fixture) => send({ ...choice, place: fixture.chatOf(choice.user, choice.other) }, fixture)],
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
    async ({ place, number }, { backend, server, guest }) => {
      if (!isOpenGroup(place)) return;
      const members = { conversationId: place.id, userIds: [guest.id] };
      await backend.call("addMembers", members);
      const text = `guest ${number}`;
      const { seq } = await server.admin({ app, as: guest.id }).send(place.id, text);
      place.messages.push({ seq, senderId: guest.id, text, recalled: false, mentions: [] });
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
