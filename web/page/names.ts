// The page has one signed-in client at a time, so any part of it can name a user without being handed that client.
import type { People, Profile } from "@tidings/client";

const SYSTEM_NAME = "System";

let people: People | undefined;

export function takeNamesFrom(source: People): void {
  people = source;
}

export const profileOf = (userId: string): Profile | undefined => people?.profileOf(userId);

/** Until their profile has come, or if it has no name, a user goes by their id. */
export const nameOf = (userId: string) => (profileOf(userId)?.name.trim() ?? "") || userId || SYSTEM_NAME;
