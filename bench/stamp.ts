// Every text starts with its sender, its number and its time, so that a receiver checks it with no look-up.
// The digits are five bits each, from "]" to "|": cheap to read, and plain in JSON and XML.

export const TEXT_BYTES = 128;
export const TICKS_PER_MS = 100;

const ZERO = 93;
const SENDER_DIGITS = 4;
const NUMBER_DIGITS = 5;
const TIME_DIGITS = 6;
/** The sender and the number, which together name a message. */
export const NAME_BYTES = SENDER_DIGITS + NUMBER_DIGITS;

/** The time since this process began. Six digits hold three hours of it. */
export const ticks = () => Math.floor(performance.now() * TICKS_PER_MS);

function write(bytes: Uint8Array, at: number, digits: number, value: number): void {
  for (let index = 0; index < digits; index++) bytes[at + index] = ZERO + ((value >> (5 * (digits - 1 - index))) & 31);
}

function read(bytes: Uint8Array, at: number, digits: number): number {
  let value = 0;
  for (let index = 0; index < digits; index++) value = (value << 5) | (bytes[at + index]! - ZERO);
  return value;
}

export function writeName(bytes: Uint8Array, at: number, sender: number, number: number): void {
  write(bytes, at, SENDER_DIGITS, sender);
  write(bytes, at + SENDER_DIGITS, NUMBER_DIGITS, number);
}

export function writeStamp(bytes: Uint8Array, at: number, sender: number, number: number, time = ticks()): void {
  writeName(bytes, at, sender, number);
  write(bytes, at + NAME_BYTES, TIME_DIGITS, time);
}

export const senderAt = (bytes: Uint8Array, at: number) => read(bytes, at, SENDER_DIGITS);
export const numberAt = (bytes: Uint8Array, at: number) => read(bytes, at + SENDER_DIGITS, NUMBER_DIGITS);
export const timeAt = (bytes: Uint8Array, at: number) => read(bytes, at + NAME_BYTES, TIME_DIGITS);
