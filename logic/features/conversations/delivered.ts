// Delivery receipts: how far a conversation has reached each user's devices. Most messages cause one, so they skip the
// list changes and row loads that read marks need.
import { sql } from "kysely";
import { chunks } from "../../../common/collections.js";
import { Refusal } from "../../../common/errors.js";
import {
  appOf,
  conversationRefOf,
  parseConversationRef,
  qualify,
  SYSTEM,
  unqualify,
  type Qualified,
} from "../../../common/ids.js";
import type { GroupMarks } from "../../../proto/gen/tidings/internal/v1/records.js";
import { internal, type Handler } from "../../api/handler.js";
import { Caller } from "../../auth/caller.js";
import { isActive, isLobby, isPrivate, requireMember } from "../../core/model/permissions.js";
import type { ConversationState } from "../../core/model/state.js";
import { bulkWrite, type Command, type Decision, type DecisionContext } from "../../core/writer/command.js";
import { selectInChunks, upsertAll } from "../../database/bulk.js";
import type { Deps } from "./deps.js";
import { sendReceipt } from "./receipts.js";

/** A command that names more users is slow, and the group's sends would wait for it. */
const MARKS_PER_COMMAND = 16;

export function hasDeliveredMarks({ ref, memberCount }: ConversationState, settings: Deps["settings"]): boolean {
  return isPrivate(ref) || (!isLobby(ref) && memberCount <= settings.maxDeliveredMembers);
}

/** The conversations' rows are locked by now, so nobody else changes these members' rows. */
const deliveredWrite = bulkWrite<{ state: ConversationState; userId: string; seq: number }>(
  async (transaction, marks) => {
    const { db } = transaction;
    const rows = await selectInChunks([...new Set(marks.map(({ state }) => state.key))], (keys) =>
      db
        .selectFrom("members")
        .select(["conversation", "user", "delivered_seq"])
        .where(sql<boolean>`conversation in (${sql.raw(keys.join())})`)
        .where("delivered_seq", ">", 0),
    );
    const stored = new Map(rows.map((row) => [`${row.conversation} ${row.user}`, row.delivered_seq]));
    const moved = [];
    for (const { state, userId, seq } of marks) {
      const user = qualify(state.ref.app, userId);
      const rowKey = `${state.key} ${user}`;
      if (seq <= (stored.get(rowKey) ?? 0)) continue;
      stored.set(rowKey, seq);
      moved.push({ conversation: state.key, user, delivered_seq: seq });
      sendReceipt(transaction, state, { userId, readSeq: 0, readAt: 0, deliveredSeq: seq });
    }
    await upsertAll(db, "members", ["conversation", "user"], moved);
  },
);

class MarkDeliveredCommand implements Command<undefined> {
  constructor(
    readonly caller: Caller,
    private readonly seq: number,
  ) {}

  decide({ state }: DecisionContext): Decision<undefined> {
    requireMember(state, this.caller);
    const seq = Math.min(this.seq, state.head);
    return { writes: seq ? [deliveredWrite({ state, userId: this.caller.userId, seq })] : [], result: undefined };
  }
}

/** Whether connect should send the marks again. An unexpected error may be temporary too. */
const isRetryable = (error: unknown) => !(error instanceof Refusal) || Boolean(error.retryAfterMs);

/** A mark that is refused for good is dropped, so that its error cannot hide a retryable one. */
async function settle(commits: Promise<unknown>[]): Promise<void> {
  for (const outcome of await Promise.allSettled(commits)) {
    if (outcome.status === "rejected" && isRetryable(outcome.reason)) throw outcome.reason;
  }
}

/** Stores the marks of those who are members. Resolves with false if the conversation is too large to keep any. */
async function storeGroupMarks({ apps, reader, writer, settings }: Deps, marks: GroupMarks): Promise<boolean> {
  const ref = conversationRefOf(marks.conversation as Qualified);
  const app = apps.named(ref.app);
  // This read keeps large groups, and ids that were made up, away from the writer.
  const [stored] = await reader.load(ref, SYSTEM);
  if (!app || !isActive(stored)) return true;
  if (!hasDeliveredMarks(stored, settings)) return false;

  const all = marks.userIds.map((userId, i) => ({ userId, seq: marks.seqs[i]! }));
  const commits = chunks(all, MARKS_PER_COMMAND).map((some) =>
    writer.submit(ref, {
      caller: Caller.system(app),
      userIds: some.map(({ userId }) => userId),
      decide({ state }) {
        const ofMembers = some.filter(({ userId }) => state.member(userId).state === "member");
        const writes = ofMembers.map(({ userId, seq }) =>
          deliveredWrite({ state, userId, seq: Math.min(seq, state.head) }),
        );
        return { writes, result: undefined };
      },
    }),
  );
  await settle(commits);
  return true;
}

export const deliveredHandlers = (deps: Deps): Handler[] => [
  // Connect sends each mark to the node that owns its chat, where it shares a commit with the chat's messages.
  internal("internal/noteDelivered", async ({ users, conversationIds, seqs }) => {
    const commits = (users as Qualified[]).flatMap((user, i) => {
      const app = deps.apps.named(appOf(user));
      if (!app) return [];
      const mark = new MarkDeliveredCommand(Caller.user(app, unqualify(user)), seqs[i]!);
      return deps.writer.submit(parseConversationRef(app.name, conversationIds[i]!), mark);
    });
    await settle(commits);
    return {};
  }),

  internal("records/noteGroupMarks", async ({ items }) => {
    const areKept = await Promise.all(items.map((marks) => storeGroupMarks(deps, marks)));
    return { tooLarge: items.filter((_marks, i) => !areKept[i]).map(({ conversation }) => conversation) };
  }),
];
