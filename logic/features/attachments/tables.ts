import type { Generated } from "kysely";
import type { Qualified } from "../../../common/ids.js";

declare module "../../database/tables.js" {
  interface Tables {
    /** One row for each file in the store, from before its first byte is written until after it is removed. */
    uploads: {
      id: string;
      state: "empty" | "filling" | "filled" | "sent" | "discarded";
      /** The uploader, for as long as it is unsent. */
      user: Qualified | null;
      /** The uploader whose quota it uses, until it is discarded. */
      owner: Qualified | null;
      /** The conversation that it is for, which may not exist yet. An avatar has an address of its own. */
      address: Qualified;
      /** The name and type are blanked once the message holds them. */
      name: string;
      content_type: string;
      size: number;
      /** Set once its photo has been prepared: an encoded `Attachment` with what the message will tell of it. */
      picture: Uint8Array | null;
      /** Its message, once it is sent. An avatar is `sent` once it is set, and has none. */
      conversation: Generated<number>;
      seq: Generated<number>;
      /** How many reports keep its file, even once it is discarded. */
      holds: Generated<number>;
      /** When it is removed. */
      due_at: number | null;
    };
  }
}
