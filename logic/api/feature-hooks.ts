import type { Qualified } from "../../common/ids.js";
import type { UserExport } from "../../proto/gen/tidings/v1/sync.js";
import type { RefusalListener } from "../auth/refused-call.js";
import type { Hooks } from "../core/core.js";
import type { DeliveriesHook } from "../core/outbox/outbox.js";
import type { Overlay } from "../core/reader/history.js";
import type { Db } from "../database/database.js";
import type { Feature, FeatureInstance } from "./feature.js";

/** Calls one hook of every feature, in their order. The core needs this first, so it asks for the instances later. */
export class FeatureHooks implements Hooks {
  constructor(
    private readonly features: readonly Feature[],
    private readonly instances: () => readonly FeatureInstance[],
  ) {}

  async eraseUser(user: Qualified): Promise<void> {
    for (const { eraseUser } of this.instances()) await eraseUser?.(user);
  }

  async exportUser(user: Qualified): Promise<Partial<UserExport>> {
    const parts = await Promise.all(this.instances().flatMap(({ exportUser }) => exportUser?.(user) ?? []));
    return Object.assign({}, ...parts) as Partial<UserExport>;
  }

  async prune(db: Db, conversation: number, throughSeq: number): Promise<void> {
    for (const { onPrune } of this.features) await onPrune?.(db, conversation, throughSeq);
  }

  async makeRoom(conversation: number, afterSeq: number, throughSeq: number): Promise<void> {
    for (const { makeRoom } of this.instances()) await makeRoom?.(conversation, afterSeq, throughSeq);
  }

  readonly onDeliveries: DeliveriesHook = async (db, references) => {
    for (const { onDeliveries } of this.instances()) if (onDeliveries) await onDeliveries(db, references);
  };

  readonly onRefusal: RefusalListener = (call) => {
    for (const { onRefusal } of this.instances()) onRefusal?.(call);
  };

  readonly overlay: Overlay = (view, event) => {
    let shown = event;
    for (const { overlay } of this.instances()) if (overlay) shown = overlay(view, shown);
    return shown;
  };
}
