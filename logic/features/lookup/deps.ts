import type { Core } from "../../core/core.js";

export type Deps = Pick<Core, "limits" | "database" | "router">;
