import { Counter, type Registry } from "prom-client";
import type { Bus, Queue, Received } from "../common/bus/bus.js";
import { DEAD_LETTERS, isEvent, referencesOf } from "../common/bus/lanes.js";
import type { Logger } from "../common/logger.js";
import { waitFor } from "../common/async/async.js";
import { encode } from "../common/codec/protobuf.js";
import { DeliveryBatch, type DeadLetter } from "../proto/gen/tidings/internal/v1/tiers.js";

/** Only events can be replayed. Other deliveries, such as a friend request, carry what someone wrote. */
const eventsIn = ({ deliveries, madeAt }: DeliveryBatch): DeliveryBatch => ({
  deliveries: referencesOf(deliveries.filter(isEvent)),
  madeAt,
});

function referencesIn<T>({ codec }: Queue<T>, received: Received<T>): Pick<DeadLetter, "batch" | "job"> {
  try {
    const message = received.read();
    const isDeliveryQueue = codec === (DeliveryBatch as unknown);
    return isDeliveryQueue ? { batch: eventsIn(message as DeliveryBatch) } : { job: encode(codec, message) };
  } catch {
    // An unreadable message is not kept, since users' content could not be removed from it.
    return {};
  }
}

/** Sets aside what push cannot handle, for an operator to replay. */
export class DeadLetters {
  private readonly counter: Counter;

  constructor(
    private readonly bus: Bus,
    metrics: Registry,
    private readonly log: Logger,
  ) {
    this.counter = new Counter({
      name: "tidings_push_dead_letters_total",
      help: "Batches and notification jobs that could not be handled.",
      registers: [metrics],
    });
  }

  /** Publishes a dead letter, and retries until that succeeds. Rejecting the message would use up its redeliveries. */
  async keep<T>(queue: Queue<T>, received: Received<T>, error: unknown): Promise<void> {
    this.log.error({ err: error, queue: queue.name }, "a message goes to the dead letters");
    this.counter.inc();
    await this.publish(DEAD_LETTERS, { queue: queue.name, cause: String(error), ...referencesIn(queue, received) });
  }

  /** Wraps the bus so that a message that keeps coming back, perhaps because it crashes push, becomes a dead letter. */
  guardedBus(): Bus {
    const { bus } = this;
    return {
      declare: (queues) => bus.declare(queues),
      publish: (queue, message) => bus.publish(queue, message),
      walk: (queue, maxMessages, visit) => bus.walk(queue, maxMessages, visit),
      close: () => bus.close(),
      consume: (queue, window, handle) =>
        bus.consume(queue, window, (received) =>
          received.isExhausted ? this.giveUp(queue, received) : handle(received),
        ),
    };
  }

  private async giveUp<T>(queue: Queue<T>, received: Received<T>): Promise<void> {
    if (queue.afterLoss) await this.publish(queue, queue.afterLoss);
    await this.keep(queue, received, new Error("it was delivered again and again, and never finished"));
  }

  private publish<T>(queue: Queue<T>, message: T): Promise<void> {
    return waitFor("RabbitMQ", this.log, () => this.bus.publish(queue, message));
  }
}
