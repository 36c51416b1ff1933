import { ActivityBuffer, USERS_PER_REPORT } from "../../common/activity.js";
import type { Router } from "../../common/cluster/router.js";
import { chunks } from "../../common/collections.js";
import type { CloseReason } from "../../common/errors.js";
import type { Qualified } from "../../common/ids.js";
import type { Session } from "./session.js";

/** Tells logic in batches who signed in, how their sessions ended, and what this node refused them. */
export class ActivityReporter {
  private readonly buffer = new ActivityBuffer();

  constructor(private readonly router: Router) {}

  signedIn(session: Session): void {
    this.addConnection(session, 0, "");
  }

  /** For a session that had signed in. It has no reason if the client or the network ended it. */
  closed(session: Session, reason: CloseReason | undefined): void {
    this.addConnection(session, Date.now(), reason ?? "GONE");
  }

  refused(user: Qualified, deviceId: string, method: string, reason: string): void {
    this.buffer.addRefusal(user, { method, reason, deviceId, conversationId: "" });
  }

  async report(): Promise<void> {
    for (const items of chunks(this.buffer.take(), USERS_PER_REPORT))
      await this.router.call("records/noteActivity", { items }, { app: "", userId: items[0]!.user });
  }

  private addConnection(session: Session, disconnectedAt: number, reason: string): void {
    const { id, user, deviceId, platform, signedInAt: connectedAt, promisesAcks: acks } = session;
    this.buffer.addConnection(user!, { session: id, deviceId, platform, connectedAt, disconnectedAt, reason, acks });
  }
}
