import type { Generated } from "kysely";
import { BLOB, bytesOf, NUMBER, ZERO, type SchemaBuilder } from "../database/schema-builder.js";

export interface FeedTables {
  /**
   * What backends have not yet confirmed. `payload` is a `FeedBatch` of `size` items with bare events, whose first `done`
   * are confirmed. A row of size 0 stands for rows that were dropped.
   */
  feed: {
    id: Generated<number>;
    app: string;
    made_at: number;
    size: number;
    done: Generated<number>;
    payload: Uint8Array;
  };
  /** Whose turn it is to read an app's feed. */
  feed_turns: { app: string; holder: string; ends_at: number };
}

const APP = bytesOf(32);

export async function createFeedTables(schema: SchemaBuilder): Promise<void> {
  await schema.createTable("feed", {
    columns: { app: APP, made_at: NUMBER, size: NUMBER, done: ZERO, payload: BLOB },
    key: "serial",
    indexes: { by_app: ["app", "id"] },
  });
  await schema.createTable("feed_turns", { columns: { app: APP, holder: bytesOf(64), ends_at: NUMBER }, key: ["app"] });
}
