import type { Core } from "../../core/core.js";
import type { Quotas } from "../quotas/quotas.js";

export type Deps = Pick<Core, "limits" | "credentials" | "database" | "writer" | "transact" | "owns"> & {
  quotas: Quotas;
};
