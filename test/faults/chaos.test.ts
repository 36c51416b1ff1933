import { Services } from "../../stack/services.js";
import * as faults from "../chaos/faults.js";
import { Trial } from "../chaos/trial.js";

const MESSAGES = 1_000_000;
const FAULTS = 100;
const HOUR_MS = 3_600_000;

let services: Services;
let trial: Trial;
beforeAll(async () => {
  services = await Services.start();
  trial = new Trial({ services: services.urls, messagesPerSecond: 1200, proxied: faults.LINKS });
  await trial.start();
});
afterAll(() => trial.remove().finally(() => services.remove()));

test(
  "over a million messages and a hundred faults nothing is lost, duplicated, reordered or leaked",
  async () => {
    const { TIERS, LINKS, kill, freeze, addNode, breakLink, atCommit } = faults;
    const kinds = [
      ...TIERS.flatMap((tier) => [kill(tier), freeze(tier), addNode(tier)]),
      ...LINKS.flatMap((link) => [breakLink("cut", link), breakLink("delay", link), breakLink("blackHole", link)]),
      ...[atCommit("cut"), atCommit("blackHole"), atCommit("kill")],
      ...[...faults.serviceFaults(services), faults.wipeRedis, faults.rollingRestart],
    ];
    for (let round: typeof kinds = []; trial.recoveries.length < FAULTS || trial.traffic.acknowledged < MESSAGES;) {
      if (round.length === 0) round = trial.dice.shuffled(kinds);
      await trial.suffer(round.pop()!);
    }

    expect((await trial.finish()).messages).toBeGreaterThanOrEqual(MESSAGES);
    expect(trial.slowRecoveries).toEqual([]);
  },
  HOUR_MS,
);
