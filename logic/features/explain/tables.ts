import type { Qualified } from "../../../common/ids.js";

export type ActivityKind = "connections" | "refusals";

/** What was done about notifying one user of some messages. */
export interface NotificationRow {
  user: Qualified;
  /** Not qualified: the user already belongs to one app. */
  conversation_id: string;
  /** For an attempt: the provider, a space and the device. Empty if the messages were held back. */
  target: string;
  /** A record replaces the one in its slot. That bounds the table with no read and no count. */
  slot: number;
  from_seq: number;
  /** An attempt showed this message. With 0, the record covers every message up to its own time. */
  to_seq: number;
  /** An attempt's result, or why the messages were held back. */
  outcome: string;
  answer: string;
  attempt: number;
  recorded_at: number;
}

declare module "../../database/tables.js" {
  interface Tables {
    /** A user's last connections, or their last refusals. `payload` is an `Activity`. */
    user_activity: { user: Qualified; kind: ActivityKind; recorded_at: number; payload: Uint8Array };
    notification_records: NotificationRow;
    /** Nothing is recorded about these users, since reports from before their erasure may still be on their way. */
    just_erased: { user: Qualified; erased_at: number };
  }
}
