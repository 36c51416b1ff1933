import type { Qualified } from "../../../common/ids.js";

declare module "../../database/tables.js" {
  interface Tables {
    /** One row for each user whose profile was announced lately. The next announcement waits until `ends_at`. */
    profile_pauses: {
      user: Qualified;
      ends_at: number;
      /** How many changes wait to be announced. */
      changes: number;
    };
  }
}
