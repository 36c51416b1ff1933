// One commit hides everything in the conversation from every reader. A stored job then deletes the rows, in slices.
import { Refusal } from "../../../common/errors.js";
import { parseConversationRef, type ConversationRef, type Qualified } from "../../../common/ids.js";
import { MEMBERS_PER_STEP, OWN_QUERIES } from "../../api/costs.js";
import { command, type Handler } from "../../api/handler.js";
import { Caller } from "../../auth/caller.js";
import type { Core } from "../../core/core.js";
import { isDeleted, isPrivate } from "../../core/model/permissions.js";
import type { ConversationState } from "../../core/model/state.js";
import { loadStates } from "../../core/store/conversations.js";
import { bulkWrite, combine, type PartialDecision } from "../../core/writer/command.js";
import { addJob, type JobKey, type JobKind, type StoredJobs } from "../jobs/stored-jobs.js";
import { closeConversation } from "../members/close.js";
import { nextRange, START } from "../members/end-memberships.js";
import { deleteEvents, EVENTS_PER_STEP } from "../retention/prune.js";
import { forgetMembers } from "./forget-members.js";

export type Deps = Pick<Core, "database" | "writer" | "transact" | "hooks" | "scrub"> & { storedJobs: StoredJobs };

/** The members come first, from `after` on, and then the events. The conversation's row says how far those have got. */
interface Position {
  after?: Qualified;
}

const jobOf = ({ app, id }: ConversationRef): JobKey => ({ kind: "delete", app, subject: id });

/** Replaces an earlier deletion's job, whose last slice would not see the events that this one hides. */
const restartJob = bulkWrite<{ job: JobKey; position: Position }>(async ({ db }, jobs) => {
  for (const { job, position } of jobs) {
    await db
      .deleteFrom("jobs")
      .where((row) => row.and(job))
      .execute();
    await addJob(db, job, position);
  }
});

function decideDeletion(state: ConversationState): Partial<PartialDecision>[] {
  const { ref, head, floorSeq, meta } = state;
  if (head === 0) throw new Refusal("NOT_FOUND");
  const job = jobOf(ref);
  const events = [{ deleted: {} }];
  if (isPrivate(ref)) {
    if (floorSeq > 0 && head === floorSeq + 1) return [];
    // The two users may write again at once, so their marks must go now and not by the job.
    return [{ events, writes: [forgetMembers({ state, range: { after: START } }), restartJob({ job, position: {} })] }];
  }
  if (isDeleted(state)) return [];
  // The closing comes second, because it is the last event that the members get.
  const closing = meta.closed ? {} : closeConversation(state, events.length);
  return [{ events, writes: [restartJob({ job, position: { after: START } })] }, closing];
}

export const deletionJob = (deps: Deps): JobKind<Position> => ({
  atOnce: 2,
  async run({ app, subject, position: { after } }) {
    const db = deps.database.reads;
    const ref = parseConversationRef(app.name, subject);
    const { key, floorSeq, prunedSeq } = (await loadStates(db, [ref]))[0]!;
    if (after !== undefined) {
      const range = await nextRange(db, key, after, MEMBERS_PER_STEP);
      await deps.writer.submit(ref, {
        caller: Caller.system(app),
        exclusive: true,
        isHuge: true,
        // A node of release 0.1.0 may have begun a new conversation under the id.
        decide: ({ state }) => ({ writes: isDeleted(state) ? [forgetMembers({ state, range })] : [], result: {} }),
      });
      return { next: { after: range.through }, done: range.through ? MEMBERS_PER_STEP : 0 };
    }
    const throughSeq = Math.min(floorSeq, prunedSeq + EVENTS_PER_STEP);
    await deleteEvents(deps, key, throughSeq);
    return { next: throughSeq < floorSeq ? {} : undefined, done: Math.max(0, throughSeq - prunedSeq) };
  },
});

export const deleteHandler = (deps: Deps): Handler =>
  command(["admin/deleteConversation"], OWN_QUERIES, async (request, caller) => {
    const ref = caller.conversationIn(request);
    await deps.writer.submit(ref, {
      caller,
      exclusive: true,
      isHuge: true,
      decide: ({ state }) => combine(state, ...decideDeletion(state)),
    });
    await deps.storedJobs.finish(jobOf(ref));
    return {};
  });
