import type { Core } from "../../core/core.js";
import type { Quotas } from "../quotas/quotas.js";

export type Deps = Pick<
  Core,
  "limits" | "database" | "writer" | "transact" | "outbox" | "reader" | "history" | "scrub" | "owns" | "cluster"
> & { quotas: Quotas };
