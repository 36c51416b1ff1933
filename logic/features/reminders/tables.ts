import type { Generated } from "kysely";
import type { Qualified } from "../../../common/ids.js";

declare module "../../database/tables.js" {
  interface Tables {
    /** The messages of one commit, which wait for the app's `afterMs`. `payload` is a `MessageRanges`. */
    reminder_queue: { id: Generated<number>; app: string; made_at: number; payload: Uint8Array };
    /** A member's last reminder. They get no other until they have read the message at `seq`, which may be in a thread. */
    reminders: { conversation: number; user: Qualified; seq: number; thread_seq: number; sent_at: number };
  }
}
