// What subscriptions need to know about the calls `watchPresence` and `watchProfiles`.
import { frameOf } from "../../common/codec/frames.js";
import { decode, encode } from "../../common/codec/protobuf.js";
import { unqualify, type Qualified } from "../../common/ids.js";
import { PRESENCE_OF, PROFILE_OF } from "../../common/topics.js";
import type { Answer, ForwardedCall } from "../../proto/gen/tidings/internal/v1/tiers.js";
import { UsersRequest } from "../../proto/gen/tidings/v1/basics.js";
import { Presences } from "../../proto/gen/tidings/v1/presence.js";
import { Frame } from "../transport/frame.js";

export const isPresenceWatch = (topic: Qualified) => unqualify(topic).startsWith(PRESENCE_OF);
export const isProfileWatch = (topic: Qualified) => unqualify(topic).startsWith(PROFILE_OF);

const watchedIn = (topic: Qualified) =>
  unqualify(topic).slice((isProfileWatch(topic) ? PROFILE_OF : PRESENCE_OF).length);

/** The same call for one topic alone, so that checking it again costs the watcher little. Both requests begin with `userIds`. */
export const narrowedTo = (topic: Qualified, call: ForwardedCall): ForwardedCall => ({
  ...call,
  params: encode(UsersRequest, { userIds: [watchedIn(topic)] }),
});

/** The presence that an answer gives for a topic, as a change that is no older than `changedAt`. */
export function presenceFrame(topic: Qualified, { result }: Answer, changedAt: number): Frame {
  const presence = decode(Presences, result).items.find(({ userId }) => userId === watchedIn(topic))!;
  return new Frame(frameOf({ presence: { ...presence, changedAt: Math.max(presence.changedAt, changedAt) } }));
}
