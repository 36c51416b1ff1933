// Where a search stops depends on signatures, which also cover messages that its caller may not see. So unlike other
// cursors, this one is encrypted.
import { createCipheriv, createDecipheriv, createHmac, randomBytes } from "node:crypto";
import { badCursor } from "../../api/cursors.js";
import type { Place } from "./places.js";

const CIPHER = "aes-256-gcm";
const NONCE_BYTES = 12;
const TAG_BYTES = 16;
const NUMBER_BYTES = 8;

export interface Cursor {
  /** The highest key among the conversations that are being searched. */
  maxKey: number;
  /** The newest place that is left in them. */
  place: Place;
}

const keyOf = (secret: string) => createHmac("sha256", secret).update("search cursor").digest();

export function sealCursor(secret: string, { maxKey, place }: Cursor): string {
  const numbers = [maxKey, place.newestAt, place.conversation, place.toSeq];
  const plain = Buffer.alloc(numbers.length * NUMBER_BYTES);
  numbers.forEach((number, i) => plain.writeDoubleBE(number, i * NUMBER_BYTES));
  const nonce = randomBytes(NONCE_BYTES);
  const cipher = createCipheriv(CIPHER, keyOf(secret), nonce);
  return Buffer.concat([nonce, cipher.update(plain), cipher.final(), cipher.getAuthTag()]).toString("base64url");
}

export function openCursor(secret: string, text: string): Cursor {
  const sealed = Buffer.from(text, "base64url");
  try {
    const nonce = sealed.subarray(0, NONCE_BYTES);
    const cipher = createDecipheriv(CIPHER, keyOf(secret), nonce, { authTagLength: TAG_BYTES });
    cipher.setAuthTag(sealed.subarray(-TAG_BYTES));
    const plain = Buffer.concat([cipher.update(sealed.subarray(NONCE_BYTES, -TAG_BYTES)), cipher.final()]);
    const number = (i: number) => plain.readDoubleBE(i * NUMBER_BYTES);
    return { maxKey: number(0), place: { newestAt: number(1), conversation: number(2), toSeq: number(3) } };
  } catch {
    throw badCursor();
  }
}
