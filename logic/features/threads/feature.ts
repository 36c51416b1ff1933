// Threads: the index of replies, pages of a thread and of the timeline, and followers with their read marks.
import { requireThreadSupport } from "../../../common/cluster/thread-support.js";
import type { PullRequest } from "../../../proto/gen/tidings/v1/messages.js";
import type { MarkReadRequest } from "../../../proto/gen/tidings/v1/threads.js";
import { OWN_QUERIES, pageCost, PER_SUMMARY } from "../../api/costs.js";
import type { Feature } from "../../api/feature.js";
import { command, query, type BudgetedHandler, type Handler } from "../../api/handler.js";
import type { AdmitReply } from "../messages/send.js";
import type { Deps } from "./deps.js";
import { followThread, markThreadRead } from "./follow-thread.js";
import { DEFAULT_PAGE_SIZE, listThreads } from "./list.js";
import { MAX_MENTIONED_FOLLOWERS } from "./new-followers.js";
import { pullPart } from "./pages.js";
import { FollowTrimmer } from "./quota.js";
import { pruneThreads, replyWrites } from "./reply-index.js";
import { requireHasThreads } from "./rules.js";
import { eraseFollows, exportFollows } from "./user-data.js";

/** Takes over the calls of `pull` and `markRead` that concern threads. */
function withThreads(deps: Deps, handler: Handler): Handler {
  if (handler.budget !== "read" && handler.budget !== "write") return handler;
  const pull: BudgetedHandler["handle"] = (request, caller) => {
    const { threadSeq, timelineOnly } = request as PullRequest;
    return threadSeq || timelineOnly ? pullPart(deps, request as PullRequest, caller) : handler.handle(request, caller);
  };
  const markRead: BudgetedHandler["handle"] = (request, caller) => {
    const mark = request as MarkReadRequest;
    return mark.threadSeq ? markThreadRead(deps, mark, caller) : handler.handle(request, caller);
  };
  if (handler.methods.includes("chat/pull")) return { ...handler, handle: pull };
  if (handler.methods.includes("chat/markRead")) return { ...handler, handle: markRead };
  return handler;
}

export const threadsFeature = {
  onContentChange: replyWrites,
  onPrune: pruneThreads,
  create(deps: Deps) {
    const trimmer = new FollowTrimmer(deps);
    const admitReply: AdmitReply = (ref, caller, mentions) => {
      requireHasThreads(ref);
      // The router refuses too, but a connect node of 0.1.0 passes any reply on.
      requireThreadSupport(deps.cluster);
      trimmer.note(caller.app, [caller.userId, ...mentions.slice(0, MAX_MENTIONED_FOLLOWERS)]);
    };
    return {
      admitReply,
      wrapHandler: (handler: Handler) => withThreads(deps, handler),
      handlers: [
        command(["chat/followThread"], OWN_QUERIES, (request, caller) => {
          trimmer.note(caller.app, [caller.userId]);
          return followThread(deps, request, caller);
        }),
        query(["chat/listThreads"], pageCost(PER_SUMMARY, DEFAULT_PAGE_SIZE), (request, caller) => {
          trimmer.note(caller.app, [caller.userId]);
          return listThreads(deps, request, caller);
        }),
      ],
      jobs: [trimmer.job],
      eraseUser: (user) => eraseFollows(deps, user),
      exportUser: async (user) => ({ threads: await exportFollows(deps.database.reads, user) }),
    };
  },
} satisfies Feature;
