// Each user's last connections and refusals. Connect and logic gather them, and logic stores them.
import type { Activity, Connection, RefusedCalls } from "../proto/gen/tidings/internal/v1/records.js";
import type { Qualified } from "./ids.js";

/** How many connections are kept for a user, and how many kinds of refusal. */
const ENTRIES_KEPT = 20;
/** How often a node reports what it has gathered. */
export const REPORT_PAUSE_MS = 500;
/** About 30 MB, which pile up only while the database is slow. */
const MAX_WAITING_ENTRIES = 100_000;
/** Keeps logic's transaction to a few milliseconds. */
export const USERS_PER_REPORT = 200;

export const emptyActivity = (user = ""): Activity => ({ user, connections: [], refusals: [], since: 0 });

export const lastTimeOf = ({ connectedAt, disconnectedAt }: Connection) => disconnectedAt || connectedAt;

/** Adds a connection or its end. The one that was last heard of longest ago makes room. */
export function addConnection(activity: Activity, connection: Connection): void {
  const { connections } = activity;
  const index = connections.findIndex(({ session }) => session === connection.session);
  if (index >= 0 && !connection.disconnectedAt) return;
  if (index >= 0) connections.splice(index, 1);
  connections.push(connection);
  if (connections.length > ENTRIES_KEPT) activity.since = Math.max(activity.since, lastTimeOf(connections.shift()!));
}

/** Like refusals share one entry, so that a client that retries does not push out its user's others. */
export function addRefusals({ refusals }: Activity, added: RefusedCalls): void {
  const index = refusals.findIndex(
    ({ method, reason, conversationId, deviceId }) =>
      reason === added.reason &&
      method === added.method &&
      conversationId === added.conversationId &&
      deviceId === added.deviceId,
  );
  const [known] = index >= 0 ? refusals.splice(index, 1) : [];
  refusals.push({ ...added, count: added.count + (known?.count ?? 0), firstAt: known?.firstAt ?? added.firstAt });
  if (refusals.length > ENTRIES_KEPT) refusals.shift();
}

const entriesIn = ({ connections, refusals }: Activity) => connections.length + refusals.length;

/** Gathers activity between two reports. However much one user does, they take a few entries and one row's write. */
export class ActivityBuffer {
  private waiting = new Map<Qualified, Activity>();
  private entries = 0;

  addConnection(user: Qualified, connection: Connection): void {
    this.change(user, (activity) => addConnection(activity, connection));
  }

  addRefusal(user: Qualified, call: Pick<RefusedCalls, "method" | "reason" | "conversationId" | "deviceId">): void {
    const now = Date.now();
    this.change(user, (activity) => addRefusals(activity, { ...call, count: 1, firstAt: now, lastAt: now }));
  }

  take(): Activity[] {
    const taken = [...this.waiting.values()];
    this.waiting = new Map();
    this.entries = 0;
    return taken;
  }

  private change(user: Qualified, add: (activity: Activity) => void): void {
    if (this.entries >= MAX_WAITING_ENTRIES) return;
    const activity = this.waiting.get(user) ?? emptyActivity(user);
    this.waiting.set(user, activity);
    this.entries -= entriesIn(activity);
    add(activity);
    this.entries += entriesIn(activity);
  }
}
