import type { CloseReason } from "../common/errors.js";
import { appOf, unqualify, type Qualified } from "../common/ids.js";
import { EVERYONE } from "../common/topics.js";
import type { Close, Effect, Write } from "../proto/gen/tidings/internal/v1/tiers.js";
import type { Buckets } from "./buckets.js";
import { Frame } from "./frame.js";
import type { LobbyReports } from "./lobby-reports.js";
import { LobbySignals } from "./lobby-signals.js";
import type { Resyncs } from "./resyncs.js";
import type { Session } from "./session.js";
import type { Subscriptions } from "./subscriptions.js";

const matches = (session: Session, { deviceId, platform }: Close) =>
  (!deviceId || deviceId === session.deviceId) && (platform === undefined || platform === session.platform);

/** Hands what push sends to the sessions that it is for. */
export class Writes {
  private readonly signals: LobbySignals;

  constructor(
    private readonly buckets: Buckets,
    private readonly subscriptions: Subscriptions,
    private readonly resyncs: Resyncs,
    private readonly reports: LobbyReports,
  ) {
    this.signals = new LobbySignals((topic, frame) => subscriptions.notify(topic, frame));
  }

  apply(write: Write): void {
    const frame = write.frame && new Frame(write.frame);
    if (write.topic) return this.applyToTopic(write, write.topic as Qualified, frame);
    if (write.users.length === 0 && write.effect?.resync) return this.resyncs.resyncAll();
    const { effect, exceptSession } = write;
    for (const user of write.users) {
      for (const session of this.buckets.sessionsOf(user as Qualified)) {
        if (session.id === exceptSession) continue;
        if (frame) session.notify(frame);
        if (effect) this.affect(session, effect);
      }
    }
  }

  private applyToTopic({ effect, exceptSession, lobbySignal, rate }: Write, topic: Qualified, frame?: Frame): void {
    if (rate) this.reports.noteTraffic(topic, lobbySignal ? "pull" : "push", rate);
    if (lobbySignal) this.signals.add(topic, lobbySignal);
    if (frame && unqualify(topic) === EVERYONE) {
      const app = appOf(topic);
      for (const session of this.buckets.sessions()) if (session.app === app) session.notify(frame);
    } else if (frame) {
      this.subscriptions.notify(topic, frame, exceptSession);
    }
    if (effect) this.buckets.forEachSubscriber(topic, (session) => this.affect(session, effect));
  }

  private affect(session: Session, effect: Effect): void {
    this.subscriptions.unsubscribe(session, effect);
    if (effect.resync) this.resyncs.resync(session);
    if (effect.close && matches(session, effect.close)) session.close(effect.close.reason as CloseReason);
  }
}
