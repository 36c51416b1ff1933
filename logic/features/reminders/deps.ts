import type { Core } from "../../core/core.js";

export type Deps = Pick<Core, "apps" | "settings" | "database" | "transact" | "clock" | "owns" | "metrics" | "log">;
