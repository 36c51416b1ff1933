import { frameOf } from "../common/frames.js";
import type { Buckets } from "./buckets.js";
import { Frame } from "./frame.js";
import type { Session } from "./session.js";
import type { Subscriptions } from "./subscriptions.js";

const STEP_MS = 100;
/** All the syncs of a node take up to three seconds, so that they do not reach logic at once. */
const STEPS = 30;

/** Tells sessions that they may have missed something. */
export class Resyncs {
  private readonly frame = new Frame(frameOf({ resync: {} }));
  private readonly due = new Set<Session>();
  private perStep = 0;
  private timer?: NodeJS.Timeout;

  constructor(
    private readonly buckets: Buckets,
    private readonly subscriptions: Subscriptions,
  ) {}

  resync(session: Session): void {
    session.notify(this.frame);
    this.subscriptions.recheck(session);
  }

  resyncAll(): void {
    for (const session of this.buckets.sessions()) this.due.add(session);
    this.perStep = Math.ceil(this.due.size / STEPS);
    this.timer ??= setInterval(() => this.step(), STEP_MS).unref();
  }

  private step(): void {
    let left = this.perStep;
    for (const session of this.due) {
      if (left-- === 0) return;
      this.due.delete(session);
      this.resync(session);
    }
    clearInterval(this.timer);
    this.timer = undefined;
  }
}
