// Erases a user in one conversation. It blanks rows and deletes none, so the conversation keeps its numbering.
import { chunks } from "../../../common/collections.js";
import { parseConversationRef, qualify, type ConversationRef, type Qualified } from "../../../common/ids.js";
import type { Event } from "../../../proto/gen/tidings/v1/event.js";
import { internal, type Handler } from "../../api/handler.js";
import { Caller } from "../../auth/caller.js";
import { erasedForm } from "../../core/model/event.js";
import { emojisOf, withReaction, type MessageEvent } from "../../core/model/message.js";
import { isLobby, isPrivate } from "../../core/model/permissions.js";
import type { ConversationState } from "../../core/model/state.js";
import { EventsBySeq } from "../../core/store/events.js";
import { bulkWrite, type Decision, type DecisionContext } from "../../core/writer/command.js";
import { upsertAll } from "../../database/bulk.js";
import type { Db } from "../../database/database.js";
import { defer } from "../../database/pipeline.js";
import type { Tables } from "../../database/tables.js";
import { removeMembersCommand } from "../members/remove-members.js";
import type { Deps } from "./deps.js";
import { authorsFor } from "./user-data.js";

/** Keeps a commit of the largest messages to a few megabytes. */
const EVENTS_PER_COMMIT = 200;

/** How far an erasure has come. Each slice changes it in place, and hands it to the next as JSON. */
interface Position {
  key: number;
  /** An earlier erasure has dealt with the events up to this one. */
  erasedSeq: number;
  /** When this one finishes, it has dealt with the events up to here: the head at its start, and its own events. */
  throughSeq: number;
  /** The parts of the log that are left. Each is read in the order of the index by sender, from after its cursor. */
  parts: ({ sender: string; afterSeq: number } | { sender: string; afterClientId: string })[];
  hasFoundAny: boolean;
}

const isTheirs = ({ conversationId, senderId }: Event, userId: string) =>
  authorsFor(conversationId, userId).includes(senderId);

/** The event without what the user wrote in it, or nothing if they wrote nothing in it. */
function erased(event: Event, userId: string, revisedSeq: number): Event | undefined {
  if (isTheirs(event, userId)) {
    const left = erasedForm(event, revisedSeq);
    return left === event ? undefined : left;
  }
  const { message } = event;
  if (!message) return undefined;
  const emojis = emojisOf(message, userId);
  if (emojis.length === 0) return undefined;
  let { reactions } = message;
  for (const emoji of emojis) reactions = withReaction(reactions, userId, { emoji, removed: true });
  return { ...event, message: { ...message, reactions, revisedSeq } };
}

/** How many rows a commit blanked, and the head before and after it. */
interface Erased {
  count: number;
  fromSeq: number;
  toSeq: number;
}

function decideErasure(context: DecisionContext, userId: string, seqs: number[]): Decision<Erased> {
  const { state } = context;
  const events = seqs.flatMap((seq) => context.event(seq) ?? []);
  const rewrites = events.flatMap((event) => erased(event, userId, state.head + 1) ?? []);
  if (rewrites.length === 0) return { result: { count: 0, fromSeq: state.head, toSeq: state.head } };
  const own = events.filter((event): event is MessageEvent => isTheirs(event, userId) && event.message !== undefined);
  const unpinned = own
    .filter(({ seq }) => state.meta.pinnedSeqs.includes(seq))
    .map(({ seq }) => ({ pinned: { seq, removed: true } }));
  const threadSeqs = own.flatMap(({ message }) => (message.threadSeq && !message.recalled ? [message.threadSeq] : []));
  return {
    events: [{ erased: { userId, threadSeqs } }, ...unpinned],
    rewrites,
    result: { count: rewrites.length, fromSeq: state.head, toSeq: state.head + 1 + unpinned.length },
  };
}

/** Takes the next `seq`s from the first part, and drops the part if they are its last. */
async function takeSeqs(db: Db, { key, erasedSeq, parts }: Position, limit: number): Promise<number[]> {
  const part = parts[0]!;
  const theirs = db
    .selectFrom("events")
    .select(["seq", "client_id"])
    .where("conversation", "=", key)
    .where("sender", "=", part.sender)
    .limit(limit);
  const page =
    "afterSeq" in part
      ? theirs.where("client_id", "is", null).where("seq", ">", part.afterSeq).orderBy("seq")
      : theirs
          .where("client_id", ">", part.afterClientId)
          .$if(erasedSeq > 0, (query) => query.where("seq", ">", erasedSeq))
          .orderBy("client_id");
  const rows = await page.execute();
  if (rows.length < limit) parts.shift();
  else if ("afterSeq" in part) part.afterSeq = rows.at(-1)!.seq;
  else part.afterClientId = rows.at(-1)!.client_id!;
  return rows.map(({ seq }) => seq).sort((a, b) => a - b);
}

/** Adds the messages that these events react to. They go in the same commit, since a blanked event no longer names one. */
async function withReactedTo(db: Db, key: number, seqs: number[]): Promise<number[]> {
  const events = await EventsBySeq.load(
    db,
    seqs.map((seq) => [key, seq]),
  );
  return [...new Set([...seqs.flatMap((seq) => events.get(key, seq)?.reacted?.seq ?? []), ...seqs])];
}

/** Resets read marks and clears the history, so that whoever signs in with the id later sees nothing of its past. */
const resetPrefs = bulkWrite<{ state: ConversationState; user: Qualified }>(async ({ db }, members) => {
  for (const { state, user } of members) {
    const hidden = {
      cleared_seq: state.head,
      hidden_below_seq: isPrivate(state.ref) ? state.lastMessageSeq + 1 : 0,
    };
    const reset = db
      .updateTable("members")
      .set({ read_seq: 0, read_at: 0, delivered_seq: 0, pinned: 0, muted: 0, indexed_in: 0, ...hidden })
      .where("conversation", "=", state.key)
      .where("user", "=", user);
    await defer(db, reset.compile());
  }
});

const markErased = bulkWrite<Tables["erasures"]>(({ db }, rows) =>
  upsertAll(db, "erasures", ["user", "conversation"], rows),
);

class ErasureIn {
  private readonly caller: Caller;
  private readonly user: Qualified;

  constructor(
    private readonly deps: Deps,
    private readonly ref: ConversationRef,
    private readonly userId: string,
  ) {
    this.caller = Caller.system(deps.apps.named(ref.app)!);
    this.user = qualify(ref.app, userId);
  }

  async begin(): Promise<Position> {
    const { deps, ref, userId } = this;
    if (!isPrivate(ref)) await deps.writer.submit(ref, removeMembersCommand(this.caller, [userId]));
    const [{ key, head }] = await deps.reader.load(ref, userId);
    const earlier = await deps.database.reads
      .selectFrom("erasures")
      .select("through_seq")
      .where("user", "=", this.user)
      .where("conversation", "=", key)
      .executeTakeFirst();
    const erasedSeq = earlier?.through_seq ?? 0;
    const parts = authorsFor(ref.id, userId).flatMap((sender) => [
      { sender, afterSeq: erasedSeq },
      { sender, afterClientId: "" },
    ]);
    return { key, erasedSeq, throughSeq: head, parts, hasFoundAny: false };
  }

  /** Reads about `limit` events, and says how many it blanked. */
  async advance(position: Position, limit: number): Promise<number> {
    const db = this.deps.database.reads;
    let read = 0;
    let blanked = 0;
    while (read < limit && position.parts.length > 0) {
      const mayBeReactions = "afterSeq" in position.parts[0]!;
      const seqs = await takeSeqs(db, position, limit);
      read += seqs.length;
      for (const some of chunks(seqs, EVENTS_PER_COMMIT))
        blanked += await this.blank(position, mayBeReactions ? await withReactedTo(db, position.key, some) : some);
    }
    if (position.parts.length === 0) await this.finish(position);
    return blanked;
  }

  private async blank(position: Position, seqs: number[]): Promise<number> {
    const { count, fromSeq, toSeq } = await this.deps.writer.submit(this.ref, {
      caller: this.caller,
      seqs,
      exclusive: true,
      decide: (context) => decideErasure(context, this.userId, seqs),
    });
    position.hasFoundAny = true;
    if (position.throughSeq === fromSeq) position.throughSeq = toSeq;
    return count;
  }

  private async finish({ key, throughSeq, hasFoundAny }: Position): Promise<void> {
    const { ref, user } = this;
    // Every erasure visits every lobby, so only those in which the user wrote get a row.
    if (isLobby(ref) && !hasFoundAny) return;
    const mark = markErased({ user, conversation: key, through_seq: throughSeq });
    await this.deps.writer.submit(ref, {
      caller: this.caller,
      decide: ({ state }) => ({
        writes: isLobby(ref) ? [mark] : [mark, resetPrefs({ state, user })],
        result: undefined,
      }),
    });
  }
}

export const eraseInHandler = (deps: Deps): Handler =>
  internal("internal/eraseIn", async (request, { app }) => {
    const erasure = new ErasureIn(deps, parseConversationRef(app, request.conversationId), request.userIds[0]!);
    const position = request.position ? (JSON.parse(request.position) as Position) : await erasure.begin();
    let blanked = 0;
    do blanked += await erasure.advance(position, request.limit || EVENTS_PER_COMMIT);
    while (!request.limit && position.parts.length > 0);
    return { position: position.parts.length > 0 ? JSON.stringify(position) : "", erased: blanked };
  });
