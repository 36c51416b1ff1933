import type { Qualified } from "../../common/ids.js";

export interface DeviceTables {
  devices: {
    user: Qualified;
    device_id: string;
    provider: string;
    token: string;
    p256dh: string;
    auth: string;
    /** Of the app, the provider and the token. It is unique, so a token has one owner. */
    digest: string;
    registered_at: number;
  };
  /** A user with no row has their app's default. */
  notification_choices: { user: Qualified; previews: 0 | 1 };
}
