import type { Handler } from "../../api/handler.js";
import type { Core } from "../../core/core.js";
import type { FileCopier } from "../attachments/copy.js";

export type Deps = Pick<Core, "database" | "reader" | "history" | "writer" | "log"> & {
  /** The handler of `createUpload`, behind moderation. */
  createUpload: Handler;
  copyFile: FileCopier;
};
