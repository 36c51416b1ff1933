import type { PresenceMessage } from "../../proto/gen/tidings/internal/v1/tiers.js";
import type { Qualified } from "../ids.js";

/** One connection, as its connect node announces it. A user's list of them travels as JSON. */
export type AnnouncedSession = [deviceId: string, platform: string, connectedAt: number];

/** A lobby as one connect node sees it. It travels as JSON. */
export interface TopicReport {
  sessions: number;
  gear: "push" | "pull";
  rate: number;
}

export interface PresenceListener {
  heard(message: PresenceMessage): void;
  /** The subscription has begun, or begun again: whatever was published before was missed. */
  subscribed(): void;
}

/** For each connect node's incarnation, the sessions there of each user asked about, or null. */
export type SessionsByNode = [incarnation: string, sessions: (string | null)[]][];

/** Where users are connected. Everyone hears announcements and markers in one and the same order. */
export interface Presence {
  /** Stores and publishes a connect node's changes in one step. Rejects if the incarnation has no lease. */
  announce(changes: PresenceMessage): Promise<void>;
  publishMarker(marker: string): Promise<void>;
  subscribe(listener: PresenceListener): void;
  /** Drops a subscription that has gone quiet, and begins it again. */
  resubscribe(): void;
  /** Rejects if the `asker` incarnation has no lease, since the store may then have been wiped. */
  load(asker: string, users: Qualified[]): Promise<SessionsByNode>;
  /** Stores a connect node's `TopicReport`s, and tells nobody. An empty one is removed. */
  reportTopics(incarnation: string, reports: [topic: Qualified, report: string][]): Promise<void>;
  loadTopic(asker: string, topic: Qualified): Promise<SessionsByNode>;
  close(): void;
}
