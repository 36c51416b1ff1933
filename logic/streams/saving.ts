// How a stream gets into the database: its text by `edited` events, and a row that says when it counts as abandoned.
import { Caller } from "../calls/caller.js";
import type { Context } from "../context.js";
import { selectInChunks, tuplesIn, upsertAll } from "../database/bulk.js";
import type { Db } from "../database/database.js";
import type { Tables } from "../database/tables.js";
import { bulkWrite, type Decision, type Situation } from "../log/change.js";
import { eventOf } from "../log/event-rows.js";
import { isLive, requireWriter } from "../membership/standing.js";
import type { OpenStream } from "./open-stream.js";

type StreamRow = Tables["streams"];

/** An ended stream's row has no `due_at`. Both kinds are one write, so that the last of a batch wins. */
export const writeStreamRow = bulkWrite<Omit<StreamRow, "due_at"> & { due_at?: number }>(async ({ db }, changes) => {
  const rows = [...new Map(changes.map((row) => [`${row.conversation} ${row.seq}`, row])).values()];
  const open = rows.filter((row): row is StreamRow => row.due_at !== undefined);
  await upsertAll(db, "streams", ["conversation", "seq"], open);
  await deleteStreamRows(
    db,
    rows.filter((row) => row.due_at === undefined),
  );
});

export async function deleteStreamRows(db: Db, rows: Pick<StreamRow, "conversation" | "seq">[]): Promise<void> {
  const keys = rows.map(({ conversation, seq }) => [conversation, seq]);
  await selectInChunks(keys, (chunk) => db.deleteFrom("streams").where(tuplesIn(["conversation", "seq"], chunk)));
}

/** An event, and with it in one reading how many of the sender's bytes it stands for if it is an open stream. */
export async function readSaved(db: Db, conversation: number, seq: number) {
  const row = await db
    .selectFrom("events")
    .leftJoin("streams", (join) =>
      join.onRef("streams.conversation", "=", "events.conversation").onRef("streams.seq", "=", "events.seq"),
    )
    .select(["payload", "received"])
    .where("events.conversation", "=", conversation)
    .where("events.seq", "=", seq)
    .executeTakeFirst();
  return { event: row && eventOf(row), received: row?.received ?? 0 };
}

interface Saving {
  seq: number;
  text: string;
  received: number;
  dueAt: number;
  /** Ends the stream with this. */
  lastText?: string;
  /** `lastText` is the sender's own word on the whole, and need not go on from what is stored. */
  replaces?: boolean;
}

export interface Saved {
  /** The `edited` event, or 0. */
  seq: number;
  /** The stream goes on from the text in memory. */
  goesOn: boolean;
  /** Why the sender may no longer write. */
  refusal?: Error;
}

function refusalToWrite({ state, now }: Situation, sender: Caller): Error | undefined {
  try {
    requireWriter(state, sender, now);
    return undefined;
  } catch (refusal) {
    return refusal as Error;
  }
}

function decideSave(situation: Situation, sender: Caller, saving: Saving): Decision<Saved> {
  const { state } = situation;
  const { seq, received, dueAt } = saving;
  const row = { conversation: state.key, seq, received };
  const refusal = refusalToWrite(situation, sender);
  const stored = situation.event(seq)?.message;
  if (!stored?.streaming || !isLive(state) || seq <= state.floorSeq)
    return { writes: [writeStreamRow(row)], result: { seq: 0, goesOn: false, refusal } };

  // Another node has owned the conversation in the meantime, and has saved more than this one knows.
  const isStale = !saving.text.startsWith(stored.text);
  const goesOn = !refusal && saving.lastText === undefined;
  if (goesOn && isStale) return { result: { seq: 0, goesOn: false } };

  const wanted = refusal ? saving.text : (saving.lastText ?? saving.text);
  const text = isStale && (refusal ?? !saving.replaces) ? stored.text : wanted;
  const hasEvent = !goesOn || text !== stored.text;
  return {
    events: hasEvent ? [{ edited: { seq, text, streaming: goesOn, editedAt: 0 } }] : [],
    writes: [writeStreamRow(goesOn ? { ...row, due_at: dueAt } : row)],
    result: { seq: hasEvent ? state.head + 1 : 0, goesOn, refusal },
  };
}

/** Stores the text so far. A stream whose sender may no longer write ends with what members have already seen. */
export function save(
  { writer }: Context,
  stream: OpenStream,
  ending: Pick<Saving, "lastText" | "replaces"> = {},
): Promise<Saved> {
  const { app, address, text, receivedForText: received, appendedAt, stored } = stream;
  const { seq, senderId, message } = stored;
  const saving = { seq, text, received, dueAt: appendedAt + app.streamIdleMs, ...ending };
  // The writer sizes its batches by the bytes of their requests.
  const bytes = Buffer.byteLength(ending.lastText ?? text) + (message.data?.length ?? 0);
  const caller = new Caller(app, Caller.acting(app, senderId), bytes);
  return writer.submit(address, { caller, seqs: [seq], decide: (situation) => decideSave(situation, caller, saving) });
}
