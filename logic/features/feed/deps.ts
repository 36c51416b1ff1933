import type { Report } from "../../../proto/gen/tidings/v1/moderation.js";
import type { Core } from "../../core/core.js";
import type { Db } from "../../database/database.js";

export type Deps = Pick<
  Core,
  "settings" | "installation" | "apps" | "credentials" | "database" | "metrics" | "monitor" | "clock" | "log"
> & {
  /** Those of the reports that are still kept, by their ids. */
  findReports: (db: Db, ids: string[]) => Promise<Map<string, Report>>;
};
