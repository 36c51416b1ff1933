// Reports: users report messages and each other, and the backend reviews what they saw.
import type { Qualified } from "../../../common/ids.js";
import { Report } from "../../../proto/gen/tidings/v1/moderation.js";
import type { Feature } from "../../api/feature.js";
import { actOnReportHandler } from "./act.js";
import type { Deps } from "./deps.js";
import { deleteDueReports, eraseFromReports } from "./removal.js";
import { reportOf } from "./report-rows.js";
import { reportHandler } from "./report.js";
import { reviewHandlers } from "./review.js";
import { reportAppSettings } from "./settings.js";

const MAX_EXPORTED = 200;

/** What the user wrote in their latest reports. The evidence is someone else's, and the note is the backend's. */
async function reportsBy({ database }: Deps, user: Qualified): Promise<Report[]> {
  const own = database.reads.selectFrom("reports").selectAll().where("reporter", "=", user);
  const reports = (await own.orderBy("id", "desc").limit(MAX_EXPORTED).execute()).map(reportOf);
  return reports.map((report) => Report.create({ ...report, message: undefined, profile: undefined, note: "" }));
}

export const reportsFeature = {
  appSettings: reportAppSettings,
  create: (deps: Deps) => ({
    handlers: [reportHandler(deps), ...reviewHandlers(deps), actOnReportHandler(deps)],
    jobs: [{ name: "delete old reports", pauseMs: deps.settings.retentionPauseMs, run: () => deleteDueReports(deps) }],
    eraseUser: (user) => eraseFromReports(deps, user),
    exportUser: async (user) => ({ reports: await reportsBy(deps, user) }),
  }),
} satisfies Feature;
