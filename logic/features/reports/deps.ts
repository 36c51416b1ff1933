import type { Core } from "../../core/core.js";

export type Deps = Pick<
  Core,
  | "settings"
  | "apps"
  | "limits"
  | "database"
  | "transact"
  | "reader"
  | "history"
  | "clock"
  | "scrub"
  | "owns"
  | "router"
>;
