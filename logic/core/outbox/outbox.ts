import type { ExpressionBuilder } from "kysely";
import { Gauge, type Registry } from "prom-client";
import { waitForDrain, schedule, withDeadline, type Stoppable } from "../../../common/async/async.js";
import { TickBatcher } from "../../../common/async/tick-batcher.js";
import type { Bus, Queue } from "../../../common/bus/bus.js";
import { deliveryQueues, referencesOf, type Lane } from "../../../common/bus/lanes.js";
import { MAX_CLOCK_SKEW_MS } from "../../../common/clock.js";
import { hashOf } from "../../../common/cluster/rendezvous.js";
import { decode, encode } from "../../../common/codec/protobuf.js";
import { chunks, groupBy } from "../../../common/collections.js";
import type { Logger } from "../../../common/logger.js";
import { DeliveryBatch, type Delivery } from "../../../proto/gen/tidings/internal/v1/tiers.js";
import type { Database, Db } from "../../database/database.js";
import { defer, LARGE_STATEMENT_BYTES, rawStatement } from "../../database/pipeline.js";
import type { Tables } from "../../database/tables.js";
import { DIRECT_TICK_MS, DirectPath } from "./direct-path.js";
import { NEEDS_REHYDRATION, Publisher } from "./publisher.js";

/** How long a row is left to the node that wrote it, or to the node that last tried it. */
const GRACE_MS = 3000;
const DELETE_PAUSE_MS = 100;
const SWEEP_PAUSE_MS = 1000;
const SCRAPE_DEADLINE_MS = 1000;
const ROWS_PER_SWEEP = 100;
const ROWS_PER_STATEMENT = 999;

function laneOf({ crowd, conversationId }: Delivery): Lane {
  if (crowd) return "crowd";
  if (conversationId.startsWith("room:")) return "room";
  return conversationId.startsWith("lobby:") ? "lobby" : "chat";
}

const DIRECT_LANES = new Set(["chat", "room"]);

type Sender = Pick<Publisher, "publish">;

/** The two ways into one queue. They are the same in a lane that has no direct path. */
interface Partition {
  byBus: Sender;
  direct: Sender;
}

/** A time far in the future came from a wrong clock, so that row is overdue too. */
const isOverdue = (now: number) => (row: ExpressionBuilder<Tables, "outbox">) =>
  row.or([row("due_at", "<", now), row("due_at", ">", now + GRACE_MS + MAX_CLOCK_SKEW_MS)]);

/** How long the oldest row has waited. */
export async function oldestOutboxRowMs(db: Db): Promise<number> {
  const row = await db.selectFrom("outbox").select("payload").orderBy("id").limit(1).executeTakeFirst();
  return row ? Math.max(1, Date.now() - decode(DeliveryBatch, row.payload).madeAt) : 0;
}

/** Stores something about a commit's deliveries, in its transaction. Events among them have no frame. */
export type DeliveriesHook = (db: Db, references: Delivery[]) => Promise<void>;

/**
 * Makes a commit's deliveries certain: its row stays until the bus has them, or push has finished with them. Any node
 * sends what is left behind.
 */
export class Outbox {
  readonly directPath: DirectPath;
  private lanes?: Record<string, Partition[]>;
  /** Rows that this node is publishing, or has published and not yet deleted. */
  private readonly inFlight = new Set<number>();
  /** Those that were in flight at the last renewal. */
  private lingering: number[] = [];
  private confirmed: number[] = [];
  private readonly signals = new TickBatcher<Delivery>((deliveries) => this.publish(deliveries));
  private jobs: Stoppable[] = [];

  constructor(
    private readonly database: Database,
    private readonly bus: Bus,
    private readonly onDeliveries: DeliveriesHook,
    metrics: Registry,
    private readonly log: Logger,
  ) {
    this.directPath = new DirectPath(metrics);
    new Gauge({
      name: "tidings_logic_outbox_age_seconds",
      help: "How long the oldest outbox row has waited. NaN while the database cannot be read.",
      registers: [metrics],
      async collect() {
        const age = withDeadline(oldestOutboxRowMs(database.reads), SCRAPE_DEADLINE_MS, () => new Error("no answer"));
        this.set((await age.catch(() => NaN)) / 1000);
      },
    });
  }

  async start(partitions: number): Promise<void> {
    const lanes = Object.entries(deliveryQueues(partitions));
    this.lanes = Object.fromEntries(
      lanes.map(([lane, queues]) => [lane, queues.map((queue) => this.openPartition(lane, queue))]),
    );
    await this.bus.declare(lanes.flatMap(([, queues]) => queues));
    this.jobs = [
      schedule("delete outbox rows", DELETE_PAUSE_MS, this.log, () => this.deleteConfirmed()),
      schedule("empty the outbox", SWEEP_PAUSE_MS, this.log, () => this.sweep()),
      schedule("renew outbox rows", SWEEP_PAUSE_MS, this.log, () => this.renewClaims()),
      schedule("watch the direct path", DIRECT_TICK_MS, this.log, () => this.directPath.tick()),
    ];
  }

  async stop(): Promise<void> {
    for (const job of this.jobs) void job.stop();
    await waitForDrain(() => this.inFlight.size - this.confirmed.length);
    await this.deleteConfirmed().catch(() => undefined);
  }

  /** Writes the row for a transaction's deliveries, if they need one. `recorded` gets its id by the commit. */
  async record(db: Db, deliveries: Delivery[], recorded: (row: number) => void): Promise<void> {
    const references = referencesOf(deliveries);
    if (references.length === 0) return;
    await this.onDeliveries(db, references);
    const payload = encode(DeliveryBatch, { deliveries: references, madeAt: Date.now() });
    const insert = rawStatement("insert into outbox (due_at, payload) values (?, ?)", [Date.now() + GRACE_MS, payload]);
    await defer(db, { ...insert, isLarge: payload.length >= LARGE_STATEMENT_BYTES }, ({ insertId }) =>
      recorded(Number(insertId)),
    );
  }

  /** If publishing fails, the sweep finds the row and tries again. */
  publish(deliveries: Delivery[], row?: number): void {
    this.send(deliveries, Date.now(), row).catch(() => undefined);
  }

  /** Sends deliveries that may be lost, with no row. */
  signal(deliveries: Delivery[]): void {
    for (const delivery of deliveries) this.signals.add(delivery, delivery.frame?.length);
  }

  private async send(deliveries: Delivery[], madeAt: number, row?: number): Promise<void> {
    if (row) this.inFlight.add(row);
    try {
      const batches = groupBy(deliveries, (delivery) => this.senderOf(delivery, madeAt));
      await Promise.all([...batches].map(([sender, batch]) => sender.publish(batch, madeAt)));
      if (row) this.confirmed.push(row);
    } catch (error) {
      if (row) this.inFlight.delete(row);
      throw error;
    }
  }

  private openPartition(lane: string, queue: Queue<DeliveryBatch>): Partition {
    const byBus = new Publisher(this.bus, queue);
    return { byBus, direct: DIRECT_LANES.has(lane) ? this.directPath.addRoute(byBus) : byBus };
  }

  private senderOf(delivery: Delivery, madeAt: number): Sender {
    const partitions = this.lanes![laneOf(delivery)]!;
    const { conversationId, effect, userIds } = delivery;
    // A recheck takes its topic's queue, so that the topic's later frames cannot overtake it.
    const topic = delivery.topic || (effect?.recheck ?? "");
    const partition = partitions[hashOf(conversationId || topic || (userIds[0] ?? "")) % partitions.length]!;
    // Any node may write to a topic, and only the bus keeps the order between nodes.
    return topic || madeAt === NEEDS_REHYDRATION ? partition.byBus : partition.direct;
  }

  /** Keeps other nodes from sending the rows that a slow push node still has. */
  private async renewClaims(): Promise<void> {
    const rows = this.lingering.filter((row) => this.inFlight.has(row));
    this.lingering = [...this.inFlight];
    for (const ids of chunks(rows, ROWS_PER_STATEMENT)) {
      const renewal = this.database.writes.updateTable("outbox").set({ due_at: Date.now() + GRACE_MS });
      await renewal.where("id", "in", ids).execute();
    }
  }

  private async deleteConfirmed(): Promise<void> {
    const rows = this.confirmed;
    this.confirmed = [];
    try {
      await this.bus.checkpoint?.();
      for (const ids of chunks(rows, ROWS_PER_STATEMENT))
        await this.database.writes.deleteFrom("outbox").where("id", "in", ids).execute();
    } finally {
      for (const row of rows) this.inFlight.delete(row);
    }
  }

  private async sweep(): Promise<void> {
    const db = this.database.writes;
    let after = 0;
    while (true) {
      const now = Date.now();
      const overdue = await db
        .selectFrom("outbox")
        .select("id")
        .where("id", ">", after)
        .where(isOverdue(now))
        .orderBy("id")
        .limit(ROWS_PER_SWEEP)
        .execute();
      const ids = overdue.map(({ id }) => id).filter((id) => !this.inFlight.has(id));
      if (ids.length > 0) await this.republish(ids, now);
      if (overdue.length < ROWS_PER_SWEEP) return;
      after = overdue.at(-1)!.id;
    }
  }

  private async republish(ids: number[], now: number): Promise<void> {
    const db = this.database.writes;
    // Claims the rows, so that two nodes seldom send the same ones.
    const claim = await db
      .updateTable("outbox")
      .set({ due_at: now + GRACE_MS })
      .where("id", "in", ids)
      .where(isOverdue(now))
      .executeTakeFirst();
    if (claim.numUpdatedRows === 0n) return;
    const rows = await db.selectFrom("outbox").select(["id", "payload"]).where("id", "in", ids).orderBy("id").execute();
    await Promise.all(
      rows.map(({ id, payload }) => this.send(decode(DeliveryBatch, payload).deliveries, NEEDS_REHYDRATION, id)),
    );
  }
}
