// A user's recorded activity, as an operator reads it.
import { CATALOGUE, type CloseReason, type Reason } from "../../../common/errors.js";
import type { Qualified } from "../../../common/ids.js";
import type { AnnouncedSession } from "../../../common/presence/presence.js";
import type { Activity, Connection } from "../../../proto/gen/tidings/internal/v1/records.js";
import { ConnectionRecord, type UserActivity } from "../../../proto/gen/tidings/v1/deliveries.js";
import { findSessions } from "../presence/session-lookup.js";
import { loadActivity } from "./activity-store.js";
import type { Deps } from "./deps.js";

const ENDINGS: Record<CloseReason | "GONE" | "UNKNOWN", string> = {
  GONE: "The client closed it, or the network dropped it.",
  UNKNOWN: "Its end is not recorded. It has only just ended, or its connect node crashed.",
  SHUTTING_DOWN: "Its connect node was stopped.",
  TOKEN_EXPIRED: "Its token expired, and the client did not renew it.",
  HELLO_TIMEOUT: "The client did not sign in in time.",
  SLOW_READER: "The client did not read what it was sent.",
  RATE_LIMITED: "The client went on calling past its rate limit.",
  SIGNED_OUT: "The backend signed the user or the device out.",
  USER_BANNED: "The user was banned from the app.",
  DISPLACED: "Another sign-in displaced it, under the app's loginPolicy.",
  MALFORMED: "The client sent a frame that could not be read.",
};

const isSame = ({ deviceId, connectedAt }: Connection, [liveDeviceId, , liveSince]: AnnouncedSession) =>
  deviceId === liveDeviceId && connectedAt === liveSince;

/** A record says that a session began. Only the present sessions say whether it is still open. */
function recordOf(connection: Connection, live: AnnouncedSession[]): ConnectionRecord {
  const { deviceId, platform, connectedAt, disconnectedAt, acks } = connection;
  const isOpen = !disconnectedAt && live.some((session) => isSame(connection, session));
  const reason = isOpen ? "" : connection.reason || "UNKNOWN";
  const text = isOpen ? "" : ENDINGS[reason as keyof typeof ENDINGS];
  return { deviceId, platform, connectedAt, disconnectedAt, reason, text, acks };
}

/** `since` is when the records begin. */
export async function readActivity(deps: Deps, user: Qualified, since: number): Promise<UserActivity> {
  const [stored, [found]] = await Promise.all([
    loadActivity(deps.database.reads, user, since),
    findSessions(deps, [user]),
  ]);
  return describeActivity(stored, found!.sessions);
}

export function describeActivity(stored: Activity, live: AnnouncedSession[]): UserActivity {
  // These began a moment ago, or so long ago that their record is gone.
  const unrecorded = live
    .filter((session) => !stored.connections.some((connection) => isSame(connection, session)))
    .map(([deviceId, platform, connectedAt]) => ConnectionRecord.create({ deviceId, platform, connectedAt }));
  const connections = [...stored.connections.map((connection) => recordOf(connection, live)), ...unrecorded];
  // A newer node may have recorded a reason that this one does not know.
  const textOf = (reason: string) => (reason in CATALOGUE ? CATALOGUE[reason as Reason][1] : "");
  const refusals = stored.refusals.map((each) => ({ ...each, text: textOf(each.reason) }));
  return {
    connections: connections.reverse().sort((a, b) => b.connectedAt - a.connectedAt),
    refusals: refusals.reverse().sort((a, b) => b.lastAt - a.lastAt),
    since: stored.since,
  };
}
