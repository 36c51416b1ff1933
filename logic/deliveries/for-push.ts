// What push asks of logic.
import { isEvent } from "../../common/bus/lanes.js";
import { frameOf } from "../../common/frames.js";
import { parseAddress, qualify, unqualify } from "../../common/ids.js";
import type { Delivery } from "../../proto/gen/tidings/internal/v1/tiers.js";
import type { Event } from "../../proto/gen/tidings/v1/event.js";
import { internalRow, type Row } from "../calls/rows.js";
import type { Context } from "../context.js";
import type { Db } from "../database/database.js";
import { EventsBySeq } from "../log/event-rows.js";
import { loadStates } from "../log/load.js";
import { withPresentText } from "../log/revisions.js";
import type { ConversationState } from "../log/state.js";

const MEMBERSHIPS_PER_PAGE = 2000;

/** Reads the events that some references name, as they are now. An event that is no longer kept is missing. */
export async function readReferenced(
  db: Db,
  references: Pick<Delivery, "app" | "conversationId" | "seq">[],
): Promise<{ state: ConversationState; event?: Event; revisedSeq: number }[]> {
  const addresses = references.map(({ app, conversationId }) => parseAddress(app, conversationId));
  const states = await loadStates(db, addresses);
  const events = await EventsBySeq.load(
    db,
    references.map(({ seq }, i) => [states[i]!.key, seq]),
  );
  const stored = references.map(({ seq }, i) => ({ state: states[i]!, event: events.get(states[i]!.key, seq) }));
  const edited = await EventsBySeq.load(
    db,
    stored.flatMap(({ state, event }) => (event?.edited ? [[state.key, event.edited.seq] as const] : [])),
  );
  return stored.map(({ state, event }) => {
    const message = event?.edited ? edited.get(state.key, event.edited.seq)?.message : event?.message;
    const present = event?.edited ? message && withPresentText(event, message) : event;
    return { state, event: present, revisedSeq: message && !message.recalled ? message.revisedSeq : 0 };
  });
}

async function refill(db: Db, deliveries: Delivery[]): Promise<Delivery[]> {
  const wanted = deliveries.filter((delivery) => isEvent(delivery) && !delivery.bare);
  const found = await readReferenced(db, wanted);
  // Read after the events, so that it covers whoever left before a revision that they show.
  const revised = found.filter(({ revisedSeq }) => revisedSeq > 0);
  const latest = await loadStates(
    db,
    revised.map(({ state }) => state.address),
  );
  revised.forEach((each, i) => (each.state = latest[i]!));

  wanted.forEach((delivery, i) => {
    const { state, event, revisedSeq } = found[i]!;
    delivery.frame = frameOf({
      event: event ?? { conversationId: delivery.conversationId, seq: delivery.seq, senderId: "", sentAt: 0 },
    });
    if (revisedSeq && delivery.membersSeq) [delivery.revisedSeq, delivery.membersSeq] = [revisedSeq, state.membersSeq];
  });
  return deliveries;
}

export function pushRows({ database, installation }: Context): Row[] {
  const db = database.reads;
  return [
    internalRow("internal/getTopology", () => ({ partitions: installation.partitions })),

    internalRow("internal/refill", async ({ deliveries }) => ({
      deliveries: await refill(db, deliveries),
      madeAt: Date.now(),
    })),

    internalRow("internal/getMemberships", async ({ conversationId, afterSeq, afterUserId }, { app }) => {
      const [state] = await loadStates(db, [parseAddress(app, conversationId)]);
      const page = db
        .selectFrom("members")
        .select(["user", "from_seq", "joined_seq", "to_seq", "changed_seq"])
        .where("conversation", "=", state!.key)
        .orderBy("changed_seq")
        .orderBy("user")
        .limit(MEMBERSHIPS_PER_PAGE);
      // Two queries, because not every server walks the index for an OR of the two.
      const rest = afterUserId
        ? await page.where("changed_seq", "=", afterSeq).where("user", ">", qualify(app, afterUserId)).execute()
        : [];
      const rows =
        rest.length === MEMBERSHIPS_PER_PAGE
          ? rest
          : [...rest, ...(await page.where("changed_seq", ">", afterSeq).execute())];
      return {
        userIds: rows.map((row) => unqualify(row.user)),
        fromSeqs: rows.map((row) => row.from_seq),
        joinedSeqs: rows.map((row) => row.joined_seq),
        toSeqs: rows.map((row) => row.to_seq),
        maxSeq: rows.at(-1)?.changed_seq ?? 0,
        isCompleted: rows.length < MEMBERSHIPS_PER_PAGE,
      };
    }),
  ];
}
