// Says what became of one message for one user. docs/guide/explain.md lists what it can say.
import { Refusal } from "../../../common/errors.js";
import { checkId, qualify, type ConversationRef } from "../../../common/ids.js";
import { Explanation, type ExplainRequest, type ExplanationStep } from "../../../proto/gen/tidings/v1/deliveries.js";
import type { Caller } from "../../auth/caller.js";
import type { MessageEvent } from "../../core/model/message.js";
import { EventsBySeq } from "../../core/store/events.js";
import { locateMessage } from "../messages/locate.js";
import { accessFinding, exclusionOf } from "./access.js";
import { readActivity } from "./activity.js";
import type { Deps } from "./deps.js";
import { finding, loadFacts, type Facts, type Finding } from "./facts.js";
import { readRecordsSince } from "./lifetime.js";
import { notificationFindings, reminderFinding } from "./notification.js";
import { connectionFinding, deliveryFinding, readFinding } from "./receipt.js";
import { findStall } from "./stalls.js";

type Story = Pick<Explanation, "summary" | "steps">;

const notFound = () =>
  new Refusal(
    "MESSAGE_NOT_FOUND",
    "There is no such message. If its send was refused, the sender's activity says why. Retention may have deleted it.",
  );

const stepOf = (topic: string, { at = 0, ...found }: Finding): ExplanationStep => ({ topic, at, ...found });

const toldBy = (access: Finding): Story => ({ summary: access.text, steps: [stepOf("access", access)] });

async function locate(
  deps: Deps,
  request: ExplainRequest,
  caller: Caller,
): Promise<{ ref: ConversationRef; seq: number }> {
  const { messageId, conversationId, seq } = request;
  if (messageId ? conversationId || seq : !conversationId || !seq)
    throw new Refusal("INVALID_FIELD", "Give either messageId, or conversationId and seq.");
  if (!messageId) return { ref: caller.conversationIn(request), seq };
  const found = await locateMessage(deps.database.reads, caller.app.name, messageId);
  if (!found) throw notFound();
  return found;
}

/** The summary's first sentence: how far the message got. */
function progressOf(userId: string, connection: Finding, delivery: Finding, read: Finding): string {
  if (read.outcome === "yes") return read.text;
  if (delivery.outcome === "yes") return `A device of ${userId} has received it, but they have not read it.`;
  const since = delivery.outcome === "no" ? "no device has acknowledged it" : "it is not known whether a device has it";
  if (connection.outcome === "unknown") return `${userId} may see it, and ${since}.`;
  return `${userId} was ${connection.outcome === "yes" ? "online" : "offline"} when it was sent, and ${since}.`;
}

async function tell(deps: Deps, facts: Facts): Promise<Story> {
  const { userId, event } = facts;
  const exclusion = exclusionOf(facts);
  if (exclusion) return toldBy(exclusion);
  const access = accessFinding(facts);
  if (event.senderId === userId) {
    const own = finding("no", "OWN_MESSAGE", `It is ${userId}'s own message, of which they are not notified.`);
    const summary = access.outcome === "yes" ? own.text : access.text;
    return { summary, steps: [stepOf("access", access), stepOf("notification", own)] };
  }

  const connection = connectionFinding(facts);
  const delivery = deliveryFinding(facts);
  const read = readFinding(facts);
  const notifications = await notificationFindings(facts, delivery, () => findStall(deps, facts));
  const reminder = reminderFinding(facts);
  const progress = access.outcome === "yes" ? progressOf(userId, connection, delivery, read) : access.text;
  const decisive = notifications.find(({ outcome }) => outcome === "yes") ?? notifications.at(-1)!;
  return {
    summary: `${progress} ${decisive.text}`,
    steps: [
      stepOf("access", access),
      stepOf("connection", connection),
      stepOf("delivery", delivery),
      stepOf("read", read),
      ...notifications.map((each) => stepOf("notification", each)),
      ...(reminder ? [stepOf("reminder", reminder)] : []),
    ],
  };
}

export async function explain(deps: Deps, request: ExplainRequest, caller: Caller): Promise<Explanation> {
  const { app } = caller;
  const userId = checkId("userId", request.userId);
  const { ref, seq } = await locate(deps, request, caller);
  const [state, row] = await deps.reader.load(ref, userId);
  const place = { conversationId: ref.id, seq };
  if (seq < state.minSeq) {
    const how =
      seq > state.floorSeq ? "Retention has deleted it" : "Its conversation was deleted, or closed and begun anew";
    const activity = await readActivity(deps, qualify(app.name, userId), await readRecordsSince(deps));
    return Explanation.create({
      ...place,
      ...toldBy(finding("no", "DELETED", `${how}, so nobody can see it.`)),
      activity,
    });
  }

  const event = (await EventsBySeq.load(deps.database.reads, [[state.key, seq]])).get(state.key, seq);
  if (!event?.message) throw notFound();
  const facts = await loadFacts(deps, { app, userId, state, row, event: event as MessageEvent });
  const { attempts, activity } = facts;
  const { senderId, sentAt, message } = event;
  return { ...place, ...(await tell(deps, facts)), messageId: message.messageId, senderId, sentAt, attempts, activity };
}
