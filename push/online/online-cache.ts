import type { Qualified } from "../../common/ids.js";

/** A connect node that holds sessions of a user. The node may have died since. */
export interface Place {
  incarnation: string;
  /** Their `AnnouncedSession`s there, as JSON. */
  sessions: string;
}

export const NOWHERE: readonly Place[] = [];

/** Where users are. An answer reflects at least every change that was applied before it was asked for. */
export interface OnlineCache {
  /** The places of each user, in the order asked. Rejects when it cannot tell. */
  find(users: readonly Qualified[]): Promise<(readonly Place[])[]>;
  /** `sessions` is empty when the user has left that node. */
  apply(user: Qualified, place: Place): void;
  /** Changes may have been missed. */
  distrust(): void;
}

export function withChange(places: readonly Place[], change: Place): readonly Place[] {
  const others = places.filter(({ incarnation }) => incarnation !== change.incarnation);
  return change.sessions ? others.concat(change) : others.length > 0 ? others : NOWHERE;
}
