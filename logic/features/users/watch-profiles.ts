import { encode } from "../../../common/codec/protobuf.js";
import { tooLarge } from "../../../common/errors.js";
import { VersionedProfile } from "../../../proto/gen/tidings/v1/people.js";
import { lookupCost } from "../../api/costs.js";
import { query, type Handler } from "../../api/handler.js";
import type { Deps } from "./deps.js";
import { profileTopicOf } from "./profile-announcements.js";
import { readVersionedProfiles } from "./profile-rows.js";
import { loadTies } from "./ties.js";

const MAX_USERS = 100;

/**
 * Connect subscribes the session between this method's two rounds. Across a block the profile is returned, as by
 * `getProfiles`, but its changes are withheld: their timing would show when the user is active.
 */
export const watchProfilesHandler = ({ database, limits }: Deps): Handler =>
  query(["session/watchProfiles"], lookupCost, async (request, caller) => {
    const usersIn = (field: "userIds" | "unwatchIds") => {
      if (request[field].length > MAX_USERS) throw tooLarge(field, MAX_USERS, "items");
      return request[field].map((userId, i) => caller.userNamed(`${field}[${i}]`, userId));
    };
    const users = usersIn("userIds");
    if (!caller.subscribed) {
      const subscribe = [...new Set(users)].map(profileTopicOf);
      caller.effect = { unsubscribe: usersIn("unwatchIds").map(profileTopicOf), subscribe };
      return { items: [] };
    }
    const [profiles, ties] = await Promise.all([
      readVersionedProfiles(database.reads, users),
      loadTies(database.reads, { user: caller.user, otherIds: request.userIds }),
    ]);
    const blocked = users.filter((_user, i) => ties.get(request.userIds[i]!) === "blocked");
    if (blocked.length > 0) caller.effect = { withhold: blocked.map(profileTopicOf) };
    return { items: limits.fitPage(profiles, (profile) => encode(VersionedProfile, profile).length) };
  });
