import type { Core } from "../../core/core.js";

export type Deps = Pick<
  Core,
  | "settings"
  | "consoleUrl"
  | "apps"
  | "limits"
  | "credentials"
  | "database"
  | "router"
  | "clock"
  | "scrub"
  | "owns"
  | "log"
>;
