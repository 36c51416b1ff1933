// Explains what became of a message. Most of that is derived, and this feature records only the rest.
import { ActivityBuffer, REPORT_PAUSE_MS, USERS_PER_REPORT } from "../../../common/activity.js";
import { chunks } from "../../../common/collections.js";
import { Refusal } from "../../../common/errors.js";
import { qualify, type Qualified } from "../../../common/ids.js";
import { NotificationRecordBuffer } from "../../../common/notification-records.js";
import { OWN_QUERIES, WHOLE_PAGE } from "../../api/costs.js";
import type { Feature } from "../../api/feature.js";
import { internal, query, type Handler } from "../../api/handler.js";
import { Caller } from "../../auth/caller.js";
import type { RefusedCall } from "../../auth/refused-call.js";
import { storeActivity } from "./activity-store.js";
import { readActivity } from "./activity.js";
import type { Deps } from "./deps.js";
import { explain } from "./explain.js";
import { exportRecords } from "./export.js";
import { eraseRecords, expireRecords, noteRecordingStart, readRecordsSince } from "./lifetime.js";
import { heldRecorder, storeNotifications } from "./notification-store.js";
import { explainSettings } from "./settings.js";

const EXPIRY_PAUSE_MS = 2000;

/** Only a well-formed id is recorded, since anything else is just something that the user wrote. */
function conversationOf({ apps }: Deps, { app, userId, request }: RefusedCall): string {
  const { conversationId = "", to } = (request ?? {}) as { conversationId?: string; to?: string };
  if (!conversationId && !to) return "";
  try {
    return Caller.user(apps.named(app)!, userId).conversationIn({ ...request, conversationId }).id;
  } catch {
    return "";
  }
}

const handlersOf = (deps: Deps): Handler[] => [
  query(["admin/explain"], WHOLE_PAGE, (request, caller) => explain(deps, request, caller)),

  query(["admin/getUserActivity"], OWN_QUERIES, async ({ userId }, caller) =>
    readActivity(deps, caller.userNamed("userId", userId), await readRecordsSince(deps)),
  ),

  internal("records/noteActivity", async ({ items }) => {
    await storeActivity(deps, items);
    return {};
  }),

  internal("records/noteNotifications", async ({ items }) => {
    await storeNotifications(deps, items);
    return {};
  }),
];

export const explainFeature = {
  settings: explainSettings,
  create(deps: Deps) {
    const refusals = new ActivityBuffer();
    const held = new NotificationRecordBuffer((records) => storeNotifications(deps, records));
    async function flush(): Promise<void> {
      for (const items of chunks(refusals.take(), USERS_PER_REPORT)) await storeActivity(deps, items);
      await held.flush();
    }
    return {
      handlers: handlersOf(deps),
      jobs: [
        { name: "record refusals and withheld notifications", pauseMs: REPORT_PAUSE_MS, run: flush },
        { name: "delete expired records", pauseMs: EXPIRY_PAUSE_MS, run: () => expireRecords(deps) },
      ],
      start: () => noteRecordingStart(deps),
      stop: flush,
      newHeldListener: () => heldRecorder(held),
      onRefusal(call: RefusedCall) {
        const { app, userId, deviceId, method, error } = call;
        const reason = error instanceof Refusal ? error.reason : "INTERNAL";
        refusals.addRefusal(qualify(app, userId), {
          method,
          reason,
          deviceId,
          conversationId: conversationOf(deps, call),
        });
      },
      eraseUser: (user: Qualified) => eraseRecords(deps, user),
      exportUser: (user: Qualified) => exportRecords(deps, user),
    };
  },
} satisfies Feature;
