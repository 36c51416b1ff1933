import type { Qualified } from "../../../common/ids.js";

/** Why a user follows a thread, from the weakest reason to the strongest. Each has a quota of its own. */
export const REASONS = ["mentioned", "wrote", "asked"] as const;
export type Reason = (typeof REASONS)[number];

// The tables that the reader needs too are in logic/core/store/threads.ts.
declare module "../../database/tables.js" {
  interface Tables {
    /** `followed_at` is when `reason` last applied. */
    thread_follows: {
      conversation: number;
      root_seq: number;
      user: Qualified;
      reason: Reason;
      followed_at: number;
      read_seq: number;
    };
  }
}
