// A player finishes many matches. Their rooms are in no list, so nothing else would ever take them out of the store.
import { kindOf } from "../base/ids.js";
import type { ConversationCache } from "./conversation-cache.js";

/** The last few stay for a while, for a screen that shows how a match ended. */
export const MAX_ENDED_ROOMS = 20;
export const ENDED_ROOM_MS = 24 * 60 * 60_000;

export const isEndedRoom = ({ id, info }: ConversationCache) => info?.state === "none" && kindOf(id) === "room";

/** The rooms that have closed, or that the user has left, and that are too old or too many to keep. */
export function findExpiredRooms(caches: ConversationCache[], now: number): ConversationCache[] {
  const newestFirst = caches.filter(isEndedRoom).sort((a, b) => b.lastEventAt - a.lastEventAt);
  return newestFirst.filter((cache, index) => index >= MAX_ENDED_ROOMS || cache.lastEventAt < now - ENDED_ROOM_MS);
}
