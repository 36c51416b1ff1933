import type { Core } from "../../core/core.js";

export type Deps = Pick<Core, "apps" | "limits" | "installation" | "database" | "bus" | "monitor" | "log">;
