// Events are deleted only here, and the oldest first, so the events that are kept have no hole.
import { MAX_CLOCK_SKEW_MS } from "../../../common/clock.js";
import { conversationRefOf, KINDS, parseConversationRef, unqualify, type Kind } from "../../../common/ids.js";
import type { App } from "../../auth/apps.js";
import type { Core } from "../../core/core.js";
import { POLICIES } from "../../core/model/kinds.js";
import { ConversationState, type ConversationRow } from "../../core/model/state.js";
import { conversationsOfKind, loadStates } from "../../core/store/conversations.js";
import { selectInChunks, tuplesIn } from "../../database/bulk.js";
import { DiskFull, type Db } from "../../database/database.js";
import { addJob, type JobKind, type StoredJobs } from "../jobs/stored-jobs.js";

export type Deps = Pick<Core, "settings" | "apps" | "database" | "transact" | "clock" | "hooks" | "scrub" | "owns"> & {
  storedJobs: StoredJobs;
};

const CONVERSATIONS_PER_PAGE = 500;
/** The conversation's row is locked for one such step, so it is short. */
export const EVENTS_PER_STEP = 1000;

/** An event has expired if its time is before `before`. A time after `future` came from a wrong clock. */
interface Age {
  before: number;
  future: number;
}

/**
 * The last expired event after `afterSeq` and up to `throughSeq`, or 0. Times may be out of order, so it stops before
 * the first young event. An event from the future has no known age, and expires when an expired one follows it.
 */
async function findLastExpired(db: Db, key: number, afterSeq: number, throughSeq: number, age: Age): Promise<number> {
  const later = db.selectFrom("events").select("seq").where("conversation", "=", key).where("seq", ">", afterSeq);
  const young = await later
    .where("seq", "<=", throughSeq)
    .where("sent_at", ">=", age.before)
    .where("sent_at", "<=", age.future)
    .orderBy("seq")
    .limit(1)
    .executeTakeFirst();
  const expired = await later
    .where("seq", "<=", young?.seq ?? throughSeq)
    .where("sent_at", "<", age.before)
    .orderBy("seq", "desc")
    .limit(1)
    .executeTakeFirst();
  if (expired || young) return expired?.seq ?? 0;
  // Every event of this step is from the future, so the next one with a credible time decides.
  const next = await later
    .select("sent_at")
    .where("sent_at", "<=", age.future)
    .orderBy("seq")
    .limit(1)
    .executeTakeFirst();
  return next && next.sent_at < age.before ? throughSeq : 0;
}

export async function deleteEvents(
  { transact, hooks, scrub }: Pick<Deps, "transact" | "hooks" | "scrub">,
  key: number,
  throughSeq: number,
): Promise<void> {
  await transact(async ({ db }) => {
    await db
      .updateTable("conversations")
      .set({ pruned_seq: throughSeq })
      .where("conversation", "=", key)
      .where("pruned_seq", "<", throughSeq)
      .execute();
    await hooks.prune(db, key, throughSeq);
    await db.deleteFrom("events").where("conversation", "=", key).where("seq", "<=", throughSeq).execute();
  });
  scrub();
}

function ageOf({ clock }: Deps, app: App, kind: Kind): Age | undefined {
  const { maxAgeMs } = app.retention[kind];
  const now = clock.now();
  return maxAgeMs ? { before: now - maxAgeMs, future: now + MAX_CLOCK_SKEW_MS } : undefined;
}

/** The last event that is too many. */
const lastSurplusSeq = (app: App, { ref, head, settings }: ConversationState) =>
  head - (settings.keepEvents || (app.retention[ref.kind].maxEvents ?? Infinity));

/** The last event that one step deletes after `done`, which is `done` itself if it deletes none. */
async function findStepEnd(deps: Deps, app: App, state: ConversationState, done: number): Promise<number> {
  const most = Math.min(state.head, done + EVENTS_PER_STEP);
  const age = ageOf(deps, app, state.ref.kind);
  const expired = age ? await findLastExpired(deps.database.reads, state.key, done, most, age) : 0;
  return Math.min(most, Math.max(done, lastSurplusSeq(app, state), expired));
}

/** Says how many events it deleted. */
async function pruneStep(deps: Deps, app: App, state: ConversationState): Promise<number> {
  const throughSeq = await findStepEnd(deps, app, state, state.prunedSeq);
  if (throughSeq > state.prunedSeq) await deleteEvents(deps, state.key, throughSeq);
  return throughSeq - state.prunedSeq;
}

/** Deleting rows needs room too. So on a full disk, the expired events' files go first. */
async function makeRoom(deps: Deps, app: App, state: ConversationState): Promise<void> {
  let done = state.prunedSeq;
  while (true) {
    const throughSeq = await findStepEnd(deps, app, state, done);
    if (throughSeq === done) return;
    await deps.hooks.makeRoom(state.key, done, throughSeq);
    done = throughSeq;
  }
}

/** Takes one step, and leaves the rest of a backlog to a job, so that other conversations do not wait for it. */
async function prune(deps: Deps, app: App, state: ConversationState): Promise<void> {
  try {
    if ((await pruneStep(deps, app, state)) === EVENTS_PER_STEP)
      await addJob(deps.database.writes, { kind: "prune", app: app.name, subject: state.ref.id }, {});
  } catch (error) {
    if (!(error instanceof DiskFull)) throw error;
    await makeRoom(deps, app, state);
  }
}

/** It needs no position, since the conversation's row says how far it is pruned. */
export const pruningJob = (deps: Deps): JobKind<object> => ({
  atOnce: 1,
  async run({ app, subject }) {
    const [state] = await loadStates(deps.database.reads, [parseConversationRef(app.name, subject)]);
    const done = await pruneStep(deps, app, state!);
    return { next: done === EVENTS_PER_STEP ? {} : undefined, done };
  },
});

/** The keys of the conversations whose oldest event has expired, or is from the future. */
async function findWithExpired(db: Db, states: ConversationState[], age: Age): Promise<Set<number>> {
  const oldest = states.map(({ key, prunedSeq }) => [key, prunedSeq + 1]);
  const rows = await selectInChunks(oldest, (chunk) =>
    db
      .selectFrom("events")
      .select("conversation")
      .where(tuplesIn(["conversation", "seq"], chunk))
      .where((row) => row.or([row("sent_at", "<", age.before), row("sent_at", ">", age.future)])),
  );
  return new Set(rows.map((row) => row.conversation));
}

async function pruneKind(deps: Deps, app: App, kind: Kind): Promise<void> {
  const { maxAgeMs, maxEvents = Infinity } = app.retention[kind];
  // A lobby is always checked, because it may have its own `keepEvents`.
  if (!maxAgeMs && maxEvents === Infinity && POLICIES[kind].audience !== "topic") return;
  const db = deps.database.reads;
  let afterId: string | undefined = "";
  while (afterId !== undefined) {
    const rows: ConversationRow[] = await conversationsOfKind(db, app.name, kind, afterId)
      .selectAll()
      .whereRef("head", ">", "pruned_seq")
      .limit(CONVERSATIONS_PER_PAGE)
      .execute();
    const states = rows
      .map((row) => new ConversationState(conversationRefOf(row.id), row))
      .filter(({ ref }) => deps.owns(ref.id));
    const age = ageOf(deps, app, kind);
    const withExpired = age && (await findWithExpired(db, states, age));
    for (const state of states) {
      if (lastSurplusSeq(app, state) > state.prunedSeq || withExpired?.has(state.key)) await prune(deps, app, state);
    }
    afterId = rows.length === CONVERSATIONS_PER_PAGE ? unqualify(rows.at(-1)!.id) : undefined;
  }
}

export async function applyRetention(deps: Deps): Promise<void> {
  for (const app of deps.apps.all) for (const kind of KINDS) await pruneKind(deps, app, kind);
}
