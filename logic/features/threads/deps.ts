import type { Core } from "../../core/core.js";
import type { Quotas } from "../quotas/quotas.js";

export type Deps = Pick<
  Core,
  "settings" | "limits" | "database" | "writer" | "transact" | "reader" | "history" | "cluster"
> & {
  quotas: Quotas;
};
