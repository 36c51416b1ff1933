// A test notification goes straight to each provider, past the rules and the queues.
import { privateId, SYSTEM } from "../../common/ids.js";
import {
  NotificationContent,
  NotificationJob,
  Recipient,
  type Device,
  type TestTarget,
} from "../../proto/gen/tidings/internal/v1/notifier.js";
import { NotificationAttempt } from "../../proto/gen/tidings/v1/deliveries.js";
import type { ProviderAccount } from "./provider-accounts.js";
import type { Notification } from "./providers/provider.js";

const testNotification = ({ app, userId }: TestTarget, device?: Device): Notification => ({
  job: NotificationJob.create({ app, conversationId: privateId(SYSTEM, userId) }),
  content: NotificationContent.create({
    messageId: `test-${Date.now()}`,
    sentAt: Date.now(),
    senderName: "Tidings",
    type: "text",
    text: "This is a test notification.",
    urgent: true,
  }),
  recipient: Recipient.create({ userId, previews: true }),
  device,
});

async function sendThrough(account: ProviderAccount, target: TestTarget): Promise<NotificationAttempt[]> {
  const { kind: provider } = account;
  const registered = target.providers.find((each) => each.provider === provider)?.devices ?? [];
  const devices = provider === "webhook" ? [undefined] : registered;
  if (devices.length === 0) return [NotificationAttempt.create({ provider, result: "noDevice" })];
  const outcomes = await account.provider.send(devices.map((device) => testNotification(target, device)));
  const at = Date.now();
  return outcomes.map(({ result, answer }, i) =>
    NotificationAttempt.create({ provider, deviceId: devices[i]?.deviceId, result, answer, at, attempt: 1 }),
  );
}

export async function sendTest(accounts: ProviderAccount[], target: TestTarget): Promise<NotificationAttempt[]> {
  return (await Promise.all(accounts.map((account) => sendThrough(account, target)))).flat();
}
