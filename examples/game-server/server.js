// A game's backend: it pairs players for rock, paper, scissors, gives each match a room, and tells the lobby who won.
import { randomUUID } from "node:crypto";
import { signToken, TidingsBackend } from "@tidings/backend";
import express from "express";

const { TIDINGS_JWT_SECRET: secret, TIDINGS_API_KEY: apiKey } = process.env;
const { TIDINGS_GRPC_ADDRESS: address = "127.0.0.1:7702", PORT = "3000" } = process.env;
if (!secret) throw new Error("Set TIDINGS_JWT_SECRET to the same value as the Tidings server has.");

const MATCH_MS = 10 * 60_000;
const BEATS = new Map(Object.entries({ rock: "scissors", paper: "rock", scissors: "paper" }));

const tidings = new TidingsBackend({ address, apiKey });
const announce = (conversationId, clientId, text) =>
  tidings.admin.send({ conversationId, clientId, type: "notice", text });

// These stand for your own login and game state.
const sessions = new Map(["alice", "bob"].map((userId) => [`${userId}-demo-session`, userId]));
const matches = new Map();
let waitingId;

async function startMatch(playerIds) {
  // With no owner the room is managed, so nobody can join, leave or invite. It closes by itself if this process dies.
  const { conversationId } = await tidings.admin.createRoom({
    id: `match-${randomUUID()}`,
    name: playerIds.join(" against "),
    memberIds: playerIds,
    settings: { endsAt: Date.now() + MATCH_MS },
  });
  matches.set(conversationId, { playerIds, moves: new Map() });
  setTimeout(() => matches.delete(conversationId), MATCH_MS);
  await announce(conversationId, "start", "Rock, paper or scissors?");
}

function resultOf([[oneId, oneMove], [otherId, otherMove]]) {
  if (oneMove === otherMove) return `${oneId} and ${otherId} draw with ${oneMove}.`;
  if (BEATS.get(oneMove) === otherMove) return `${oneId} beats ${otherId} with ${oneMove}.`;
  return `${otherId} beats ${oneId} with ${otherMove}.`;
}

async function endMatch(conversationId, { moves }) {
  matches.delete(conversationId);
  const result = resultOf(moves);
  await announce(conversationId, "result", result);
  await tidings.admin.closeConversation({ conversationId });
  await announce("lobby:main", conversationId, result);
}

const app = express();

app.use(express.json(), (request, response, next) => {
  request.userId = sessions.get(request.get("x-session"));
  return request.userId ? next() : response.status(401).send("Sign in first.");
});

app.post("/chat-token", ({ userId }, response) => {
  response.set("cache-control", "no-store").json({ token: signToken({ secret, userId }) });
});

// The players learn of their match from the room's first message, so neither has to poll.
app.post("/queue", async ({ userId }, response) => {
  const opponentId = waitingId === userId ? undefined : waitingId;
  waitingId = opponentId ? undefined : userId;
  if (opponentId) await startMatch([opponentId, userId]);
  response.json({});
});

// A move comes here and not into the room, where the opponent would see it.
app.post("/moves", async ({ userId, body }, response) => {
  const { conversationId, move } = body ?? {};
  const match = matches.get(conversationId);
  if (!match?.playerIds.includes(userId)) return response.status(404).send("You are not in this match.");
  if (!BEATS.has(move)) return response.status(400).send("move must be rock, paper or scissors.");
  if (match.moves.has(userId)) return response.status(409).send("You have moved already.");
  match.moves.set(userId, move);
  if (match.moves.size === 2) await endMatch(conversationId, match);
  response.json({});
});

app.listen(Number(PORT), "127.0.0.1", (error) => {
  if (error) throw error;
  console.log(`The game is at http://127.0.0.1:${PORT}`);
});
