// Finds the members who have not read some messages, and have no reminder outstanding.
import { chunks, groupBy } from "../../../common/collections.js";
import { parseConversationRef, unqualify, type Qualified } from "../../../common/ids.js";
import { NotificationJob } from "../../../proto/gen/tidings/internal/v1/notifier.js";
import type { MessageRange } from "../../../proto/gen/tidings/internal/v1/records.js";
import type { ConversationState } from "../../core/model/state.js";
import { viewOf } from "../../core/reader/conversation-reader.js";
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
    .selectAll("members")
    .select("reminders.seq as reminded_seq")
    .orderBy("members.conversation")
    .orderBy("members.user")
    .limit(MEMBERS_PER_PAGE);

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

/** Yields pages of jobs, to which the rules of notifications have yet to be applied. */
export async function* findCandidates(db: Db, app: string, all: MessageRange[]): AsyncGenerator<NotificationJob[]> {
  for (const ranges of chunks(all, MEMBERS_PER_PAGE)) {
    const refs = ranges.map(({ conversationId }) => parseConversationRef(app, conversationId));
    const byKey = new Map<number, [ConversationState, MessageRange]>();
    for (const [i, state] of (await loadStates(db, refs)).entries()) byKey.set(state.key, [state, ranges[i]!]);

    for await (const rows of memberPages(db, [...byKey.keys()])) {
      const waiting = rows.filter((row) => {
        if (row.state !== "member") return false;
        const [state, { toSeq }] = byKey.get(row.conversation)!;
        const firstSeq = firstWantedSeq(viewOf(state, unqualify(row.user), row));
        return firstSeq <= toSeq && firstSeq > (row.reminded_seq ?? 0);
      });
      if (waiting.length === 0) continue;
      yield [...groupBy(waiting, (row) => row.conversation)].map(([key, members]) =>
        NotificationJob.create({ app, ...byKey.get(key)![1], userIds: members.map(({ user }) => unqualify(user)) }),
      );
    }
  }
}
