import { QueueInspector } from "../common/bus/amqp-inspection.js";
import { DEAD_LETTERS } from "../common/bus/lanes.js";
import { busSettings, clusterSettings, readSettings, SettingError } from "../common/settings.js";
import { DeliveryBatch, type DeadLetter } from "../proto/gen/tidings/internal/v1/tiers.js";

async function walk(
  visit: (letter: DeadLetter, inspector: QueueInspector) => boolean | Promise<boolean>,
): Promise<void> {
  const settings = readSettings({ ...busSettings, namespace: clusterSettings.namespace }, process.env);
  try {
    const inspector = await QueueInspector.open(settings);
    await inspector.walk(DEAD_LETTERS, (letter) => visit(letter, inspector));
    await inspector.close();
  } catch (error) {
    throw new SettingError(`RabbitMQ cannot be used: ${(error as Error).message}`);
  }
}

/** One line of JSON for each. */
export const listDeadLetters = () =>
  walk(({ queue, cause, batch }) => {
    const deliveries = batch?.deliveries.map(({ app, conversationId, seq }) => ({ app, conversationId, seq })) ?? [];
    console.log(JSON.stringify({ queue, cause, madeAt: batch?.madeAt ?? 0, deliveries }));
    return false;
  });

export async function replayDeadLetters(): Promise<void> {
  let [replayed, dropped] = [0, 0];
  await walk(async ({ queue, batch }, inspector) => {
    // Only events: an old effect could close a session that has every right to be open by now.
    const deliveries =
      batch?.deliveries.filter(({ seq }) => seq > 0).map((delivery) => ({ ...delivery, effect: undefined })) ?? [];
    // With no time on it, push reads the events again from the database.
    if (deliveries.length > 0)
      await inspector.publish({ name: queue, codec: DeliveryBatch }, { deliveries, madeAt: 0 });
    if (deliveries.length > 0) replayed++;
    else dropped++;
    return true;
  });
  console.log(`Replayed ${replayed} dead letters, and dropped ${dropped} that named no event.`);
}
