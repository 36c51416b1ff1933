// Loads everything that is known about one message and one user.
import { Refusal } from "../../../common/errors.js";
import { qualify, type ConversationRef } from "../../../common/ids.js";
import { NotificationJob } from "../../../proto/gen/tidings/internal/v1/notifier.js";
import type { ExplanationStep, ProviderStatus, UserActivity } from "../../../proto/gen/tidings/v1/deliveries.js";
import type { App } from "../../auth/apps.js";
import { Caller } from "../../auth/caller.js";
import type { MessageEvent } from "../../core/model/message.js";
import type { ConversationState } from "../../core/model/state.js";
import type { MemberRow } from "../../core/store/conversations.js";
import { hasDeliveredMarks } from "../conversations/delivered.js";
import { listProviders } from "../deliveries/providers.js";
import { loadTargets } from "../notifications/recipients.js";
import type { OfflineRecipient } from "../notifications/rules.js";
import { loadLastReminder, type LastReminder } from "../reminders/candidates.js";
import { readActivity } from "./activity.js";
import type { Deps } from "./deps.js";
import { readRecordsSince } from "./lifetime.js";
import { loadCovering, type Covering } from "./notification-store.js";

export interface Facts extends Covering {
  app: App;
  userId: string;
  now: number;
  state: ConversationState;
  row: MemberRow | undefined;
  event: MessageEvent;
  /** `pull` gives the user this message. */
  isVisible: boolean;
  /** The user as the rules of notifications see them now. */
  recipient: OfflineRecipient;
  hasDeliveredMarks: boolean;
  providers: ProviderStatus[];
  /** When each of their devices with one of those providers was last registered. */
  registrations: number[];
  reminder: LastReminder | undefined;
  activity: UserActivity;
  recordsSince: number;
}

/** A step, before it is given its topic. */
export interface Finding extends Pick<ExplanationStep, "code" | "text"> {
  outcome: "yes" | "no" | "pending" | "unknown";
  at?: number;
}

export const finding = (outcome: Finding["outcome"], code: string, text: string, at?: number): Finding => ({
  outcome,
  code,
  text,
  at,
});

/** Asks what the user's own `pull` would ask, so that the two cannot disagree. */
async function isVisibleTo({ reader, history }: Deps, caller: Caller, ref: ConversationRef, seq: number) {
  try {
    const event = await history.event(await reader.open(ref, caller), seq);
    return event?.message !== undefined;
  } catch (error) {
    if (error instanceof Refusal && !error.retryAfterMs) return false;
    throw error;
  }
}

export async function loadFacts(
  deps: Deps,
  known: Pick<Facts, "app" | "userId" | "state" | "row" | "event">,
): Promise<Facts> {
  const { app, userId, state, event } = known;
  const db = deps.database.reads;
  const user = qualify(app.name, userId);
  const job = NotificationJob.create({
    app: app.name,
    conversationId: state.ref.id,
    userIds: [userId],
    fromSeq: event.seq,
    toSeq: event.seq,
  });
  const recordsSince = await readRecordsSince(deps);
  const [isVisible, [target], providers, devices, reminder, activity, covering] = await Promise.all([
    isVisibleTo(deps, Caller.user(app, userId), state.ref, event.seq),
    loadTargets(db, deps.apps, [job], "webhook"),
    listProviders(deps, app),
    db.selectFrom("devices").select(["provider", "registered_at"]).where("user", "=", user).execute(),
    loadLastReminder(db, state, user),
    readActivity(deps, user, recordsSince),
    loadCovering(db, user, { ...event, conversationId: state.ref.id }, recordsSince),
  ]);
  const usable = devices.filter((device) => providers.some(({ provider }) => provider === device.provider));
  return {
    ...known,
    ...covering,
    now: Date.now(),
    isVisible,
    recipient: target!.users[0]!,
    hasDeliveredMarks: hasDeliveredMarks(state, deps.settings),
    providers,
    registrations: usable.map((device) => device.registered_at),
    reminder,
    activity,
    recordsSince,
  };
}
