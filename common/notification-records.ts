// What was done about each notification. Push and logic gather it, and logic stores it.
import type { NotificationRecord } from "../proto/gen/tidings/internal/v1/records.js";
import { chunks } from "./collections.js";
import type { Qualified } from "./ids.js";

/** About 40 MB, which pile up only while the database is slow. */
const MAX_WAITING_RECORDS = 200_000;
/** Keeps logic's transaction to a few milliseconds. */
const RECORDS_PER_PAGE = 400;

/** Why push did not send a notification that the rules allowed. These names are stored. */
export type PushReason = "CAME_ONLINE" | "SUPERSEDED";

/** A record of messages for which no attempt was made. */
export const heldRecord = (
  user: Qualified,
  { conversationId, fromSeq, toSeq }: Pick<NotificationRecord, "conversationId" | "fromSeq" | "toSeq">,
  outcome: string,
): NotificationRecord => ({
  user,
  conversationId,
  fromSeq,
  toSeq,
  provider: "",
  deviceId: "",
  outcome,
  answer: "",
  attempt: 0,
  at: Date.now(),
});

/** Takes records off the path of a notification. When it is full, or storing fails, they are dropped. */
export class NotificationRecordBuffer {
  private readonly waiting: NotificationRecord[] = [];

  constructor(private readonly store: (records: NotificationRecord[]) => Promise<unknown>) {}

  add(record: NotificationRecord): void {
    if (this.waiting.length < MAX_WAITING_RECORDS) this.waiting.push(record);
  }

  async flush(): Promise<void> {
    for (const page of chunks(this.waiting.splice(0), RECORDS_PER_PAGE)) await this.store(page);
  }
}
