import type { Qualified } from "../../../common/ids.js";
import type { OperatorRole } from "./roles.js";

export const AUDIT_KINDS = ["change", "read", "signIn"] as const;
export type AuditKind = (typeof AUDIT_KINDS)[number];

declare module "../../database/tables.js" {
  interface Tables {
    operator_sessions: {
      /** Of the secret, which is stored nowhere. Using a link replaces it with that of the session's token. */
      digest: string;
      state: "link" | "session";
      name: string;
      role: OperatorRole;
      /** Empty for all apps. */
      app: string;
      started_at: number;
      ends_at: number;
    };
    audit: {
      app: string;
      /** It begins with the time, so ids are in the order of the entries. */
      id: string;
      kind: AuditKind;
      operator: string;
      user: Qualified | null;
      /** The conversation. */
      address: Qualified | null;
      /** Only in an entry that has a user, and null once they are erased. */
      reason: Uint8Array | null;
      /** An `AuditEntry` without its reason. */
      payload: Uint8Array;
    };
  }
}
