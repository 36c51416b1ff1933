import { connect, type Channel, type ChannelModel, type RecoveringChannelModel } from "amqplib";
import type { Log } from "../log.js";
import { withDeadline } from "../waiting.js";

/** Short, so that a frozen consumer soon lets go of its queues. */
const HEARTBEAT_SECONDS = 4;
const CONNECT_TIMEOUT_MS = 5000;
const CLOSE_DEADLINE_MS = 2000;

/** A connection that amqplib keeps restoring. Unlike amqplib's own handle, it fails at once while it is down. */
export class AmqpConnection {
  private recovering?: Promise<RecoveringChannelModel>;
  private current?: ChannelModel;
  private cause = "not connected yet";
  /** RabbitMQ has an alarm, and reads nothing from this connection. */
  isBlocked = false;

  constructor(
    private readonly url: string,
    private readonly log: Log,
  ) {}

  async channel<C extends Channel>(open: (model: ChannelModel) => Promise<C>): Promise<C> {
    this.recovering ??= this.connect();
    if (!this.current) throw new Error(`no connection to RabbitMQ: ${this.cause}`);
    const channel = await open(this.current);
    // Whatever was using the channel is rejected with the same error.
    return channel.on("error", () => undefined);
  }

  async close(): Promise<void> {
    const model = await this.recovering;
    // RabbitMQ answers only once every channel has ended, and one that waits on a broken queue takes half a minute.
    if (model)
      await withDeadline(model.close(), CLOSE_DEADLINE_MS, () => new Error("no answer")).catch(() => undefined);
  }

  private async connect(): Promise<RecoveringChannelModel> {
    const url = new URL(this.url);
    if (!url.searchParams.has("heartbeat")) url.searchParams.set("heartbeat", String(HEARTBEAT_SECONDS));
    const recovery = { waitForConnect: false, initialDelay: 100, maxDelay: 1000 };
    const model = await connect(url.href, { noDelay: true, timeout: CONNECT_TIMEOUT_MS, recovery });
    const lost = (error: Error) => {
      if (this.current) this.log.warn({ cause: error.message }, "lost the connection to RabbitMQ");
      [this.current, this.isBlocked, this.cause] = [undefined, false, error.message];
    };
    return model
      .on("connect", (connected) => (this.current = connected))
      .on("connect-failed", lost)
      .on("disconnect", lost)
      .on("error", lost)
      .on("blocked", () => (this.isBlocked = true))
      .on("unblocked", () => (this.isBlocked = false));
  }
}
