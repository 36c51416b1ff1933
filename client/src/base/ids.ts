import { byteLength, encodeUtf8 } from "./text.js";

const MAX_ID_BYTES = 128;

const escape = (part: string) => part.replaceAll("%", "%25").replaceAll(":", "%3A");

/** The id of two users' private chat. The server sorts the two by UTF-8 bytes, which differs from how JavaScript sorts strings. */
export function privateId(one: string, other: string, about?: string): string {
  const oneBytes = encodeUtf8(one);
  const otherBytes = encodeUtf8(other);
  const firstDifference = oneBytes.findIndex((byte, index) => byte !== otherBytes[index]);
  const isInOrder = firstDifference < 0 || oneBytes[firstDifference]! < (otherBytes[firstDifference] ?? -1);
  const userIds = isInOrder ? [one, other] : [other, one];
  return `private:${(about ? [...userIds, about] : userIds).map(escape).join(":")}`;
}

export const kindOf = (conversationId: string) => conversationId.split(":", 1)[0]!;

/**
 * Returns 96 random bits. An id must be unique but need not be secret, so `Math.random` will do in React Native, which
 * has no `crypto`.
 */
export function randomId(): string {
  const bytes = new Uint8Array(12);
  if ("crypto" in globalThis) globalThis.crypto.getRandomValues(bytes);
  else bytes.set(bytes.map(() => Math.random() * 256));
  return btoa(String.fromCharCode(...bytes));
}

/** Whether the server would take this as a user's id. The system's empty id is none. */
export const isId = (id: unknown) =>
  typeof id === "string" && /^[^\p{Cc}\p{Cs}]+$/u.test(id) && byteLength(id) <= MAX_ID_BYTES;
