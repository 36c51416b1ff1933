// Looks for a message whose delivery is stuck between logic and push.
import { jobsIn } from "../../../common/bus/dead-letters.js";
import { decode } from "../../../common/codec/protobuf.js";
import { Refusal } from "../../../common/errors.js";
import { DeliveryBatch, type DeadLetter, type Delivery } from "../../../proto/gen/tidings/internal/v1/tiers.js";
import { walkLettersOf } from "../deliveries/dead-letters.js";
import type { Deps } from "./deps.js";
import { finding, type Facts, type Finding } from "./facts.js";

/** A row that is younger than this is only waiting to be deleted. */
const LATE_OUTBOX_MS = 2000;
const OUTBOX_ROWS_SEARCHED = 100;
/** With more dead letters than this, an explanation does not wait for them to be searched. */
const LETTERS_SEARCHED = 100;

const names = (deliveries: Delivery[], { state: { ref }, event }: Facts) =>
  deliveries.some(({ app, conversationId, seq }) => seq === event.seq && conversationId === ref.id && app === ref.app);

async function isInOutbox({ database }: Deps, facts: Facts): Promise<boolean> {
  if (facts.now - facts.event.sentAt < LATE_OUTBOX_MS) return false;
  const rows = await database.reads
    .selectFrom("outbox")
    .select("payload")
    .orderBy("id")
    .limit(OUTBOX_ROWS_SEARCHED)
    .execute();
  return rows.some(({ payload }) => names(decode(DeliveryBatch, payload).deliveries, facts));
}

function concerns(letter: DeadLetter, facts: Facts): boolean {
  const { state, event, userId } = facts;
  if (letter.batch) return names(letter.batch.deliveries, facts);
  return jobsIn(letter).some(
    ({ conversationId, userIds, fromSeq, toSeq, badgeOnly }) =>
      !badgeOnly &&
      conversationId === state.ref.id &&
      fromSeq <= event.seq &&
      event.seq <= (toSeq || Infinity) &&
      userIds.includes(userId),
  );
}

async function isDeadLetter(deps: Deps, facts: Facts): Promise<boolean> {
  let isFound = false;
  const visit = (letter: DeadLetter) => {
    isFound ||= concerns(letter, facts);
    return false;
  };
  await walkLettersOf(deps, facts.app.name, visit, LETTERS_SEARCHED).catch((error: unknown) => {
    // The rest of the explanation holds without them.
    if (!(error instanceof Refusal)) throw error;
  });
  return isFound;
}

export async function findStall(deps: Deps, facts: Facts): Promise<Finding | undefined> {
  if (await isInOutbox(deps, facts))
    return finding(
      "pending",
      "IN_OUTBOX",
      "Its delivery is still in the outbox. It goes once logic can hand it to push.",
    );
  if (await isDeadLetter(deps, facts))
    return finding(
      "no",
      "DEAD_LETTER",
      "Push could not handle it, and set it aside as a dead letter, which can be retried.",
    );
  return undefined;
}
