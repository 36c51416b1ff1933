import { conversationRefOf, type ConversationRef } from "../../../common/ids.js";
import { OWN_QUERIES } from "../../api/costs.js";
import { command, type Handler } from "../../api/handler.js";
import { Caller } from "../../auth/caller.js";
import { isOfApps } from "../../auth/of-apps.js";
import { isActive, requireCanManage } from "../../core/model/permissions.js";
import type { ConversationState } from "../../core/model/state.js";
import { combine, type PartialDecision } from "../../core/writer/command.js";
import { avatarWrites, conversationAvatarAddress } from "../attachments/avatars/avatar-rows.js";
import { findJob, StillRunning, type JobKey } from "../jobs/stored-jobs.js";
import type { Deps } from "./deps.js";
import { closingJobOf, endMemberships } from "./end-memberships.js";
import { purgeListEntries } from "./list-entries.js";

const DUE_PER_ROUND = 500;
/** A conversation of up to this many members is off their `groups` lists by the time its closing is answered. */
const MAX_AWAITED_MEMBERS = 1000;

/** Closes a conversation. It writes the members' rows directly, so its command must be `exclusive`. */
export const closeConversation = (
  { ref, key, head, settings }: ConversationState,
  earlierEvents = 0,
): PartialDecision => ({
  events: [{ closed: {} }],
  writes: [
    endMemberships({ ref, key, seq: head + earlierEvents + 1 }),
    ...avatarWrites({ address: conversationAvatarAddress(ref), before: settings.avatar, after: undefined }),
  ],
});

async function close(
  deps: Deps,
  ref: ConversationRef,
  caller: Caller,
  shouldClose: (state: ConversationState, now: number) => boolean,
) {
  let members = 0;
  const changed = await deps.writer.submit(ref, {
    caller,
    exclusive: true,
    isHuge: ref.kind === "group",
    decide({ state, now }) {
      members = state.memberCount;
      return combine(state, shouldClose(state, now) ? closeConversation(state) : {});
    },
  });
  // It is closed either way. The wait only lets the caller's next list of conversations show that.
  const awaitJob = (job: JobKey) =>
    deps.storedJobs.finish(job).catch((error: unknown) => {
      if (!(error instanceof StillRunning)) throw error;
    });
  const closing = closingJobOf(ref);
  const unlisting = { ...closing, kind: "unlist" } as const;
  if (await findJob(deps.database.reads, closing)) {
    await awaitJob(closing);
    if (members <= MAX_AWAITED_MEMBERS) await awaitJob(unlisting);
  } else if (!(await findJob(deps.database.reads, unlisting))) {
    await purgeListEntries(deps, ref, caller);
  }
  return changed;
}

/** The job that closes expired rooms, and finishes purging the list entries of closed conversations. */
export async function closeDueConversations(deps: Deps): Promise<void> {
  const { apps, clock, database } = deps;
  const due = await database.reads
    .selectFrom("conversations")
    .select("id")
    .where("due_at", "<=", clock.now())
    .where(isOfApps(apps))
    .orderBy("due_at")
    .limit(DUE_PER_ROUND)
    .execute();
  const isDue = (state: ConversationState, now: number) => isActive(state) && (state.dueAt ?? Infinity) <= now;
  const own = due.map(({ id }) => conversationRefOf(id)).filter(({ id }) => deps.owns(id));
  await Promise.all(own.map((ref) => close(deps, ref, Caller.system(apps.named(ref.app)!), isDue)));
}

export function closeHandlers(deps: Deps): Handler[] {
  return [
    command(["chat/closeConversation", "admin/closeConversation"], OWN_QUERIES, (request, caller) => {
      const shouldClose = (state: ConversationState) => {
        if (caller.isSystem && state.meta.closed) return false;
        requireCanManage(state, caller, "owner");
        return true;
      };
      return close(deps, caller.conversationIn(request), caller, shouldClose);
    }),
  ];
}
