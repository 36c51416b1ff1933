// What is too slow, or has too many cases, to show on a running server.
import fc from "fast-check";
import { MemoryBus, type StoredMessage } from "../../common/bus/memory-bus.js";
import { notifyQueue } from "../../common/bus/notify-queues.js";
import { frameOf } from "../../common/codec/frames.js";
import { shortenToBytes } from "../../common/shorten.js";
import { Acks } from "../../connect/delivery/acks.js";
import { Frame } from "../../connect/transport/frame.js";
import { decide } from "../../logic/features/notifications/rules.js";
import { isAllowedEndpoint } from "../../logic/features/notifications/device-tokens.js";
import { NotificationBatch } from "../../proto/gen/tidings/internal/v1/notifier.js";
import { Message } from "../../proto/gen/tidings/v1/event.js";
import { Debouncer } from "../../push/notifications/debouncer.js";
import { takesTopics } from "../../push/notifications/providers/device.js";
import { range } from "../support/index.js";

const NOW = 1e12;

describe("the rules", () => {
  const bob = {
    userId: "bob",
    isMember: true,
    isBanned: false,
    readSeq: 0,
    firstUnreadSeq: 1,
    signedOutAt: 0,
    isMuted: false,
    blockedIds: [],
  };
  const verdict = (message: object, ageMs: number, app: object = {}, previews?: boolean) => {
    const event = {
      conversationId: "c",
      seq: 1,
      senderId: "alice",
      sentAt: NOW - ageMs,
      message: Message.create(message),
    };
    const found = decide({ ...bob, previews }, [event], { delayMs: 0, previews: true, ...app }, NOW);
    return !found ? "never" : found.notBefore ? "later" : found.previews ? "now" : "now, hidden";
  };

  test.each([
    ["from a clock that is ahead", { text: "a" }, -500, {}, "now"],
    ["from a clock that was a day ahead", { text: "a" }, -24 * 3600_000, { delayMs: 1000 }, "now"],
    ["older than a day", { text: "a" }, 25 * 3600_000, {}, "never"],
    ["within the delay", { text: "a" }, 999, { delayMs: 1000 }, "later"],
    ["after the delay", { text: "a" }, 1000, { delayMs: 1000 }, "now"],
    ["urgent, within the delay", { text: "a", urgent: true }, 0, { delayMs: 1000 }, "now"],
    ["in an app without previews", { text: "a" }, 0, { previews: false }, "now, hidden"],
    ["streaming, with a word", { text: "The", streaming: true }, 1000, {}, "later"],
    ["streaming, with a line", { text: "x".repeat(80), streaming: true }, 1000, {}, "now"],
    ["streaming, with a word for long", { text: "The", streaming: true }, 10_000, {}, "now"],
    ["streaming, and blank for long", { text: " \n", streaming: true }, 60_000, {}, "later"],
    ["streaming and urgent, with a word", { text: "Fire", streaming: true, urgent: true }, 0, {}, "now"],
  ])("a message that is %s", (_title, message, ageMs, app, expected) => {
    expect(verdict(message, ageMs, app)).toBe(expected);
  });

  test("a user's choice of previews beats the app's", () => {
    expect(verdict({ text: "a" }, 0, { previews: false }, true)).toBe("now");
  });
});

test("in any stream of messages, each absent user's is covered by a job soon, and jobs keep their distance", () => {
  const PAUSE_MS = 2000;
  const steps = fc.array(fc.tuple(fc.integer({ min: 1, max: 2500 }), fc.subarray(["a", "b", "c"], { minLength: 1 })));
  const property = fc.property(steps, (messages) => {
    const bursts = new Debouncer();
    const jobs: { userIds: string[]; dueAt: number }[] = [];
    let now = NOW;
    for (const [seq, [gapMs, absent]] of messages.entries()) {
      const { userIds, dueAt } = bursts.admit("default/c" as any, absent, seq + 1, PAUSE_MS, (now += gapMs));
      if (seq === 0) expect(dueAt).toBe(0);
      jobs.push({ userIds, dueAt: dueAt || now });
      const coming = jobs.filter((job) => job.dueAt >= now && job.dueAt <= now + PAUSE_MS + 100);
      expect(coming.flatMap((job) => job.userIds)).toEqual(expect.arrayContaining(absent));
    }
    const times = jobs.filter(({ userIds }) => userIds.includes("a")).map(({ dueAt }) => dueAt);
    expect(times.filter((time, i) => time - times[i - 1]! < PAUSE_MS)).toEqual([]);
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});

test("a burst that began while the clock ran ahead holds nothing back", () => {
  const bursts = new Debouncer();
  bursts.admit("default/c" as any, ["a"], 1, 2000, NOW + 24 * 3600_000);
  expect(bursts.admit("default/c" as any, ["a"], 2, 2000, NOW)).toEqual({ userIds: ["a"], dueAt: 0 });
});

test("a message that reaches connect just after a session without acks has ended is reported", async () => {
  const call = jest.fn();
  const acks = new Acks(1000, { call } as any, {} as any, { keep: jest.fn(), release: jest.fn() } as any, {} as any);
  const event = { conversationId: "group:g", seq: 2, senderId: "alice", sentAt: NOW, message: Message.create() };
  acks.closed({ promisesAcks: false } as any, "default/bob" as any);
  for (const user of ["default/bob", "default/never here"])
    acks.undelivered(user as any, new Frame(frameOf({ event })));
  await acks.report();
  expect(call.mock.calls[0][1].items).toMatchObject([{ userId: "bob", seq: 2, unlessOnline: true }]);
});

test("shortened text fits, and ends between characters", () => {
  const property = fc.property(fc.string({ unit: "grapheme" }), fc.integer({ min: 3, max: 40 }), (text, bytes) => {
    const cut = shortenToBytes(text, bytes);
    const starts = [...new Intl.Segmenter().segment(text)].map(({ index }) => `${text.slice(0, index)}…`);
    expect(cut).toBe([...starts, text].findLast((each) => Buffer.byteLength(each) <= bytes));
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});

// Only the text is judged here. Nothing is sent.
test.each([
  ["https://fcm.googleapis.com/fcm/send/abc", true],
  ["https://updates.push.services.mozilla.com/wpush/v2/abc", true],
  ["https://web.push.apple.com/abc", true],
  ["https://wns2-db5p.notify.windows.com/w/?token=abc", true],
  ["https://push.example.com/abc", true],
  ["http://fcm.googleapis.com/abc", false],
  ["https://fcm.googleapis.com:8443/abc", false],
  ["https://fcm.googleapis.com.example.org/abc", false],
  ["https://fcm.googleapis.com@example.org/abc", false],
  ["https://example.org/.push.apple.com", false],
  ["blob:https://push.example.com/abc", false],
  ["abc", false],
])("the Web Push endpoint %s is allowed: %s", (endpoint, isAllowed) => {
  const app: any = { notifications: { webPush: { origins: ["https://push.example.com"] } } };
  expect(isAllowedEndpoint(app, endpoint)).toBe(isAllowed);
});

test.each([
  ["https://fcm.googleapis.com/fcm/send/abc", false],
  ["https://jmt17.google.com/fcm/send/abc", false],
  ["https://updates.push.services.mozilla.com/wpush/v2/abc", true],
])("the Web Push endpoint %s is given a topic: %s", (endpoint, expected) => {
  expect(takesTopics(endpoint)).toBe(expected);
});

test("a full notification queue drops its oldest jobs instead of refusing, from its store too", async () => {
  const stored = new Set<StoredMessage>();
  const bus = new MemoryBus({ add: stored.add.bind(stored), remove: stored.delete.bind(stored) } as any);
  const queue = { ...notifyQueue("full", true), dropOldestAfterBytes: 10_000 };
  for (const dueAt of range(1, 1000)) await bus.publish(queue, NotificationBatch.create({ dueAt }));
  const storedAtMost = stored.size;
  const kept: number[] = [];
  await bus.consume(queue, 1000, (received) => Promise.resolve(void kept.push(received.read().dueAt))).stop();
  expect(kept.length).toBeLessThan(100);
  expect(kept).toEqual(range(1001 - kept.length, 1000));
  expect(kept.at(-1)).toBe(1000);
  expect([storedAtMost, stored.size]).toEqual([kept.length, 0]);
});
