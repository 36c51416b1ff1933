import { PresenceMessage } from "../../proto/gen/tidings/internal/v1/tiers.js";
import type { Qualified } from "../ids.js";
import type { Presence, PresenceListener, SessionsByNode } from "./presence.js";

function store(entries: Map<string, string>, key: string, value: string): void {
  if (value) entries.set(key, value);
  else entries.delete(key);
}

export class MemoryPresence implements Presence {
  private readonly nodes = new Map<string, Map<string, string>>();
  private readonly topics = new Map<string, string>();
  private readonly listeners: PresenceListener[] = [];
  readonly resubscribe = () => undefined;
  readonly close = () => undefined;

  announce(changes: PresenceMessage): Promise<void> {
    const node = this.nodes.get(changes.incarnation) ?? new Map<string, string>();
    this.nodes.set(changes.incarnation, node);
    changes.users.forEach((user, i) => store(node, user, changes.sessions[i]!));
    return this.publish(changes);
  }

  publishMarker(marker: string): Promise<void> {
    return this.publish(PresenceMessage.create({ marker }));
  }

  subscribe(listener: PresenceListener): void {
    this.listeners.push(listener);
    listener.subscribed();
  }

  load(_asker: string, users: Qualified[]): Promise<SessionsByNode> {
    return Promise.resolve([...this.nodes].map(([id, node]) => [id, users.map((user) => node.get(user) ?? null)]));
  }

  reportTopics(_incarnation: string, reports: [Qualified, string][]): Promise<void> {
    for (const [topic, report] of reports) store(this.topics, topic, report);
    return Promise.resolve();
  }

  loadTopic(asker: string, topic: Qualified): Promise<SessionsByNode> {
    return Promise.resolve([[asker, [this.topics.get(topic) ?? null]]]);
  }

  private publish(message: PresenceMessage): Promise<void> {
    for (const listener of this.listeners) listener.heard(message);
    return Promise.resolve();
  }
}
