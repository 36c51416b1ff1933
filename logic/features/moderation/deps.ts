import type { Core } from "../../core/core.js";

export type Deps = Pick<Core, "settings" | "apps" | "limits" | "database" | "writer" | "reader" | "metrics" | "log">;
