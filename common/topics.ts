/** The topic that every session of an app has. A lobby's topic is its conversation id. */
export const EVERYONE = "*";

/** This prefix and a user's id make the topic of the sessions that watch that user's presence. */
export const PRESENCE_OF = "presence:";

/** The same for those that watch the user's profile. */
export const PROFILE_OF = "profile:";

/** A lobby goes back to direct push once it has been calm for this long. */
export const LOBBY_CALM_MS = 5000;
