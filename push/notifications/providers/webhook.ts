import type { HttpAnswer } from "../../../common/http/post.js";
import { inRequests, postWebhook, type Webhook } from "../../../common/http/webhook.js";
import { describeAnswer, shownText, unanswered, type Notification, type Outcome, type Provider } from "./provider.js";

const USERS_PER_PAGE = 1000;

function jsonOf(notification: Notification): string {
  const { job, content, recipient } = notification;
  if (content.badgeOnly) return JSON.stringify({ app: job.app, userId: recipient.userId, badge: recipient.badge });
  return JSON.stringify({
    id: `${content.messageId}:${recipient.userId}`,
    app: job.app,
    userId: recipient.userId,
    conversationId: job.conversationId,
    seq: content.seq,
    threadSeq: content.threadSeq,
    senderId: content.senderId,
    text: shownText(notification),
    messageId: content.messageId,
    sentAt: content.sentAt,
    type: content.type,
    senderName: content.senderName,
    conversationName: content.conversationName,
    mentioned: recipient.mentioned,
    urgent: content.urgent,
    badge: recipient.badge,
  });
}

interface Item {
  json: string;
  badgeOnly: boolean;
}

const itemOf = (each: Notification): Item => ({ json: jsonOf(each), badgeOnly: each.content.badgeOnly });

/** Badge corrections go in a separate list, which a receiver that knows only messages ignores. */
function bodyOf(items: Item[]): string {
  const listOf = (badgeOnly: boolean) =>
    items
      .filter((item) => item.badgeOnly === badgeOnly)
      .map(({ json }) => json)
      .join();
  const badges = listOf(true);
  return `{"notifications":[${listOf(false)}]${badges && `,"badges":[${badges}]`}}`;
}

/** Standard Webhooks counts every status but 2xx as a failure, and 410 as a request to stop sending. */
function resultOf({ ok, status }: HttpAnswer): Outcome["result"] {
  if (ok) return "sent";
  return status === 410 ? "refused" : "retry";
}

export function createWebhook(webhook: Webhook): Provider {
  async function post(items: Item[]): Promise<Outcome> {
    const answer = await postWebhook(webhook, bodyOf(items));
    return { result: resultOf(answer), answer: describeAnswer(answer), waitMs: answer.retryAfterMs };
  }

  return {
    pageSize: USERS_PER_PAGE,
    async send(notifications) {
      const outcomes = [...inRequests(notifications.map(itemOf))].map(async (items) => {
        const outcome = await post(items).catch(unanswered);
        return items.map(() => outcome);
      });
      return (await Promise.all(outcomes)).flat();
    },
  };
}
