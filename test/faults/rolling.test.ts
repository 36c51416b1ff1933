import { rollingRestart } from "../chaos/faults.js";
import { Trial } from "../chaos/trial.js";
import { sharedServices } from "../support/index.js";

let trial: Trial;
afterAll(() => trial.remove());

test("stopping and starting every node in turn under load fails no send, and each node ends in good order", async () => {
  trial = new Trial({ services: sharedServices(), messagesPerSecond: 500 });
  await trial.start();
  await trial.suffer(rollingRestart);
  await trial.finish();
  expect(trial.slowRecoveries).toEqual([]);
});
