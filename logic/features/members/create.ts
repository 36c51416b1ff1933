import { createHmac, randomBytes } from "node:crypto";
import { Refusal } from "../../../common/errors.js";
import { checkId, parseConversationRef, type ConversationRef, type Kind } from "../../../common/ids.js";
import type { Changed } from "../../../proto/gen/tidings/v1/basics.js";
import type { Created, Settings } from "../../../proto/gen/tidings/v1/event.js";
import type { CreateRequest, CreateResponse } from "../../../proto/gen/tidings/v1/groups.js";
import { MEMBERS_PER_STEP, membersCost } from "../../api/costs.js";
import { command, type Handler } from "../../api/handler.js";
import type { Caller } from "../../auth/caller.js";
import { isActive, isLobby, requireUnsilenced, requireUsersMay } from "../../core/model/permissions.js";
import { DEFAULT_SETTINGS } from "../../core/model/state.js";
import { combine, type Command } from "../../core/writer/command.js";
import { findJob, type JobKey } from "../jobs/stored-jobs.js";
import { MADE, usesBy } from "../quotas/uses.js";
import { Reach } from "../users/reach.js";
import type { Deps } from "./deps.js";
import { closingJobOf } from "./end-memberships.js";
import { purgeListEntries } from "./list-entries.js";
import { dryRunOf, needsSteps, runSteps, submitTo, type Submit } from "./steps.js";
import { addMembers, groupListWrites, requireSpace, withState } from "./transitions.js";
import { requireFutureEnd, settingsIn } from "./update-conversation.js";

const ID_BYTES = 12;

/** What a retry has in common with the first call: its `clientId`, or its session and tag if connect sent it again. */
function retryKeyOf({ session, tag }: Caller, clientId: string): string | undefined {
  if (clientId) return checkId("clientId", clientId);
  return session ? `\n${session}\n${tag}` : undefined;
}

/** An id that looks random, and is the same for a retry. */
function idFor(caller: Caller, clientId: string, secret: string): string {
  const retryKey = retryKeyOf(caller, clientId);
  const bytes = retryKey
    ? createHmac("sha256", secret).update(`conversation\n${caller.user}\n${retryKey}`).digest()
    : randomBytes(ID_BYTES);
  return bytes.toString("hex", 0, ID_BYTES);
}

/** Checks the settings that are given for a new conversation, and fills in the defaults. */
export const initialSettings = (given: Settings, ref: ConversationRef, isOpen = false) => ({
  ...DEFAULT_SETTINGS,
  ...((isOpen || isLobby(ref)) && { joinPolicy: "open" }),
  ...settingsIn(given, ref),
});

/** Whether only the backend changes the members of a new conversation. */
export const isManaged = (ref: ConversationRef, ownerId: string, { joinPolicy }: Settings) =>
  !ownerId && !isLobby(ref) && joinPolicy === "invite";

/** With `mayReuse`, a closed conversation's id begins a new one. Otherwise an id that was ever used is left as it is. */
export async function create(
  deps: Deps,
  kind: Kind,
  request: CreateRequest,
  caller: Caller,
  mayReuse = request.id !== "",
): Promise<CreateResponse> {
  const { writer, limits, installation } = deps;
  if (!caller.isSystem && (request.id || request.ownerId))
    throw new Refusal("FORBIDDEN", "Only the backend may choose an id or an owner.");
  const id = request.id ? checkId("id", request.id) : idFor(caller, request.clientId, installation.secret);
  const ref = parseConversationRef(caller.app.name, `${kind}:${id}`);
  const given = { ...request.settings, name: request.name || request.settings?.name };
  const settings = initialSettings(given, ref, request.open);
  const ownerId = caller.userId || (request.ownerId && checkId("ownerId", request.ownerId));
  const namedIds = [...new Set([ownerId, ...limits.ids("memberIds", request.memberIds)])].filter(Boolean);
  const managed = isManaged(ref, ownerId, settings);
  requireUsersMay(caller, kind === "room" ? "createRoom" : "createGroup");
  if (namedIds.length > 1) requireUsersMay(caller, "addMembers");

  const submit = submitTo(writer, ref);
  const created = { settings, ownerId, managed };
  const begin = (memberIds: string[], through: Submit) =>
    submitCreation(deps, ref, caller, { ...created, memberIds }, mayReuse, through);

  const inSteps = needsSteps(caller, request.memberIds);
  // The owner is the first, and does not count.
  const firstIds = inSteps ? namedIds.slice(0, 1 + MEMBERS_PER_STEP) : namedIds;
  if (inSteps) {
    await begin(namedIds, dryRunOf(submit));
    await caller.nextTurn();
  }
  const wasUsedBefore = await begin(firstIds, submit);
  // Reusing an id clears `due_at`, so the job would never purge the list entries that its earlier use has left.
  if (wasUsedBefore) await purgeListEntries(deps, ref, caller);
  await runSteps(submit, caller, namedIds.slice(firstIds.length), (userIds) =>
    submit(addFirstMembers(deps, caller, userIds)),
  );
  return { conversationId: ref.id };
}

/** Says whether the id was used before. */
function submitCreation(
  deps: Deps,
  ref: ConversationRef,
  caller: Caller,
  created: Created & { settings: ReturnType<typeof initialSettings> },
  mayReuse: boolean,
  submit: Submit,
): Promise<boolean> {
  const { settings, memberIds: namedIds } = created;
  const check = deps.quotas.check(caller, [[MADE]]);
  const reach = new Reach(deps.database.reads, caller, namedIds);
  let isClosing = false;
  const findClosing: Command<boolean>["load"] = async (db, state) => {
    const isRunning = async (kind: JobKey["kind"]) => (await findJob(db, { ...closingJobOf(ref), kind })) !== undefined;
    isClosing = state.meta.closed && ((await isRunning("close")) || (await isRunning("delete")));
    return undefined;
  };
  const creating = submit({
    caller,
    userIds: namedIds,
    async preload() {
      await Promise.all([check.preload?.(), reach.load()]);
    },
    load: mayReuse ? findClosing : undefined,
    decide({ state, now }) {
      if (state.head > 0 && !(mayReuse && state.meta.closed)) return { result: state.floorSeq > 0 };
      if (isClosing)
        throw new Refusal("UNAVAILABLE", "The last conversation with this id is still closing. Try again.");
      requireUnsilenced(caller);
      requireFutureEnd(settings, now);
      const memberIds = namedIds.filter((userId) => reach.allows(userId));
      requireSpace(state, memberIds.length, settings.capacity, deps.settings);
      check.take(MADE);
      return {
        events: [{ created: { ...created, memberIds } }],
        writes: [
          ...reach.confirm(memberIds),
          ...groupListWrites(state, memberIds, false),
          ...usesBy(caller, ref, "", [MADE, caller.userId]),
        ],
        result: state.head > 0,
      };
    },
  });
  return creating.finally(check.end);
}

/** A later step of a creation. A retry runs it again, and must not bring back anyone who has gone since. */
function addFirstMembers({ database, settings }: Deps, caller: Caller, userIds: string[]): Command<Changed> {
  const reach = new Reach(database.reads, caller, userIds);
  return {
    caller,
    userIds,
    preload: reach.load,
    decide({ state }) {
      if (!isActive(state) || state.meta.ownerId !== caller.userId) return combine(state);
      const isNew = (userId: string) => state.member(userId).joined_seq === 0 && reach.allows(userId);
      const newIds = withState(state, userIds, "none").filter(isNew);
      if (newIds.length > 0) requireUnsilenced(caller);
      return combine(state, { writes: reach.confirm(newIds) }, addMembers(state, newIds, settings));
    },
  };
}

const createCost = ({ memberIds }: CreateRequest) => membersCost(memberIds);

export const createHandlers = (deps: Deps): Handler[] => [
  command(["chat/createGroup", "admin/createGroup"], createCost, (request, caller) =>
    create(deps, "group", request, caller),
  ),
  command(["chat/createRoom", "admin/createRoom"], createCost, (request, caller) =>
    create(deps, "room", request, caller),
  ),
  command(["admin/createLobby"], createCost, (request, caller) => create(deps, "lobby", request, caller)),
];
