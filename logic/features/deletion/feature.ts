// Deletion: the backend removes a whole conversation, for everyone.
import type { Feature } from "../../api/feature.js";
import { deleteHandler, deletionJob, type Deps } from "./delete-conversation.js";

export const deletionFeature = {
  create(deps: Deps) {
    deps.storedJobs.define("delete", deletionJob(deps));
    return { handlers: [deleteHandler(deps)] };
  },
} satisfies Feature;
