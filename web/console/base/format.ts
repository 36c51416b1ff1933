// Formats numbers, times and names as text.
import type { Conversation } from "../../../proto/gen/tidings/v1/conversations.js";

/** A ban or a silence that lasts until it is lifted ends after the last time that a `Date` can hold. */
const LAST_DATE = 8.64e15;
const UNITS = [
  ["day", 86_400_000],
  ["hour", 3_600_000],
  ["minute", 60_000],
  ["second", 1000],
] as const;

const whole = new Intl.NumberFormat(undefined, { maximumFractionDigits: 0 });
const rough = new Intl.NumberFormat(undefined, { maximumSignificantDigits: 2 });
const clock = new Intl.DateTimeFormat(undefined, { timeStyle: "medium" });
const dateAndTime = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

export const numberOf = (value: number) => (value < 10 ? rough : whole).format(value);
export const countOf = (count: number, noun: string) => `${whole.format(count)} ${noun}${count === 1 ? "" : "s"}`;
export const capitalized = (text: string) => text.charAt(0).toUpperCase() + text.slice(1);

export function timeOf(at: number): string {
  const isToday = new Date(at).toDateString() === new Date().toDateString();
  return (isToday ? clock : dateAndTime).format(at);
}

export const untilOf = (end: number) => (end > LAST_DATE ? "until lifted" : `until ${dateAndTime.format(end)}`);

export function durationOf(ms: number): string {
  const [unit, unitMs] = UNITS.find(([, each]) => ms >= each) ?? UNITS[3];
  return countOf(Math.floor(Math.max(0, ms) / unitMs), unit);
}

export function sizeOf(bytes: number): string {
  if (bytes < 1e6) return bytes < 1000 ? `${bytes} B` : `${numberOf(bytes / 1000)} kB`;
  return bytes < 1e9 ? `${numberOf(bytes / 1e6)} MB` : `${numberOf(bytes / 1e9)} GB`;
}

/** Quotes something that a user chose, so that its direction marks cannot reorder the sentence around it. */
export const quoted = (text: string) => `“\u2068${text.replace(/[\u202A-\u202E\u2066-\u2069]/g, "\uFFFD")}\u2069”`;

/** The two sides of a private chat. The system's id is empty. */
export function usersOfChat(conversationId: string): string[] {
  const [kind, ...users] = conversationId.split(":");
  return kind === "private" ? users.slice(0, 2).map(decodeURIComponent) : [];
}

export function titleOf({ conversationId, kind, settings }: Conversation): string {
  if (kind !== "private") return (settings?.name ?? "") || `Unnamed ${kind}`;
  const [a, b, about] = conversationId.split(":").slice(1).map(decodeURIComponent);
  const users = [a, b].map((userId) => (userId ?? "") || "System").join(" and ");
  return about ? `${users}, about ${about}` : users;
}
