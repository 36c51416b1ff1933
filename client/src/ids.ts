const utf8 = new TextEncoder();
const escape = (userId: string) => userId.replaceAll("%", "%25").replaceAll(":", "%3A");

export const byteLength = (text: string) => utf8.encode(text).length;

/** The id of two users' private chat. They go in UTF-8 byte order, which is not the order of JavaScript's strings. */
export function privateId(one: string, other: string): string {
  const [a, b] = [utf8.encode(one), utf8.encode(other)];
  const at = a.findIndex((byte, index) => byte !== b[index]);
  const isInOrder = at < 0 || a[at]! < (b[at] ?? -1);
  return `private:${(isInOrder ? [one, other] : [other, one]).map(escape).join(":")}`;
}

export const kindOf = (conversationId: string) => conversationId.split(":", 1)[0]!;

/** 96 random bits. `crypto.randomUUID` would do, but a page served over plain HTTP does not have it. */
export function randomId(): string {
  return btoa(String.fromCharCode(...crypto.getRandomValues(new Uint8Array(12))));
}
