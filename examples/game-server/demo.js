// Plays both players' clients: they enter the lobby, are matched, chat in their room, and play.
import { Tidings } from "@tidings/client";

const { TIDINGS_WS_URL: url = "ws://127.0.0.1:7700/ws", PORT = "3000" } = process.env;

async function post(userId, path, body = {}) {
  const headers = { "x-session": `${userId}-demo-session`, "content-type": "application/json" };
  const response = await fetch(`http://127.0.0.1:${PORT}${path}`, {
    method: "POST",
    headers,
    body: JSON.stringify(body),
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

/** Only the backend can send a `notice`, so no player can forge one. */
const nextNotice = (chat, prefix) =>
  new Promise((resolve) =>
    chat.on("message", (message) => {
      if (message.type === "notice" && message.conversationId.startsWith(prefix)) resolve(message);
    }),
  );

async function play(userId, move) {
  const chat = new Tidings({ url, token: async () => (await post(userId, "/chat-token")).token });
  await chat.conversation("lobby:main").join();
  const [started, announced] = [nextNotice(chat, "room:"), nextNotice(chat, "lobby:")];
  await post(userId, "/queue");

  const room = chat.conversation((await started).conversationId);
  const ended = nextNotice(room, "room:");
  await room.send("Good luck!");
  await post(userId, "/moves", { conversationId: room.id, move });
  console.log(`${userId} reads in the room: ${(await ended).text}`);
  console.log(`${userId} reads in the lobby: ${(await announced).text}`);
  await chat.close();
}

await Promise.all([play("alice", "paper"), play("bob", "rock")]);
