// The table `streams`: a row for each stream that its sender can still add to.
import { isOfApps } from "../../auth/of-apps.js";
import { eventOf } from "../../core/store/events.js";
import { bulkWrite, type ExtraWrite } from "../../core/writer/command.js";
import type { ContentChange } from "../../core/writer/content-change.js";
import { selectInChunks, tuplesIn, upsertAll } from "../../database/bulk.js";
import type { Db } from "../../database/database.js";
import type { Tables } from "../../database/tables.js";
import { cappedCount, type Quota } from "../quotas/quota.js";
import type { Deps } from "./deps.js";

export type StreamRow = Tables["streams"];
type StreamKey = Pick<StreamRow, "conversation" | "seq">;

export const OPEN_STREAMS: Quota = {
  name: "openStreams",
  unit: "open streams",
  count: cappedCount((db, user, limit) =>
    db.selectFrom("streams").select("user").where("user", "=", user).limit(limit),
  ),
};

export async function deleteStreamRows(db: Db, rows: StreamKey[]): Promise<void> {
  const keys = rows.map(({ conversation, seq }) => [conversation, seq]);
  await selectInChunks(keys, (chunk) => db.deleteFrom("streams").where(tuplesIn(["conversation", "seq"], chunk)));
}

export async function pruneStreamRows(db: Db, conversation: number, throughSeq: number): Promise<void> {
  await db.deleteFrom("streams").where("conversation", "=", conversation).where("seq", "<=", throughSeq).execute();
}

const isOpen = (row: StreamRow | StreamKey) => "due_at" in row;

/** Opening and closing share one bulk write, so that the last change to a row in a batch wins. */
const write = bulkWrite<StreamRow | StreamKey>(async ({ db }, changes) => {
  const rows = [...new Map(changes.map((row) => [`${row.conversation} ${row.seq}`, row])).values()];
  await upsertAll(db, "streams", ["conversation", "seq"], rows.filter(isOpen));
  await deleteStreamRows(
    db,
    rows.filter((row) => !isOpen(row)),
  );
});

export const openStreamRow = (row: StreamRow) => write(row);
export const closeStreamRow = (key: StreamKey) => write(key);

/** Reads an event and its stream's row, if it has one, in one query so that they agree. */
export async function readSaved(db: Db, conversation: number, seq: number) {
  const found = await db
    .selectFrom("events")
    .leftJoin("streams", (join) =>
      join.onRef("streams.conversation", "=", "events.conversation").onRef("streams.seq", "=", "events.seq"),
    )
    .select(["payload", "received", "due_at", "held", "is_complete"])
    .where("events.conversation", "=", conversation)
    .where("events.seq", "=", seq)
    .executeTakeFirst();
  const row = found?.due_at === null ? undefined : (found as Omit<StreamRow, keyof StreamKey | "user"> | undefined);
  return { event: found && eventOf(found), row };
}

/** The rows of the apps that exist, each with its conversation's id. */
export const selectStreams = ({ database, apps }: Deps) =>
  database.reads
    .selectFrom("streams")
    .innerJoin("conversations", "conversations.conversation", "streams.conversation")
    .select(["id", "streams.conversation", "seq"])
    .where(isOfApps(apps));

/** A row may hold text that the filter has held back, so it goes with its message's content. */
export function streamWrites({ kind, state, seq, before }: ContentChange): ExtraWrite[] | undefined {
  const mayHaveRow = kind === "removed" && (before!.streaming || before!.interrupted);
  return mayHaveRow ? [closeStreamRow({ conversation: state.key, seq })] : undefined;
}
