import { postWebhook, type Webhook } from "../../../common/webhook.js";
import { describeAnswer, shownText, unanswered, type Notification, type Outcome, type Provider } from "./provider.js";

const USERS_PER_PAGE = 1000;
/** Under the 100 kB that Express accepts by default. */
const MAX_BODY_BYTES = 96_000;

function jsonOf(notification: Notification): string {
  const { notice, alert, recipient } = notification;
  return JSON.stringify({
    id: `${alert.messageId}:${recipient.userId}`,
    app: notice.app,
    userId: recipient.userId,
    conversationId: notice.conversationId,
    seq: alert.seq,
    senderId: alert.senderId,
    text: shownText(notification),
    messageId: alert.messageId,
    sentAt: alert.sentAt,
    type: alert.type,
    senderName: alert.senderName,
    conversationName: alert.conversationName,
    mentioned: recipient.mentioned,
    urgent: alert.urgent,
    badge: recipient.badge,
  });
}

function* bodiesOf(notifications: Notification[]): Generator<string[]> {
  let [items, bytes] = [[] as string[], 0];
  for (const item of notifications.map(jsonOf)) {
    const size = Buffer.byteLength(item) + 1;
    if (bytes + size > MAX_BODY_BYTES) {
      yield items;
      [items, bytes] = [[], 0];
    }
    items.push(item);
    bytes += size;
  }
  if (items.length > 0) yield items;
}

export function createWebhook(webhook: Webhook): Provider {
  async function post(items: string[]): Promise<Outcome> {
    const answer = await postWebhook(webhook, `{"notifications":[${items.join(",")}]}`);
    // Standard Webhooks counts every other status as a failure, and 410 as a wish to hear no more.
    const result = answer.ok ? "sent" : answer.status === 410 ? "refused" : "retry";
    return { result, answer: describeAnswer(answer), waitMs: answer.retryAfterMs };
  }

  return {
    pageSize: USERS_PER_PAGE,
    async send(notifications) {
      const outcomes = [...bodiesOf(notifications)].map(async (items) =>
        Array<Outcome>(items.length).fill(await post(items).catch(unanswered)),
      );
      return (await Promise.all(outcomes)).flat();
    },
  };
}
