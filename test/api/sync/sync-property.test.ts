import fc from "fast-check";
import { AGING, FREQUENT_RETENTION } from "../../support/aging.js";
import { describeWithInboxes } from "../../support/inboxes.js";
import { CallError } from "../../support/index.js";
import { createUsers } from "../../support/users.js";
import { app, Fixture, newTally } from "./fixture.js";
import type { Place } from "./model.js";
import { OPERATIONS } from "./operations.js";

const SEED = Number(process.env.TEST_SEED ?? 20_270_102);
const RUNS = Number(process.env.TEST_RUNS ?? 2);
const STEPS = 300;

const names = Object.entries(OPERATIONS).map(([name, [weight]]) => ({ weight, arbitrary: fc.constant(name) }));
const pick = fc.noBias(fc.nat(9999));
const stepsOf = (name: fc.Arbitrary<string>, count: number) =>
  fc.array(fc.tuple(fc.noBias(name), pick, pick, pick, pick), { minLength: count, maxLength: count });
const steps = stepsOf(fc.oneof(...names), STEPS);
/** Each run ends with these, a sync, and then changes of which the devices get no event. */
const endings = stepsOf(fc.constantFrom("visit", "reply", "leave", "close", "close"), 36);
const silentSteps = stepsOf(
  fc.constantFrom("moderate", "moderate", "erase", "expire", "reuse", "markRead", "markRead"),
  50,
);

async function step(
  fixture: Fixture,
  [name, a, b, c, number]: [string, number, number, number, number],
  among?: Place[],
): Promise<void> {
  const { userIds, places } = fixture;
  const user = userIds[a % userIds.length]!;
  const other = userIds.filter((each) => each !== user)[b % (userIds.length - 1)]!;
  // Mostly among the first and the latest few, so that things happen to the same conversations.
  const place = among?.[c % among.length] ?? (c % 5 ? places.at((c % 7) - 4)! : places[c % places.length]!);
  const ask = async (method: string, params: object = {}) => {
    const result = await fixture.as(user).call(method, { conversationId: place.id, ...params });
    place.head = result.seq || place.head;
    return result;
  };
  const message = place.messages.at(-1 - (number % 2)) ?? place.messages[0];
  try {
    await OPERATIONS[name]![1]({ user, other, number, place, message, ask }, fixture);
  } catch (error) {
    if (!(error instanceof CallError) || ["INTERNAL", "UNAVAILABLE", "INVALID_ARGUMENT"].includes(error.status))
      throw error;
  }
}

const setup = { apps: { aging: AGING }, env: FREQUENT_RETENTION };

describeWithInboxes("random operations", setup, (server, hasInboxes) => {
  test("old state plus sync and live events equals fresh state, and unread counts and threads equal the model's", async () => {
    const tally = newTally();
    const property = fc.asyncProperty(steps, endings, silentSteps, async (plan, ending, silence) => {
      const actors = await createUsers(server, ["ann", "ben", "cat", "dan"], { app });
      const fixture = new Fixture(
        server,
        actors.map(({ id }) => id),
        actors,
        tally,
      );
      const [ann, ben, cat] = fixture.userIds as [string, string, string];
      // Ann and Ben have more conversations than a token spells out.
      for (let made = 0; made < 30; made++)
        await fixture.create("createGroup", made % 2 ? ann : ben, made % 27 < 3 ? [ann, ben, cat] : [ann, ben]);
      for (const device of fixture.devices) await fixture.connect(device);
      for (const each of plan) await step(fixture, each);
      const used = fixture.places.filter(({ messages }) => messages.length > 0);
      for (const each of ending) await step(fixture, each, used);
      for (const device of fixture.devices) {
        await fixture.connect(device);
        device.disconnect();
      }
      for (const each of silence) await step(fixture, each, used);
      for (const device of fixture.devices) {
        await fixture.connect(device);
        await fixture.check(device);
        device.disconnect();
      }
    });
    await fc.assert(property, { seed: SEED, numRuns: RUNS, endOnFailure: true });
    expect((await server.count("inbox_entries")) > 0).toBe(hasInboxes);
    expect(tally.formerChecked).toBeGreaterThan(0);
    expect(tally.unreadThreads).toBeGreaterThan(0);
    expect(tally.rootless).toBeGreaterThan(0);
    expect(tally.named).toBeGreaterThan(tally.syncs);
    expect(tally.relists).toBeLessThan(tally.syncs / 10);
  });
});
