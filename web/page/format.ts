// Formats conversations, messages, times and sizes as text.
import type { Conversation, Hold, MembershipChange, Message, Presence } from "@tidings/client";
import { LOBBY_ID, ROOM_ID } from "../dev-ids.js";
import { nameOf } from "./names.js";

export { nameOf };

const PLACE_NAMES: Record<string, string | undefined> = { [LOBBY_ID]: "Lobby", [ROOM_ID]: "Arcade" };
/** A sentence names this many people, and counts the rest. */
const MAX_NAMED = 3;

const clock = new Intl.DateTimeFormat(undefined, { timeStyle: "short" });
const exactClock = new Intl.DateTimeFormat(undefined, { timeStyle: "medium" });
const shortDate = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric" });
const longDate = new Intl.DateTimeFormat(undefined, { dateStyle: "full" });
const list = new Intl.ListFormat("en");

export const isSameDay = (a: number, b: number) => new Date(a).toDateString() === new Date(b).toDateString();
export const timeOf = (at: number) => clock.format(at);
export const dayOf = (at: number) => (isSameDay(at, Date.now()) ? "Today" : longDate.format(at));
export const momentOf = (at: number) => (isSameDay(at, Date.now()) ? clock : shortDate).format(at);

export const countOf = (count: number, noun: string) => `${count} ${noun}${count === 1 ? "" : "s"}`;

/** The two users of a private chat, and then what it is about. A chat with no message has no description to say so. */
function partsOf(conversationId: string): string[] {
  const [kind, ...parts] = conversationId.split(":");
  return kind === "private" ? parts.map(decodeURIComponent) : [];
}

/** The other user of a private chat. */
export function peerOf(conversationId: string, userId: string): string | undefined {
  const [one, other] = partsOf(conversationId);
  return one === userId ? other : one;
}

/** Tells apart the chats with one person. */
const withAbout = (name: string, conversationId: string) => [name, ...partsOf(conversationId).slice(2)].join(" · ");

export function titleOf({ id, info }: Conversation, userId: string): string {
  const peerId = peerOf(id, userId);
  if (peerId !== undefined) return withAbout(nameOf(peerId), id);
  return (info?.settings?.name ?? "") || (PLACE_NAMES[id] ?? (id.startsWith("room:") ? "Room" : "Group"));
}

export function sentenceOf({ action, senderId, userIds, role }: MembershipChange, userId: string): string {
  const actor = senderId === userId ? "You" : nameOf(senderId);
  const others = userIds.filter((each) => each !== userId);
  const names = others.length < userIds.length ? [userId, ...others] : others;
  const rest = names.length > MAX_NAMED ? [countOf(names.length - MAX_NAMED, "other")] : [];
  const people = list.format([
    ...names.slice(0, MAX_NAMED).map((each) => (each === userId ? "you" : nameOf(each))),
    ...rest,
  ]);
  const title = { owner: "the owner", admin: "an admin" }[role ?? ""] ?? "an ordinary member";
  return {
    created: `${actor} started this conversation`,
    joined: `${actor} joined`,
    added: `${actor} added ${people}`,
    left: `${actor} left`,
    removed: `${actor} removed ${people}`,
    banned: `${actor} banned ${people}`,
    roleChanged: `${people === "you" ? "You are" : `${people} is`} now ${title}`,
    closed: `${actor} closed this conversation`,
  }[action];
}

export function summaryOf({ recalled, text, attachment, type, forwarded }: Message): string {
  if (recalled) return "Message recalled";
  // A forward has no content until the server has copied it.
  if (forwarded && !type) return "A forwarded message";
  return text || (attachment?.name ?? (type === "text" ? "…" : `A message of type ${type}`));
}

export function holdOf({ reason, until }: Hold): string {
  const why = { SLOW_MODE: "Slow mode", RATE_LIMITED: "Too fast" }[reason] ?? "The server is busy";
  return `${why}: it will be sent at ${exactClock.format(until)}`;
}

export function typingOf(userIds: readonly string[]): string {
  if (userIds.length > 2) return "Several people are typing…";
  return userIds.length ? `${userIds.map(nameOf).join(" and ")} ${userIds.length > 1 ? "are" : "is"} typing…` : "";
}

/** Says nothing of someone whose presence is not known. */
export function presenceOf(presence: Presence | undefined): string {
  if (!presence) return "";
  if (presence.online) return "Online";
  return presence.lastSeenAt ? `Last seen ${momentOf(presence.lastSeenAt)}` : "Offline";
}

export function sizeOf(bytes: number): string {
  if (bytes < 1000) return `${bytes} B`;
  return bytes < 1e6 ? `${Math.round(bytes / 1000)} kB` : `${(bytes / 1e6).toFixed(1)} MB`;
}
