// Was the user connected, did a device acknowledge the message, and have they read it?
import type { ConnectionRecord } from "../../../proto/gen/tidings/v1/deliveries.js";
import { isLobby } from "../../core/model/permissions.js";
import { finding, type Facts, type Finding } from "./facts.js";

const isOpenAt = ({ reason, disconnectedAt }: ConnectionRecord, time: number) => !reason || disconnectedAt >= time;

/** The connections that are known to have been open when the message was sent. */
export const connectionsAtSend = ({ activity, event: { sentAt } }: Facts) =>
  activity.connections.filter((each) => each.connectedAt <= sentAt && isOpenAt(each, sentAt));

function placeOf({ platform, deviceId }: ConnectionRecord): string {
  if (platform && deviceId) return `${platform} (${deviceId})`;
  return platform || deviceId || "a device with no name";
}

function offlineFinding({ userId, activity, event: { sentAt } }: Facts): Finding {
  const [last] = activity.connections
    .filter(({ disconnectedAt }) => disconnectedAt > 0 && disconnectedAt < sentAt)
    .sort((a, b) => b.disconnectedAt - a.disconnectedAt);
  const refused = activity.refusals.find(
    ({ method, firstAt, lastAt }) => method === "hello" && firstAt <= sentAt && lastAt >= (last?.disconnectedAt ?? 0),
  );
  const sentences = [`${userId} was offline when it was sent.`];
  if (last) sentences.push(`Their last connection had ended with ${last.reason}: ${last.text}`);
  if (refused) sentences.push(`Their sign-in had been refused with ${refused.reason}.`);
  return finding("no", "OFFLINE", sentences.join(" "), last?.disconnectedAt);
}

/** `connections` are newest first. One with no recorded end counts as over once its device has signed in again. */
const hasUnknownEnd = (connections: ConnectionRecord[]) =>
  connections.some(
    (each, i) => each.reason === "UNKNOWN" && connections.findIndex((other) => placeOf(other) === placeOf(each)) === i,
  );

export function connectionFinding(facts: Facts): Finding {
  const { userId, activity, event } = facts;
  const open = connectionsAtSend(facts);
  if (open.length > 0) {
    const places = [...new Set(open.map(placeOf))].join(", ");
    return finding("yes", "ONLINE", `${userId} was online when it was sent, on ${places}.`);
  }
  const unknown = `It is not known whether ${userId} was online when it was sent`;
  if (event.sentAt <= activity.since)
    return finding("unknown", "NO_RECORD", `${unknown}: the record of their connections does not reach back so far.`);
  if (hasUnknownEnd(activity.connections.filter(({ connectedAt }) => connectedAt <= event.sentAt)))
    return finding("unknown", "END_UNKNOWN", `${unknown}: the end of an earlier connection is not recorded.`);
  return offlineFinding(facts);
}

/** A reply that is only in a thread that they follow goes by that thread's mark. */
function hasRead({ row, event: { seq, message }, recipient }: Facts): boolean {
  const threadReadSeq = recipient.threads?.readSeqs.get(message.threadSeq ?? 0);
  if (threadReadSeq !== undefined && threadReadSeq >= seq) return true;
  const isInTimeline = threadReadSeq === undefined || Boolean(message.alsoToTimeline);
  return isInTimeline && (row?.read_seq ?? 0) >= seq;
}

export function deliveryFinding(facts: Facts): Finding {
  const { state, row, event, activity } = facts;
  if ((row?.delivered_seq ?? 0) >= event.seq) return finding("yes", "ACKNOWLEDGED", "A device has acknowledged it.");
  if (hasRead(facts)) return finding("yes", "READ", "A device has it, since it is marked as read.");
  const unknown = "It is not known whether a device has it";
  if (isLobby(state.ref)) return finding("unknown", "NOT_TRACKED", `${unknown}: a lobby keeps no acknowledgements.`);
  if (!facts.hasDeliveredMarks)
    return finding("unknown", "NOT_TRACKED", `${unknown}: so large a conversation keeps no acknowledgements.`);
  if (activity.connections.some((each) => !each.acks && isOpenAt(each, event.sentAt)))
    return finding("unknown", "NO_ACKS", `${unknown}: their client has not promised to acknowledge messages.`);
  return finding("no", "NOT_ACKNOWLEDGED", "No device has acknowledged it.");
}

export function readFinding(facts: Facts): Finding {
  const { state, row, userId, event } = facts;
  if (isLobby(state.ref)) return finding("unknown", "NOT_TRACKED", "A lobby has no read marks.");
  if (!hasRead(facts)) return finding("no", "UNREAD", `${userId} has not read it.`);
  // The time is that of the mark's last move.
  return finding("yes", "READ", `${userId} has read it.`, row!.read_seq === event.seq ? row!.read_at : 0);
}
