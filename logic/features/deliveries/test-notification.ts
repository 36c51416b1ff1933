// A push node sends the test, so that it tries the same network path and the same settings as a real notification.
import { randomUUID } from "node:crypto";
import { withDeadline } from "../../../common/async/async.js";
import { delayQueueFor } from "../../../common/bus/notify-queues.js";
import { Refusal } from "../../../common/errors.js";
import { checkId, qualify } from "../../../common/ids.js";
import { NotificationBatch, type TestTarget } from "../../../proto/gen/tidings/internal/v1/notifier.js";
import type { NotificationAttempt } from "../../../proto/gen/tidings/v1/deliveries.js";
import { internal, relay, type Handler } from "../../api/handler.js";
import type { App } from "../../auth/apps.js";
import type { Db } from "../../database/database.js";
import { isAllowedEndpoint } from "../notifications/device-tokens.js";
import { loadDevices } from "../notifications/devices.js";
import type { Deps } from "./deps.js";
import { ownProvidersOf } from "./providers.js";

/** Longer than a provider may take, and shorter than a call may. */
const TEST_TIMEOUT_MS = 18_000;
const MAX_TESTS_PER_APP = 16;

interface Test {
  target: TestTarget;
  isTaken: boolean;
  finish(items: NotificationAttempt[]): void;
}

/** The user's devices with each of the app's providers. */
export async function loadTestTarget(db: Db, app: App, userId: string): Promise<TestTarget> {
  const user = qualify(app.name, userId);
  const providers = ownProvidersOf(app).map(async (provider) => {
    const devices = (await loadDevices(db, [user], provider)).get(user) ?? [];
    return {
      provider,
      devices: devices.filter(({ token }) => provider !== "webpush" || isAllowedEndpoint(app, token)),
    };
  });
  return { app: app.name, userId, providers: await Promise.all(providers) };
}

const unanswered = ({ isTaken }: Test) =>
  new Refusal(
    "UNAVAILABLE",
    isTaken ? "A provider did not answer the test in time." : "No push node took the test in time. See tidings status.",
  );

/** None of these calls names a conversation or has a user, so the same logic node gets all three. */
export function testHandlers({ database, bus }: Deps): Handler[] {
  const tests = new Map<string, Test>();

  async function run(target: TestTarget): Promise<NotificationAttempt[]> {
    if ([...tests.values()].filter((test) => test.target.app === target.app).length >= MAX_TESTS_PER_APP)
      throw new Refusal("OVERLOADED", `This app has ${MAX_TESTS_PER_APP} tests under way. Wait for one.`);
    const testId = randomUUID();
    const results = new Promise<NotificationAttempt[]>((finish) =>
      tests.set(testId, { target, isTaken: false, finish }),
    );
    try {
      await bus.publish(delayQueueFor(0), NotificationBatch.create({ testId })).catch(() => {
        throw new Refusal("UNAVAILABLE", "The test cannot be queued, because RabbitMQ does not take it.");
      });
      return await withDeadline(results, TEST_TIMEOUT_MS, () => unanswered(tests.get(testId)!));
    } finally {
      tests.delete(testId);
    }
  }

  return [
    relay(["admin/testNotification"], async ({ userId }, { app }) => {
      const target = await loadTestTarget(database.reads, app, checkId("userId", userId));
      return { items: await run(target) };
    }),

    internal("notifier/takeTest", ({ testId }) => {
      const test = tests.get(testId);
      if (!test || test.isTaken) throw new Refusal("NOT_FOUND", "Nobody waits for this test.");
      test.isTaken = true;
      return test.target;
    }),

    internal("notifier/finishTest", ({ testId, items }) => {
      tests.get(testId)?.finish(items);
      return {};
    }),
  ];
}
