import type { Core } from "../../core/core.js";

export type Deps = Pick<
  Core,
  | "settings"
  | "apps"
  | "database"
  | "transact"
  | "reader"
  | "history"
  | "cluster"
  | "presence"
  | "bus"
  | "monitor"
  | "clock"
  | "owns"
  | "log"
>;
