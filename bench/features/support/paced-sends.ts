import assert from "node:assert/strict";
import { randomBytes, randomInt } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { Latencies } from "../../latencies.js";
import { numberAt, TEXT_BYTES, ticks, timeAt, writeStamp } from "../../stamp.js";
import type { Installation, User } from "./installation.js";

/** What has not arrived after this long is lost. */
const TIMEOUT_MS = 30_000;
const BACKGROUND_CHAT_RATE = 50;
/** A small vocabulary, so that texts compress about as well as real chat. */
const WORDS = Array.from({ length: 2000 }, () => randomBytes(randomInt(1, 5)).toString("hex"));

let textsMade = 0;

function stampedText(number: number): string {
  const words = Array.from({ length: TEXT_BYTES / 2 }, () => WORDS[Math.floor(Math.random() ** 3 * WORDS.length)]);
  const text = Buffer.from(words.join(" ").slice(0, TEXT_BYTES));
  writeStamp(text, 0, 0, number);
  return text.toString();
}

/** Sends `count` stamped texts, numbered from 0, at a steady rate whatever the server does. Gives each one's time in ms. */
export async function sendAtRate(
  user: User,
  address: object,
  perSecond: number,
  count: number,
  then?: (seq: number) => Promise<unknown>,
) {
  const sends: Promise<unknown>[] = [];
  const times: number[] = [];
  let failure: Error | undefined;
  for (const startedAt = performance.now(); sends.length < count && !failure;) {
    await sleep(2);
    const due = Math.min(count, ((performance.now() - startedAt) * perSecond) / 1000);
    while (sends.length < due) {
      const sentAt = performance.now();
      const sent = user.call<{ seq: number }>("send", {
        ...address,
        clientId: `c${textsMade++}`,
        text: stampedText(sends.length),
      });
      const done = sent.then(({ seq }) => {
        times.push(performance.now() - sentAt);
        return then?.(seq);
      });
      sends.push(done.catch((error: unknown) => (failure ??= error as Error)));
    }
  }
  await Promise.all(sends);
  if (failure) throw failure;
  return times;
}

export async function waitUntil(what: string, isDone: () => boolean): Promise<void> {
  for (const deadline = performance.now() + TIMEOUT_MS; !isDone();) {
    assert(performance.now() < deadline, `Waited in vain until ${what}.`);
    await sleep(20);
  }
}

/** Two users who talk in a private chat or a room for some seconds. Gives their p99, from sender to receiver. */
export async function prepareBackgroundChat(tidings: Installation, kind: "private" | "room") {
  const memberIds = [`${kind}-sender`, `${kind}-receiver`];
  const [sender, receiver] = await Promise.all(memberIds.map((userId) => tidings.signIn(userId)));
  const address = kind === "room" ? await tidings.admin("createRoom", { memberIds }) : { to: memberIds[1] };
  return async (seconds: number): Promise<number> => {
    const latencies = new Latencies();
    const numbers = [] as number[];
    receiver!.onEvent = ({ message }) => {
      if (!message) return;
      const text = Buffer.from(message.text);
      latencies.record(ticks() - timeAt(text, 0));
      numbers.push(numberAt(text, 0));
    };
    const count = BACKGROUND_CHAT_RATE * seconds;
    await sendAtRate(sender!, address, BACKGROUND_CHAT_RATE, count);
    await waitUntil(`the ${kind} messages had arrived`, () => numbers.length >= count);
    assert.deepEqual(numbers, [...Array(count).keys()], `The ${kind} messages were repeated or out of order.`);
    return latencies.percentileMs(99);
  };
}
