// Plays both people's pages: Bob asks about Alice's bike, and buys it.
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

const connect = (userId) => new Tidings({ url, token: async () => (await post(userId, "/chat-token")).token });
const offerIn = ({ data }) => JSON.parse(new TextDecoder().decode(data));
const nextOfType = (conversation, type) =>
  new Promise((resolve) => conversation.on("message", (message) => message.type === type && resolve(message)));

const [alice, bob] = [connect("alice"), connect("bob")];
await Promise.all([alice.ready, bob.ready]);
const selling = alice.with("bob", { about: "bike" });
const buying = bob.with("alice", { about: "bike" });
const offered = nextOfType(selling, "offer");
const sold = nextOfType(buying, "notice");

// The backend sends the first message. From then on the two write to each other directly.
await post("bob", "/listings/bike/questions", { text: "Does it have a bell?" });
await selling.send("Yes, and new brakes.");

await post("bob", "/listings/bike/offers", { price: 80 });
await post("alice", `/listings/bike/offers/${offerIn(await offered).offerId}/accept`);
await sold;

for (const message of buying.messages) {
  const state = message.type === "offer" ? ` (${offerIn(message).state})` : "";
  console.log(`${message.senderId || "marketplace"}: ${message.text}${state}`);
}

// Bob has read it all and Alice has not, so only she is sent an e-mail.
await buying.markRead();
await Promise.all([alice.close(), bob.close()]);
