// The stored job that erases a user. Each slice does a page of one step, and is safe to run again.
import { qualify, SYSTEM, unqualify, type Qualified } from "../../../common/ids.js";
import { OWN_QUERIES } from "../../api/costs.js";
import { command, type Handler } from "../../api/handler.js";
import { Caller } from "../../auth/caller.js";
import { LISTS, writeListChanges } from "../../core/user-lists/user-lists.js";
import type { Db } from "../../database/database.js";
import type { ListName } from "../../database/tables.js";
import { addJob, type JobKind, type Slice } from "../jobs/stored-jobs.js";
import {
  changeRelationship,
  decline,
  unblock,
  unfriend,
  type RelationshipChange,
} from "../users/friends-and-blocks.js";
import { eraseProfile } from "../users/profiles.js";
import type { Deps } from "./deps.js";
import { findUnerasedChats, findUnerasedLobbies } from "./user-data.js";

const RELATIONSHIPS_PER_SLICE = 50;
/** Conversations that are worked on together, and so share commits. */
const CONVERSATIONS_PER_SLICE = 20;
const EVENTS_PER_SLICE = 4000;
const ENTRIES_PER_SLICE = 500;
/** A job that has taken this long goes over the user once more, for what a new token or the backend wrote meanwhile. */
const SECOND_PASS_AFTER_MS = 10_000;

const LIST_REMOVALS: Partial<Record<ListName, RelationshipChange>> = {
  friends: unfriend,
  friendRequests: decline,
  blocks: unblock,
};

interface Position {
  step: "features" | "relationships" | "chats" | "lobbies" | "lists";
  /** The last conversation that the step has begun. */
  after?: { conversation: number; id: Qualified };
  /** The conversations that are begun and not finished, each with where it goes on. */
  begun?: { conversationId: string; position: string }[];
  isSecondPass?: boolean;
}

type Step = (deps: Deps, slice: Slice<Position>, user: Qualified) => Promise<{ next?: Position; done: number }>;

const atStep = (step: Position["step"], { isSecondPass }: Position): Position => ({ step, isSecondPass });

const findEntries = (db: Db, user: Qualified, lists: readonly ListName[], limit: number) =>
  db
    .selectFrom("list_items")
    .select(["list", "id"])
    .where("user", "=", user)
    .where("list", "in", lists)
    .where("removed", "=", 0)
    .limit(limit)
    .execute();

const endRelationships: Step = async (deps, { app, subject, position }, user) => {
  const lists = Object.keys(LIST_REMOVALS) as ListName[];
  const entries = await findEntries(deps.database.reads, user, lists, RELATIONSHIPS_PER_SLICE);
  const caller = Caller.user(app, subject);
  await Promise.all(entries.map(({ list, id }) => changeRelationship(deps, caller, id, LIST_REMOVALS[list]!)));
  const isLast = entries.length < RELATIONSHIPS_PER_SLICE;
  return { next: isLast ? atStep("chats", position) : position, done: entries.length };
};

const eraseInConversations =
  (find: typeof findUnerasedChats, nextStep: Position["step"]): Step =>
  async ({ database, router }, { app, subject, position }, user) => {
    const { after, begun = [] } = position;
    const room = CONVERSATIONS_PER_SLICE - begun.length;
    const found = await find(database.reads, user, after, room);
    const current = [...begun, ...found.map(({ id }) => ({ conversationId: unqualify(id), position: "" }))];
    const request = { userIds: [subject], limit: Math.floor(EVENTS_PER_SLICE / current.length) };
    const results = await Promise.all(
      current.map((each) =>
        router.call("internal/eraseIn", { ...request, ...each }, { app: app.name, userId: SYSTEM }),
      ),
    );
    const unfinished = results.flatMap((result, i) =>
      result.position ? [{ conversationId: current[i]!.conversationId, position: result.position }] : [],
    );
    const isLast = found.length < room && unfinished.length === 0;
    return {
      next: isLast ? atStep(nextStep, position) : { ...position, after: found.at(-1) ?? after, begun: unfinished },
      done: results.reduce((sum, { erased }) => sum + erased, 0),
    };
  };

const clearLists: Step = async ({ database, transact, scrub }, { app, subject, position, startedAt }, user) => {
  const entries = await findEntries(database.reads, user, LISTS, ENTRIES_PER_SLICE);
  const removals = entries.map(({ list, id }) => ({ app: app.name, userId: subject, list, id }));
  await transact(async (transaction) => {
    await writeListChanges(transaction, removals);
    await eraseProfile(transaction, user);
  });
  scrub();
  const done = entries.length;
  if (done === ENTRIES_PER_SLICE) return { next: position, done };
  const isFinished = position.isSecondPass ?? Date.now() - startedAt < SECOND_PASS_AFTER_MS;
  return { next: isFinished ? undefined : { step: "features", isSecondPass: true }, done };
};

const STEPS: Record<Position["step"], Step> = {
  features: (_deps, { position }) => Promise.resolve({ next: atStep("relationships", position), done: 0 }),
  relationships: endRelationships,
  chats: eraseInConversations(findUnerasedChats, "lobbies"),
  lobbies: eraseInConversations(findUnerasedLobbies, "lists"),
  lists: clearLists,
};

export const erasureJob = (deps: Deps): JobKind<Position> => ({
  atOnce: 4,
  // The backend's calls are routed by this key, so a retry comes to the node that runs the job.
  ownerKey: SYSTEM,
  // The features' hooks run here, because the sign-out among them waits for over a second.
  async prepare({ app, subject, position }) {
    if (position.step === "features") await deps.hooks.eraseUser(qualify(app.name, subject));
  },
  run: (slice) => STEPS[slice.position.step](deps, slice, qualify(slice.app.name, slice.subject)),
});

export const eraseUserHandler = ({ database, storedJobs }: Deps): Handler =>
  command(["admin/eraseUser"], OWN_QUERIES, async ({ userId }, caller) => {
    const key = {
      kind: "erase",
      app: caller.app.name,
      subject: unqualify(caller.userNamed("userId", userId)),
    } as const;
    await addJob(database.writes, key, { step: "features" } satisfies Position);
    await storedJobs.finish(key);
    return {};
  });
