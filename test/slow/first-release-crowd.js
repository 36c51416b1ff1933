// Users of the SDK of release 0.1.0, who write to each other until they are told to stop. upgrade.test.ts forks it.
import { setTimeout as sleep } from "node:timers/promises";

const PAUSE_MS = 100;
const { sdkPath, users, groupId } = JSON.parse(process.argv[2]);
const { Tidings } = await import(sdkPath);

const state = { acknowledged: [], heard: {}, errors: [] };
let isWriting = true;

const clients = users.map(({ userId, url, token }) => {
  const chat = new Tidings({ url, token, reconnect: { firstMs: 100, maxMs: 500 } });
  const heard = (state.heard[userId] = []);
  chat.on("message", ({ conversationId, seq, text }) => heard.push({ conversationId, seq, text }));
  chat.on("error", ({ reason, message }) => state.errors.push({ reason, message }));
  return chat;
});
await Promise.all(clients.map(({ ready }) => ready));

async function write(chat, conversation) {
  for (let count = 1; isWriting; count++) {
    const text = `${chat.userId} says ${count}`;
    const { seq } = await conversation.send(text);
    state.acknowledged.push({ conversationId: conversation.id, seq, text });
    if (count % 10 === 0) await conversation.markRead(seq, { timeoutMs: 60_000 });
    await sleep(PAUSE_MS);
  }
}

const writing = Promise.all(
  clients.flatMap((chat, index) => [
    write(chat, chat.with(users[(index + 1) % users.length].userId)),
    write(chat, chat.conversation(groupId)),
  ]),
);

const clientOf = (userId) => clients.find((chat) => chat.userId === userId);
const commands = {
  count: () => state.acknowledged.length,
  state: () => state,
  async stopWriting() {
    isWriting = false;
    await writing;
  },
  send: (userId, conversationId, text) => clientOf(userId).conversation(conversationId).send(text),
  describe(userId, conversationId) {
    const { info, messages } = clientOf(userId).conversation(conversationId);
    return { info, texts: messages.map(({ text }) => text) };
  },
};
process.on("message", async ([name, ...args]) => process.send({ result: await commands[name](...args) }));
process.on("disconnect", () => process.exit());
process.send({});
