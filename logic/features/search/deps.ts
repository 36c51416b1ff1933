import type { Core } from "../../core/core.js";

export type Deps = Pick<
  Core,
  "settings" | "installation" | "database" | "transact" | "reader" | "history" | "scrub" | "owns"
>;
