// A marketplace's backend: a chat for each buyer and listing, offers that the seller accepts, and e-mail for the unread.
import { randomUUID } from "node:crypto";
import { signToken, TidingsBackend } from "@tidings/backend";
import express from "express";
import { Webhook } from "standardwebhooks";

const { TIDINGS_JWT_SECRET: secret, TIDINGS_API_KEY: apiKey, REMINDER_SECRET } = process.env;
const { TIDINGS_GRPC_ADDRESS: address = "127.0.0.1:7702", PORT = "3000" } = process.env;
if (!secret || !REMINDER_SECRET) throw new Error("Set TIDINGS_JWT_SECRET and REMINDER_SECRET, as in the recipe.");

const tidings = new TidingsBackend({ address, apiKey });
const json = (value) => new TextEncoder().encode(JSON.stringify(value));

// These stand for your own login, database and mail service.
const sessions = new Map(["alice", "bob"].map((userId) => [`${userId}-demo-session`, userId]));
const listings = new Map([["bike", { sellerId: "alice", isSold: false, offers: new Map(), chatIds: new Set() }]]);
const sendMail = (userId, text) => console.log(`Mail to ${userId}: ${text}`);

const app = express();

// Tidings calls this when a message has stayed unread. The signature covers the body's exact bytes.
app.post("/reminders", express.text({ type: "*/*" }), (request, response) => {
  let reminders;
  try {
    ({ reminders } = new Webhook(REMINDER_SECRET).verify(request.body, request.headers));
  } catch {
    return response.sendStatus(401);
  }
  for (const { userId, senderId, text } of reminders) sendMail(userId, `${senderId || "We"} wrote "${text}"`);
  response.sendStatus(204);
});

app.use(express.json(), (request, response, next) => {
  request.userId = sessions.get(request.get("x-session"));
  return request.userId ? next() : response.status(401).send("Sign in first.");
});

app.param("listingId", (request, response, next, listingId) => {
  request.listing = listings.get(listingId);
  return request.listing ? next() : response.status(404).send("There is no such listing.");
});

const forSeller = ({ userId, listing }, response, next) =>
  userId === listing.sellerId ? next() : response.status(403).send("Only the seller may do this.");

/** Users may not begin a chat themselves, so every chat is about a real listing. The seller's blocks still hold. */
async function sendToSeller({ userId, listing, params }, message) {
  const sent = await tidings.as(userId).send({ to: listing.sellerId, about: params.listingId, ...message });
  listing.chatIds.add(sent.conversationId);
  return sent;
}

app.post("/chat-token", ({ userId }, response) => {
  response.set("cache-control", "no-store").json({ token: signToken({ secret, userId }) });
});

app.post("/listings/:listingId/questions", async (request, response) => {
  const { conversationId } = await sendToSeller(request, { clientId: randomUUID(), text: request.body?.text });
  response.json({ conversationId });
});

app.post("/listings/:listingId/offers", async (request, response) => {
  const price = request.body?.price;
  if (!Number.isSafeInteger(price) || price < 1) return response.status(400).send("price must be a whole number.");
  const offerId = randomUUID();
  const data = json({ offerId, price, state: "open" });
  const message = { clientId: offerId, type: "offer", text: `I offer ${price}.`, data };
  const { conversationId, seq } = await sendToSeller(request, message);
  // A user can send or edit any `data`. So the message only shows the offer, and this record is the truth.
  request.listing.offers.set(offerId, { price, conversationId, seq });
  response.json({ offerId });
});

app.post("/listings/:listingId/offers/:offerId/accept", forSeller, async ({ listing, params }, response) => {
  const { offerId } = params;
  const offer = listing.offers.get(offerId);
  if (!offer || listing.isSold) return response.status(409).send("This offer is not open.");
  listing.isSold = true;
  const { price, conversationId, seq } = offer;
  const data = json({ offerId, price, state: "accepted" });
  await tidings.admin.edit({ conversationId, seq, text: `I offer ${price}.`, data });
  await tidings.admin.send({ conversationId, clientId: "sold", type: "notice", text: `Sold for ${price}.` });
  response.json({});
});

app.delete("/listings/:listingId", forSeller, async ({ listing, params }, response) => {
  for (const conversationId of listing.chatIds) await tidings.admin.deleteConversation({ conversationId });
  listings.delete(params.listingId);
  response.json({});
});

// What Tidings refuses, such as a message across a block, has a `reason` for the page to show.
app.use((error, _request, response, next) => (error.reason ? response.status(409).send(error.reason) : next(error)));

app.listen(Number(PORT), "127.0.0.1", (error) => {
  if (error) throw error;
  console.log(`The marketplace is at http://127.0.0.1:${PORT}`);
});
