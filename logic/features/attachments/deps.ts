import type { ConversationRef } from "../../../common/ids.js";
import type { Attachment } from "../../../proto/gen/tidings/v1/event.js";
import type { Core } from "../../core/core.js";
import type { Db } from "../../database/database.js";

export type Deps = Pick<
  Core,
  | "settings"
  | "dataDir"
  | "httpUrl"
  | "installation"
  | "apps"
  | "credentials"
  | "database"
  | "reader"
  | "history"
  | "metrics"
  | "clock"
  | "log"
  | "owns"
> & {
  /** The file of the message at `seq`, if a report holds it. */
  findReportedFile: (db: Db, ref: ConversationRef, seq: number) => Promise<Attachment | undefined>;
};
