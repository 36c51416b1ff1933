import { jobsIn, replayOf } from "../common/bus/dead-letters.js";
import { walkDeadLetters } from "./dead-letter-stores.js";

/** Prints each dead letter as one line of JSON. */
export const listDeadLetters = () =>
  walkDeadLetters((letter) => {
    const { queue, cause, batch, job } = letter;
    const deliveries = batch?.deliveries.map(({ app, conversationId, seq }) => ({ app, conversationId, seq })) ?? [];
    const notifications =
      job &&
      jobsIn(letter).map(({ app, conversationId, fromSeq, userIds }) => ({
        app,
        conversationId,
        seq: fromSeq,
        userIds,
      }));
    console.log(JSON.stringify({ queue, cause, madeAt: batch?.madeAt ?? 0, deliveries, notifications }));
    return false;
  });

export async function replayDeadLetters(): Promise<void> {
  let replayed = 0;
  let dropped = 0;
  await walkDeadLetters(
    async (letter, requeue) => {
      const content = replayOf(letter);
      if (content) {
        await requeue(content);
        replayed++;
      } else {
        dropped++;
      }
      return true;
    },
    { willChange: true },
  );
  console.log(`Replayed ${replayed} dead letters, and dropped ${dropped} that named no event.`);
}
