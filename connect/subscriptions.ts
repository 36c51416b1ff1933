import type { Router } from "../common/cluster/router.js";
import { Refusal } from "../common/errors.js";
import { qualify, type Qualified } from "../common/ids.js";
import { NO_BYTES } from "../common/wire.js";
import type { Answer, Effect, ForwardedCall } from "../proto/gen/tidings/internal/v1/tiers.js";
import type { Buckets } from "./buckets.js";
import type { Frame } from "./frame.js";
import type { Outcome } from "./protocols/protocol.js";
import type { Session } from "./session.js";

const MAX_TOPICS_PER_SESSION = 2000;
const RECHECK_PAUSE_MS = 1000;

/** The call that asked for a subscription. Making it again tells whether the subscription is allowed. */
export interface Grant {
  call: ForwardedCall;
  key: string;
}

/**
 * Which sessions hear which topics. A session is subscribed first and logic is asked second, so neither an event nor an
 * eviction can fall between the two. Until logic agrees, the topic's frames are held.
 */
export class Subscriptions {
  private readonly granted = new Map<Session, Map<Qualified, Grant>>();
  private readonly held = new Map<Session, Map<Qualified, Frame[]>>();

  constructor(
    private readonly router: Router,
    private readonly buckets: Buckets,
    private readonly onChange: (topic: Qualified) => void,
  ) {}

  notify(topic: Qualified, frame: Frame, exceptSession = ""): void {
    this.buckets.forEachSubscriber(topic, (session) => {
      if (session.id === exceptSession) return;
      const held = this.held.size > 0 ? this.held.get(session)?.get(topic) : undefined;
      if (held) held.push(frame);
      else session.notify(frame);
    });
  }

  /** Finishes a call whose answer has an effect. */
  complete(session: Session, grant: Grant, first: Answer, done: (outcome: Outcome) => void): void {
    const effect = first.effect!;
    if (session.isClosed) return done(first);
    this.unsubscribe(session, effect);
    if (effect.subscribe.length === 0) return done(first);

    const granted = this.granted.get(session) ?? new Map<Qualified, Grant>();
    const topics = effect.subscribe.map((topic) => qualify(session.app, topic));
    const added = topics.filter((topic) => !granted.has(topic));
    if (granted.size + added.length > MAX_TOPICS_PER_SESSION) {
      const message = `A connection follows at most ${MAX_TOPICS_PER_SESSION} lobbies and users. Leave some first.`;
      return done({ result: NO_BYTES, error: new Refusal("FULL", message).failure });
    }
    const held = this.held.get(session) ?? new Map<Qualified, Frame[]>();
    this.granted.set(session, granted);
    this.held.set(session, held);
    // What it already had passes to the new grant, or a changing list would keep every earlier call alive.
    for (const topic of topics) if (granted.has(topic) && !held.has(topic)) granted.set(topic, grant);
    for (const topic of added) {
      granted.set(topic, grant);
      held.set(topic, []);
      this.buckets.subscribe(session, topic);
      this.onChange(topic);
    }

    this.ask(grant, (second) => {
      done(second);
      for (const topic of added) {
        if (granted.get(topic) !== grant) continue;
        if (second.error) this.drop(session, topic);
        for (const frame of held.get(topic) ?? []) session.notify(frame);
        held.delete(topic);
      }
      if (held.size === 0 && this.held.get(session) === held) this.held.delete(session);
    });
  }

  unsubscribe(session: Session, { unsubscribe, unsubscribePrefix, subscribe }: Effect): void {
    for (const topic of unsubscribe) this.drop(session, qualify(session.app, topic));
    if (!unsubscribePrefix) return;
    const prefix = qualify(session.app, unsubscribePrefix);
    const kept = new Set(subscribe.map((topic) => qualify(session.app, topic)));
    this.dropWhere(session, (topic) => topic.startsWith(prefix) && !kept.has(topic));
  }

  /** An eviction may have been among what the session missed, so asks again. */
  recheck(session: Session): void {
    for (const grant of new Set(this.granted.get(session)?.values())) this.recheckGrant(session, grant);
  }

  closed(session: Session): void {
    this.dropWhere(session, () => true);
    this.granted.delete(session);
  }

  private recheckGrant(session: Session, grant: Grant): void {
    this.ask(grant, ({ error }) => {
      if (!error || session.isClosed) return;
      if (error.retryAfterMs) setTimeout(() => this.recheckGrant(session, grant), RECHECK_PAUSE_MS).unref();
      else this.dropWhere(session, (_topic, its) => its === grant);
    });
  }

  private ask({ call, key }: Grant, done: (answer: Answer) => void): void {
    this.router.forward({ ...call, subscribed: true }, key, done);
  }

  private dropWhere(session: Session, matches: (topic: Qualified, grant: Grant) => boolean): void {
    for (const [topic, grant] of this.granted.get(session) ?? []) if (matches(topic, grant)) this.drop(session, topic);
  }

  private drop(session: Session, topic: Qualified): void {
    if (!this.granted.get(session)?.delete(topic)) return;
    this.held.get(session)?.delete(topic);
    this.buckets.unsubscribe(session, topic);
    this.onChange(topic);
  }
}
