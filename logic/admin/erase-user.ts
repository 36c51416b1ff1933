// Erasure blanks rows and deletes none, so every conversation keeps its numbering. It is safe to run again.
import { chunks } from "../../common/collections.js";
import { parseAddress, unqualify, type Address } from "../../common/ids.js";
import type { Event } from "../../proto/gen/tidings/v1/event.js";
import { Caller } from "../calls/caller.js";
import { internalRow, writeRow, type Row } from "../calls/rows.js";
import type { Context } from "../context.js";
import { selectInChunks } from "../database/bulk.js";
import type { Decision, Situation } from "../log/change.js";
import { eventOf } from "../log/event-rows.js";
import { POLICIES } from "../log/kinds.js";
import { blanked, withReaction, type MessageEvent } from "../log/revisions.js";
import { departure } from "../membership/joining.js";
import { blankingWrites } from "../messages/revise.js";
import { decline, relate, setBlock, unfriend } from "../people/relations.js";
import { writeListChanges } from "../sync/lists.js";
import { conversationsTouchedBy } from "./traces.js";

/** Keeps a commit of the largest messages to a few megabytes. */
const EVENTS_PER_COMMIT = 200;
const AT_ONCE = 50;
const RELATION_ENDINGS = { friends: unfriend, friendRequests: decline, blocks: setBlock(true) };

/** An event without what the user wrote in it, or nothing if it has none. */
function erased(event: Event, userId: string, revisedSeq: number): Event | undefined {
  const { message, reacted, senderId } = event;
  if (senderId === userId && reacted) return { ...event, reacted: undefined };
  if (!message || message.recalled) return undefined;
  if (senderId === userId) return { ...event, message: { ...blanked(message), revisedSeq } };
  const own = message.reactions.filter(({ userIds }) => userIds.includes(userId));
  const reactions = own.reduce(
    (left, { emoji }) => withReaction(left, userId, { emoji, removed: true }),
    message.reactions,
  );
  return own.length > 0 ? { ...event, message: { ...message, reactions, revisedSeq } } : undefined;
}

function decideErasure(situation: Situation, userId: string, seqs: number[]): Decision<undefined> {
  const { state } = situation;
  const events = seqs.flatMap((seq) => situation.event(seq) ?? []);
  const rewrites = events.flatMap((event) => erased(event, userId, state.head + 1) ?? []);
  if (rewrites.length === 0) return { result: undefined };
  const own = events.filter((event): event is MessageEvent => event.senderId === userId && event.message !== undefined);
  const unpinned = own
    .filter(({ seq }) => state.details.pinnedSeqs.includes(seq))
    .map(({ seq }) => ({ pinned: { seq, removed: true } }));
  return {
    events: [{ erased: { userId } }, ...unpinned],
    rewrites,
    writes: own.flatMap((event) => blankingWrites(state, event)),
    result: undefined,
  };
}

async function eraseIn(
  { writer, views, database }: Context,
  address: Address,
  caller: Caller,
  userId: string,
): Promise<void> {
  if (POLICIES[address.kind].audience !== "users")
    await writer.submit(
      address,
      departure(caller, userId, () => undefined),
    );
  const [{ key }] = await views.load(address, userId);
  const theirs = database.reads.selectFrom("events").where("conversation", "=", key).where("sender", "=", userId);
  const rows = await theirs.select(["seq", "client_id"]).execute();
  const others = rows.filter((row) => row.client_id === null).map((row) => row.seq);
  const gestures = await selectInChunks(others, (seqs) => theirs.select("payload").where("seq", "in", seqs));
  const reactedTo = gestures.flatMap((row) => eventOf(row).reacted?.seq ?? []);
  // A reaction's own event goes last, because it is how a second run would find the message.
  for (const seqs of chunks([...new Set([...reactedTo, ...rows.map((row) => row.seq)])], EVENTS_PER_COMMIT)) {
    await writer.submit(address, {
      caller,
      seqs,
      load: () => Promise.resolve([]),
      decide: (situation) => decideErasure(situation, userId, seqs),
    });
  }
}

async function eraseUser(context: Context, userId: string, backend: Caller): Promise<void> {
  const { database, writer, router, transact } = context;
  const user = backend.userNamed("userId", userId);
  const app = backend.app.name;
  for (const forget of context.erasers) await forget(backend, userId);

  const entries = () =>
    database.reads
      .selectFrom("list_items")
      .select(["list", "id"])
      .where("user", "=", user)
      .where("removed", "=", 0)
      .execute();
  for (const some of chunks(await entries(), AT_ONCE)) {
    await Promise.all(
      some.flatMap(({ list, id }) =>
        list in RELATION_ENDINGS
          ? [
              relate(
                writer,
                Caller.acting(backend.app, userId),
                id,
                RELATION_ENDINGS[list as keyof typeof RELATION_ENDINGS],
              ),
            ]
          : [],
      ),
    );
  }
  for (const some of chunks(await conversationsTouchedBy(database.reads, user), AT_ONCE)) {
    await Promise.all(
      some.map(({ id }) =>
        router.call("internal/eraseIn", { conversationId: unqualify(id), userIds: [userId] }, { app, userId: "" }),
      ),
    );
  }
  const left = await entries();
  await transact(async (transaction) => {
    await writeListChanges(
      transaction,
      left.map(({ list, id }) => ({ app, userId, list, id })),
    );
    await transaction.db.updateTable("users").set({ profile: null }).where("user", "=", user).execute();
  });
}

export const erasureRows = (context: Context): Row[] => [
  writeRow(["admin/eraseUser"], async ({ userId }, caller) => {
    await eraseUser(context, userId, caller);
    return {};
  }),

  internalRow("internal/eraseIn", async ({ conversationId, userIds }, { app }) => {
    for (const userId of userIds)
      await eraseIn(context, parseAddress(app, conversationId), Caller.acting(context.apps.named(app)!), userId);
    return {};
  }),
];
