// Finds the members who have not read some messages, and have no reminder outstanding.
import { chunks, groupBy } from "../../../common/collections.js";
import { parseConversationRef, unqualify, type Qualified } from "../../../common/ids.js";
import { NotificationJob } from "../../../proto/gen/tidings/internal/v1/notifier.js";
import type { MessageRange } from "../../../proto/gen/tidings/internal/v1/records.js";
import type { ConversationState } from "../../core/model/state.js";
import { viewOf, type View } from "../../core/reader/conversation-reader.js";
import { loadStates } from "../../core/store/conversations.js";
import type { Db } from "../../database/database.js";
import { firstWantedSeq } from "../notifications/recipients.js";

const MEMBERS_PER_PAGE = 500;

const memberRows = (db: Db) =>
  db
    .selectFrom("members")
    .leftJoin("reminders", (join) =>
      join.onRef("reminders.conversation", "=", "members.conversation").onRef("reminders.user", "=", "members.user"),
    )
    .leftJoin("thread_follows as follow", (join) =>
      join
        .onRef("follow.conversation", "=", "reminders.conversation")
        .onRef("follow.root_seq", "=", "reminders.thread_seq")
        .onRef("follow.user", "=", "reminders.user"),
    )
    .selectAll("members")
    .select(["reminders.seq as reminded_seq", "reminders.sent_at as reminded_at", "follow.read_seq as thread_read_seq"])
    .orderBy("members.conversation")
    .orderBy("members.user")
    .limit(MEMBERS_PER_PAGE);

type RemindedRow = Awaited<ReturnType<ReturnType<typeof memberRows>["execute"]>>[number];

/** Whether the message of a member's last reminder is still unread. In a followed thread, that thread's mark decides. */
function isOutstanding(view: View, { reminded_seq: seq, thread_read_seq, joined_seq }: RemindedRow): boolean {
  if (seq === null) return false;
  if (thread_read_seq === null) return seq >= firstWantedSeq(view);
  return seq > thread_read_seq && seq >= Math.max(view.minSeq, joined_seq);
}

export interface LastReminder {
  seq: number;
  sentAt: number;
  isOutstanding: boolean;
}

export async function loadLastReminder(
  db: Db,
  state: ConversationState,
  user: Qualified,
): Promise<LastReminder | undefined> {
  const row = await memberRows(db)
    .where("members.conversation", "=", state.key)
    .where("members.user", "=", user)
    .executeTakeFirst();
  if (!row?.reminded_seq) return undefined;
  const view = viewOf(state, unqualify(user), row);
  return { seq: row.reminded_seq, sentAt: row.reminded_at!, isOutstanding: isOutstanding(view, row) };
}

/** Small conversations share a page, and a large one takes several. */
async function* memberPages(db: Db, keys: number[]) {
  let remaining = keys.toSorted((a, b) => a - b);
  let afterUser: Qualified | undefined;
  while (remaining.length > 0) {
    const query = afterUser
      ? memberRows(db).where("members.conversation", "=", remaining[0]!).where("members.user", ">", afterUser)
      : memberRows(db).where("members.conversation", "in", remaining);
    const rows = await query.execute();
    yield rows;
    const last = rows.length === MEMBERS_PER_PAGE ? rows.at(-1) : undefined;
    if (last) remaining = remaining.filter((key) => key >= last.conversation);
    else remaining = afterUser ? remaining.slice(1) : [];
    afterUser = last?.user;
  }
}

export interface Candidates {
  /** The rules of notifications have yet to be applied to them. */
  jobs: NotificationJob[];
  /** The `seq` of a candidate's last reminder, or 0. */
  lastSeqOf: (conversation: number, user: Qualified) => number;
}

export async function* findCandidates(db: Db, app: string, all: MessageRange[]): AsyncGenerator<Candidates> {
  for (const ranges of chunks(all, MEMBERS_PER_PAGE)) {
    const refs = ranges.map(({ conversationId }) => parseConversationRef(app, conversationId));
    const byKey = new Map<number, [ConversationState, MessageRange]>();
    for (const [i, state] of (await loadStates(db, refs)).entries()) byKey.set(state.key, [state, ranges[i]!]);

    for await (const rows of memberPages(db, [...byKey.keys()])) {
      const waiting = rows.filter((row) => {
        if (row.state !== "member") return false;
        const [state, { fromSeq, toSeq }] = byKey.get(row.conversation)!;
        const view = viewOf(state, unqualify(row.user), row);
        const mayBeUnread = firstWantedSeq(view) <= toSeq || state.lastReplySeq >= fromSeq;
        return mayBeUnread && !isOutstanding(view, row);
      });
      if (waiting.length === 0) continue;
      const jobs = [...groupBy(waiting, (row) => row.conversation)].map(([key, members]) =>
        NotificationJob.create({ app, ...byKey.get(key)![1], userIds: members.map(({ user }) => unqualify(user)) }),
      );
      const lastSeqs = new Map(waiting.map((row) => [`${row.conversation} ${row.user}`, row.reminded_seq]));
      yield { jobs, lastSeqOf: (conversation, user) => lastSeqs.get(`${conversation} ${user}`) ?? 0 };
    }
  }
}
