// Was the user notified, and if not, what held the notification back?
import { NOTIFICATION_LIFE_MS } from "../../../common/bus/notify-queues.js";
import type { PushReason } from "../../../common/notification-records.js";
import type { NotificationAttempt } from "../../../proto/gen/tidings/v1/deliveries.js";
import { isLobby } from "../../core/model/permissions.js";
import { dueAt, ruleAgainst, type Rule } from "../notifications/rules.js";
import { finding, type Facts, type Finding } from "./facts.js";
import { SLOTS } from "./notification-store.js";
import { connectionsAtSend } from "./receipt.js";

/** Time for an acknowledgement to be missed, and for a notification to be sent and recorded. */
const SETTLING_MS = 30_000;

/** Each completes "No notification was sent, because…". */
const REASONS: Record<Rule | PushReason, string> = {
  NOT_MEMBER: "they were no longer a member",
  USER_BANNED: "they were banned from the app",
  ALREADY_READ: "they had already read it",
  HIDDEN: "they had hidden or cleared the conversation",
  OWN_MESSAGE: "it is their own message",
  RECALLED: "the message had been recalled",
  SIGNED_OUT: "they were signed out on all devices after it was sent",
  EXPIRED: "the message was over a day old when its turn came",
  SENDER_BLOCKED: "they had blocked its sender",
  NOT_FOLLOWING: "it is a reply in a thread that they did not follow, and it does not mention them",
  MUTED: "they had muted the conversation, and it does not mention them",
  CAME_ONLINE: "they were online when it was due",
  SUPERSEDED: "they were notified of a newer message in the conversation instead",
};

const PROVIDER_NAMES: Record<string, string> = {
  apns: "APNs",
  fcm: "FCM",
  webpush: "Web Push",
  webhook: "the webhook",
};

const withheld = (code: string, reason: string, at?: number) =>
  finding("no", code, `No notification was sent, because ${reason}.`, at);

function attemptFinding(attempt: NotificationAttempt, { event, held, now }: Facts): Finding {
  const { provider, deviceId, result, answer, at, seq } = attempt;
  const where = `${PROVIDER_NAMES[provider]}${deviceId && ` for the device ${deviceId}`}`;
  const subject = seq === event.seq ? "A notification" : `One notification for a burst of messages, up to seq ${seq},`;
  if (result === "sent") {
    const code = seq === event.seq ? "SENT" : "COLLAPSED";
    return finding("yes", code, `${subject} was sent to ${where}, which answered ${answer}.`, at);
  }
  const failed = `${subject} was not taken by ${where} (${answer}).`;
  if (result === "gone") return finding("no", "TOKEN_GONE", `${failed} The token is dead, and was deleted.`, at);
  if (result === "refused") return finding("no", "PROVIDER_REFUSED", `${failed} That refusal is final.`, at);
  if (result === "abandoned")
    return finding("no", "ABANDONED", `${failed} It was given up after ${attempt.attempt} attempts.`, at);
  const isOver = (held && held.recorded_at >= at) || now - event.sentAt > NOTIFICATION_LIFE_MS;
  if (isOver) return finding("no", "PROVIDER_FAILED", `${failed} It was not tried again.`, at);
  return finding("pending", "RETRYING", `${failed} That was attempt ${attempt.attempt}, and it will be retried.`, at);
}

function recordedFindings(facts: Facts): Finding[] {
  const { attempts, held } = facts;
  const findings = attempts.map((attempt) => attemptFinding(attempt, facts));
  const isHeldLast = findings.length === 0 || findings.some(({ code }) => code === "PROVIDER_FAILED");
  if (held && isHeldLast)
    findings.push(withheld(held.outcome, REASONS[held.outcome as keyof typeof REASONS], held.recorded_at));
  return findings;
}

/** A connection that promised to acknowledge, and did not, does not keep a notification from being sent. */
function wasReachedLive(facts: Facts, delivery: Finding): boolean {
  const { passivePlatforms } = facts.app.notifications;
  const present = connectionsAtSend(facts).filter(({ platform }) => !passivePlatforms.includes(platform));
  return present.length > 0 && delivery.code !== "NOT_ACKNOWLEDGED";
}

/** For the cases in which nothing is recorded, since recording them would cost every send, or every large group. */
function derivedFinding(facts: Facts, delivery: Finding): Finding | undefined {
  const { row, event, providers, registrations } = facts;
  if (row && event.seq < row.joined_seq) return withheld("JOINED_LATER", "they joined after it was sent");
  if (wasReachedLive(facts, delivery)) return withheld("ONLINE", "they were online");
  if (providers.length === 0) return withheld("NO_PROVIDER", "the app has no notification provider");
  const needsDevice = providers.every(({ provider }) => provider !== "webhook");
  if (needsDevice && registrations.length === 0) return withheld("NO_DEVICE", "they have no registered device");
  return undefined;
}

function waitingFinding({ app, event, now }: Facts): Finding | undefined {
  const { delayMs, burstMs } = app.notifications;
  const due = dueAt(event, delayMs, now);
  if (due > now && event.message.streaming)
    return finding("pending", "STREAMING", "The notification waits for the streamed message to have more text.");
  if (due > now)
    return finding("pending", "DELAYED", `The notification waits for the app's delay of ${delayMs} ms.`, due);
  if (now > event.sentAt + delayMs + 2 * burstMs + SETTLING_MS) return undefined;
  return finding("pending", "QUEUED", "No notification is recorded yet. It may still be on its way.");
}

function unrecordedFinding({ state, event, providers, registrations, recordsSince }: Facts): Finding {
  const unknown = "It is not known whether a notification was sent";
  if (event.sentAt < recordsSince)
    return finding("unknown", "RECORD_EXPIRED", `${unknown}: the record does not reach back so far.`);
  if (state.head - event.seq >= SLOTS)
    return finding("unknown", "RECORD_REPLACED", `${unknown}: later messages may have replaced its record.`);
  const needsDevice = providers.every(({ provider }) => provider !== "webhook");
  if (needsDevice && registrations.every((at) => at > event.sentAt))
    return withheld("NO_DEVICE", "they registered their devices only after it was sent");
  return finding(
    "unknown",
    "NO_RECORD",
    `${unknown}: none is recorded. It may be stuck in a queue, or a crash lost it.`,
  );
}

/** One finding for each attempt, or else one that says why there was none. `findStall` looks for a stuck delivery. */
export async function notificationFindings(
  facts: Facts,
  delivery: Finding,
  findStall: () => Promise<Finding | undefined>,
): Promise<Finding[]> {
  const { app, state, event, recipient, now } = facts;
  if (isLobby(state.ref)) return [withheld("LOBBY", "a lobby notifies nobody")];
  const recorded = recordedFindings(facts);
  if (recorded.length > 0) return recorded;
  const stall = delivery.outcome === "yes" ? undefined : await findStall();
  const derived = stall ?? derivedFinding(facts, delivery);
  if (derived) return [derived];

  const unsure = waitingFinding(facts) ?? unrecordedFinding(facts);
  const rule = ruleAgainst(recipient, event, { ...app.notifications, lifeMs: Infinity }, now);
  if (rule && unsure.outcome !== "no") unsure.text += ` As things stand, a rule holds it back: ${REASONS[rule]}.`;
  return [unsure];
}

export function reminderFinding({ app, event, recipient, reminder, now }: Facts): Finding | undefined {
  if (!app.unreadReminder) return undefined;
  if (reminder?.seq === event.seq) return finding("yes", "REMINDED", "A reminder of it was sent.", reminder.sentAt);
  const rule = ruleAgainst({ ...recipient, signedOutAt: 0 }, event, { ...app.notifications, lifeMs: Infinity }, now);
  if (rule)
    return finding("no", rule, `No reminder of it is on record. As things stand, none is due: ${REASONS[rule]}.`);
  if (reminder?.isOutstanding) {
    const text = `They were reminded of the conversation at seq ${reminder.seq}, and get no other reminder until they read it.`;
    return finding("no", "ALREADY_REMINDED", text, reminder.sentAt);
  }
  const due = event.sentAt + app.unreadReminder.afterMs;
  if (due > now) return finding("pending", "WAITING", "A reminder will be sent if it stays unread.", due);
  return finding("unknown", "NO_RECORD", "No reminder of it is on record. It may be late, or have been held back.");
}
