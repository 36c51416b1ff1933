// Makes a user's change to many members in several commits. Each member's rows lie on pages of their own, so one commit
// for 1,000 would keep everyone's sends waiting for a fifth of a second.
import { chunks } from "../../../common/collections.js";
import type { ConversationRef } from "../../../common/ids.js";
import type { Changed } from "../../../proto/gen/tidings/v1/basics.js";
import type { MembersRequest } from "../../../proto/gen/tidings/v1/groups.js";
import { MEMBERS_PER_STEP, membersCost } from "../../api/costs.js";
import type { Caller } from "../../auth/caller.js";
import type { Command } from "../../core/writer/command.js";
import type { Writer } from "../../core/writer/writer.js";
import type { Deps } from "./deps.js";

export type Submit = <Result>(command: Command<Result>) => Promise<Result>;
export type NamedUsers = Pick<MembersRequest, "conversationId" | "userIds">;
/** Submits the change for these users. */
type Change = (userIds: string[], submit: Submit) => Promise<Changed>;

/** The backend's changes are always one commit. */
export const needsSteps = (caller: Caller, userIds: readonly string[]) =>
  !caller.viaApiKey && userIds.length > MEMBERS_PER_STEP;

export const submitTo =
  (writer: Writer, ref: ConversationRef): Submit =>
  (command) =>
    writer.submit(ref, command);

/** Decides a command and stores nothing, so that a call that would be refused is refused before its first step. */
export const dryRunOf =
  (submit: Submit): Submit =>
  (command) =>
    submit({ ...command, decide: (context) => ({ result: command.decide(context).result }) });

/** Each step waits for its turn among the heavy calls. */
export async function runSteps(submit: Submit, caller: Caller, userIds: string[], change: Change) {
  let seq = 0;
  for (const step of chunks(userIds, MEMBERS_PER_STEP)) {
    await caller.nextTurn();
    seq = Math.max(seq, (await change(step, submit)).seq);
  }
  return { seq };
}

export const usersCost = ({ userIds }: NamedUsers) => membersCost(userIds);

export async function changeMembers(
  { writer, limits }: Deps,
  request: NamedUsers,
  caller: Caller,
  change: Change,
): Promise<Changed> {
  const userIds = limits.ids("userIds", request.userIds);
  const submit = submitTo(writer, caller.conversationIn(request));
  if (!needsSteps(caller, userIds)) return change(userIds, submit);
  await change(userIds, dryRunOf(submit));
  return runSteps(submit, caller, userIds, change);
}
