import type { Router } from "../../common/cluster/router.js";
import { groupBy } from "../../common/collections.js";
import { Refusal } from "../../common/errors.js";
import { qualify, unqualify, type Qualified } from "../../common/ids.js";
import { NO_BYTES } from "../../common/codec/protobuf.js";
import type { Answer, Effect, ForwardedCall } from "../../proto/gen/tidings/internal/v1/tiers.js";
import type { Buckets } from "./buckets.js";
import { RESYNC, type Frame } from "../transport/frame.js";
import type { Outcome } from "../transport/protocol.js";
import type { Session } from "./session.js";
import { isPresenceWatch, isProfileWatch, narrowedTo, presenceFrame } from "./watches.js";

/** Room for 1,000 each of presences, profiles and lobbies. */
const MAX_TOPICS_PER_SESSION = 3000;
/** If a subscription holds more frames than this, they are replaced by one resync. */
const MAX_HELD_FRAMES = 1000;
const RECHECK_PAUSE_MS = 1000;

/** The call that asked for a subscription. Making it again tells whether the subscription is allowed. */
export interface SubscribeCall {
  call: ForwardedCall;
  key: string;
}

/** One session's subscription to one topic. */
interface Subscription {
  topic: Qualified;
  subscribeCall: SubscribeCall;
  /** How many checks logic has yet to answer. The topic's frames are held until this is 0. */
  pendingChecks: number;
  held: Frame[] | undefined;
  /** The number of the newest check that was answered. An older check's answer may come later, and is out of date. */
  lastCheck: number;
  /** Since when logic withholds the topic's frames from this session, or 0. Only a watch of a user is withheld. */
  withheldAt: number;
}

/**
 * Which sessions are subscribed to which topics. A session is subscribed first and logic checks its permission second,
 * so neither an event nor an eviction can fall between the two. The topic's frames are held until logic agrees.
 */
export class Subscriptions {
  private readonly bySession = new Map<Session, Map<Qualified, Subscription>>();
  /** The pending checks of all sessions. While there are none, a lobby's frame needs no look-up for each session. */
  private pendingChecks = 0;
  private checksBegun = 0;

  constructor(
    private readonly router: Router,
    private readonly buckets: Buckets,
    private readonly onChange: (topic: Qualified) => void,
  ) {}

  notify(topic: Qualified, frame: Frame, exceptSession = ""): void {
    const needsLookUp = this.pendingChecks > 0 || isPresenceWatch(topic) || isProfileWatch(topic);
    this.buckets.forEachSubscriber(topic, (session) => {
      if (session.id === exceptSession) return;
      const subscription = needsLookUp ? this.bySession.get(session)!.get(topic) : undefined;
      if (!subscription?.pendingChecks) {
        if (!subscription?.withheldAt) session.notify(frame);
        return;
      }
      subscription.held ??= [];
      subscription.held.push(frame);
      if (subscription.held.length > MAX_HELD_FRAMES) subscription.held = [RESYNC];
    });
  }

  /** Finishes a call whose answer has an effect. */
  complete(session: Session, subscribeCall: SubscribeCall, first: Answer, done: (outcome: Outcome) => void): void {
    const effect = first.effect!;
    if (session.isClosed) return done(first);
    this.unsubscribe(session, effect);
    if (effect.subscribe.length === 0) return done(first);

    const own = this.bySession.get(session) ?? new Map<Qualified, Subscription>();
    const added: Subscription[] = [];
    // Each call adds to the watched profiles, so keeping each one's params would have no bound.
    const withoutParams = { ...subscribeCall, call: { ...subscribeCall.call, params: NO_BYTES } };
    for (const name of effect.subscribe) {
      const topic = qualify(session.app, name);
      const kept = own.get(topic);
      const call = isProfileWatch(topic) ? withoutParams : subscribeCall;
      // Keep only the newest call. Otherwise a watch list that keeps changing would keep every earlier call in memory.
      if (kept) kept.subscribeCall = call;
      else added.push({ topic, subscribeCall: call, pendingChecks: 0, held: undefined, lastCheck: 0, withheldAt: 0 });
    }
    if (own.size + added.length > MAX_TOPICS_PER_SESSION) {
      const message = `A connection follows at most ${MAX_TOPICS_PER_SESSION} lobbies and users. Leave some first.`;
      return done({ result: NO_BYTES, error: new Refusal("FULL", message).failure });
    }
    this.bySession.set(session, own);
    for (const subscription of added) {
      own.set(subscription.topic, subscription);
      this.buckets.subscribe(session, subscription.topic);
      this.onChange(subscription.topic);
    }
    const endCheck = this.beginCheck(session, added, true);
    this.check(subscribeCall, (second) => {
      done(second);
      endCheck(second);
    });
  }

  unsubscribe(session: Session, { unsubscribe, unsubscribePrefix, subscribe }: Effect): void {
    for (const topic of unsubscribe) this.drop(session, qualify(session.app, topic));
    if (!unsubscribePrefix) return;
    const prefix = qualify(session.app, unsubscribePrefix);
    const kept = new Set(subscribe.map((topic) => qualify(session.app, topic)));
    for (const topic of this.bySession.get(session)?.keys() ?? [])
      if (topic.startsWith(prefix) && !kept.has(topic)) this.drop(session, topic);
  }

  /** Checks one topic, or all, with logic again, since the session may have missed its eviction. */
  recheck(session: Session, topic?: Qualified): void {
    // After a resync, a client must read its profiles again anyway, and that watches them anew.
    for (const each of this.bySession.get(session)?.keys() ?? []) if (isProfileWatch(each)) this.drop(session, each);
    const own = [...(this.bySession.get(session)?.values() ?? [])].filter((each) => !topic || each.topic === topic);
    for (const [subscribeCall, subscriptions] of groupBy(own, (each) => each.subscribeCall))
      this.checkUntilAnswered(session, subscribeCall, this.beginCheck(session, subscriptions));
  }

  /** Checks the session's watch of one user again, if it has one. */
  recheckWatch(session: Session, topic: Qualified): void {
    const subscription = this.bySession.get(session)?.get(topic);
    if (!subscription) return;
    const { call, key } = subscription.subscribeCall;
    this.checkUntilAnswered(session, { call: narrowedTo(topic, call), key }, this.beginCheck(session, [subscription]));
  }

  closed(session: Session): void {
    for (const topic of this.bySession.get(session)?.keys() ?? []) this.drop(session, topic);
    this.bySession.delete(session);
  }

  /**
   * Starts holding the subscriptions' frames. The returned function takes logic's answer, and releases or drops them.
   */
  private beginCheck(session: Session, subscriptions: Subscription[], isFirst = false): (answer: Answer) => void {
    const check = ++this.checksBegun;
    this.pendingChecks++;
    for (const subscription of subscriptions) subscription.pendingChecks++;
    return (answer) => {
      this.pendingChecks--;
      const withheld = new Set(answer.effect?.withhold);
      for (const subscription of subscriptions) {
        const { topic, withheldAt } = subscription;
        if (this.bySession.get(session)?.get(topic) !== subscription) continue;
        if (answer.error) {
          this.drop(session, topic);
          continue;
        }
        if (check > subscription.lastCheck) {
          subscription.lastCheck = check;
          const hasChanged = withheld.has(unqualify(topic)) !== withheldAt > 0;
          if (hasChanged) subscription.withheldAt = withheldAt ? 0 : Date.now();
          // The answer to a first check goes to the client. Of a later one, it would otherwise learn nothing.
          if (hasChanged && !isFirst && isPresenceWatch(topic))
            session.notify(presenceFrame(topic, answer, withheldAt || subscription.withheldAt));
        }
        subscription.pendingChecks--;
        if (subscription.pendingChecks > 0) continue;
        if (!subscription.withheldAt) for (const frame of subscription.held ?? []) session.notify(frame);
        subscription.held = undefined;
      }
    };
  }

  private checkUntilAnswered(session: Session, subscribeCall: SubscribeCall, endCheck: (answer: Answer) => void): void {
    this.check(subscribeCall, (answer) => {
      if (!answer.error?.retryAfterMs || session.isClosed) endCheck(answer);
      else setTimeout(() => this.checkUntilAnswered(session, subscribeCall, endCheck), RECHECK_PAUSE_MS).unref();
    });
  }

  private check({ call, key }: SubscribeCall, done: (answer: Answer) => void): void {
    this.router.forward({ ...call, subscribed: true }, key, done);
  }

  private drop(session: Session, topic: Qualified): void {
    if (!this.bySession.get(session)?.delete(topic)) return;
    this.buckets.unsubscribe(session, topic);
    this.onChange(topic);
  }
}
