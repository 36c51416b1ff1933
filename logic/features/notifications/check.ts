// Decides, just before push sends them, which notification jobs still notify whom, and of which message.
import { groupBy } from "../../../common/collections.js";
import { qualify } from "../../../common/ids.js";
import { shortenToBytes } from "../../../common/shorten.js";
import type { NotificationContent, CheckRequest } from "../../../proto/gen/tidings/internal/v1/notifier.js";
import type { Message } from "../../../proto/gen/tidings/v1/event.js";
import type { App } from "../../auth/apps.js";
import type { MessageEvent } from "../../core/model/message.js";
import { EventsBySeq } from "../../core/store/events.js";
import type { Db } from "../../database/database.js";
import { readProfiles } from "../users/profile-rows.js";
import { countBadges } from "./badges.js";
import type { BadgeDeps } from "./deps.js";
import { loadTargets, searchedSpan, type NotificationTarget, type Reachable } from "./recipients.js";
import { decide, ruleAgainstAll, type AppRules, type Rule, type Verdict } from "./rules.js";

/** No device takes more, and it keeps a page of the longest messages to a few megabytes. */
const MAX_TEXT_BYTES = 4000;
const EVENTS_PER_ROUND = 1000;

export type Decided = Verdict & { target: NotificationTarget; user: Reachable };

/** Hears that a rule holds back a user's events from `fromSeq` to `toSeq`. Each user's come newest first. */
export type OnHeld = (target: NotificationTarget, user: Reachable, rule: Rule, fromSeq: number, toSeq: number) => void;

/** Searches each job's events, newest first, in growing steps. The newest message nearly always decides. */
export async function decideAll(
  db: Db,
  targets: NotificationTarget[],
  rulesOf: (app: App) => AppRules,
  now: number,
  onHeld?: OnHeld,
): Promise<Decided[]> {
  const decided: Decided[] = [];
  let searches = targets.map((target) => {
    const { fromSeq, toSeq } = searchedSpan(target.job, target.state);
    return { target, top: toSeq, bottom: fromSeq, users: target.users };
  });
  for (let step = 1; ; step *= 8) {
    searches = searches.filter(({ top, bottom }) => top >= bottom);
    for (const search of searches) {
      const { target, top, bottom } = search;
      search.users = search.users.filter((user) => {
        const rule = ruleAgainstAll(user, top);
        if (rule) onHeld?.(target, user, rule, bottom, top);
        return !rule;
      });
    }
    searches = searches.filter(({ users }) => users.length > 0);
    if (searches.length === 0) return decided;

    const share = Math.min(step, Math.ceil(EVENTS_PER_ROUND / searches.length));
    const places = searches.map(({ target, top, bottom }) =>
      Array.from({ length: Math.min(share, top - bottom + 1) }, (_, i) => [target.state.key, top - i] as const),
    );
    const events = await EventsBySeq.load(db, places.flat());
    searches.forEach((search, i) => {
      const { target } = search;
      const missed = places[i]!.map((place) => events.get(...place)).filter(
        (event): event is MessageEvent => event?.message !== undefined,
      );
      search.top -= share;
      const undecided: Reachable[] = [];
      for (const user of search.users) {
        const verdict = decide(user, missed, rulesOf(target.app), now, (rule, seq) =>
          onHeld?.(target, user, rule, seq, seq),
        );
        if (verdict) decided.push({ ...verdict, target, user });
        else undecided.push(user);
      }
      search.users = undecided;
    });
  }
}

const senderOf = ({ target, event }: Decided) => qualify(target.app.name, event.senderId);

/** Returns a function that gives the name of a message's sender. */
export async function readSenderNames(db: Db, decided: Decided[]): Promise<(each: Decided) => string> {
  const senders = [...new Set(decided.map(senderOf))];
  const profiles = await readProfiles(db, senders);
  const names = new Map(senders.map((sender, i) => [sender, profiles[i]!.name]));
  return (each) => names.get(senderOf(each)) ?? "";
}

export const shownTextOf = ({ text, attachment }: Message) =>
  shortenToBytes(text || (attachment?.name ?? ""), MAX_TEXT_BYTES);

export async function check(
  { database, apps, inboxes }: BadgeDeps,
  { jobs, provider }: CheckRequest,
  now: number,
  onHeld?: OnHeld,
): Promise<NotificationContent[]> {
  const db = database.reads;
  const targets = await loadTargets(db, apps, jobs, provider);
  const decided = await decideAll(db, targets, (app) => app.notifications, now, onHeld);
  const due = decided.filter(({ notBefore }) => !notBefore);
  const badgeUsers = due.filter(({ target }) => target.app.notifications.badges).map(({ user }) => user.user);
  const [nameOf, badges] = await Promise.all([
    readSenderNames(db, due),
    countBadges(db, inboxes, [...new Set(badgeUsers)]),
  ]);

  return [...groupBy(decided, ({ target, event }) => `${target.index} ${event.seq}`).values()].map((group) => {
    const { target, event, notBefore = 0 } = group[0]!;
    const { message } = event;
    const isShown = !notBefore && group.some(({ previews }) => previews);
    return {
      jobIndex: target.index,
      seq: event.seq,
      notBefore,
      messageId: message.messageId,
      sentAt: event.sentAt,
      senderId: event.senderId,
      senderName: nameOf(group[0]!),
      conversationName: target.state.settings.name,
      type: message.type,
      text: isShown ? shownTextOf(message) : "",
      urgent: message.urgent,
      threadSeq: message.threadSeq,
      badgeOnly: false,
      recipients: group.map(({ user: { userId, user, devices }, previews, mentioned }) => ({
        userId,
        previews,
        mentioned,
        badge: notBefore ? undefined : badges.get(user),
        badgeVersion: 0,
        devices,
      })),
    };
  });
}
