import { isOfFirstRelease } from "../../../common/cluster/cluster.js";
import { Refusal } from "../../../common/errors.js";
import type { AdmitReply } from "../messages/send.js";
import type { Deps } from "./deps.js";
import { MAX_MENTIONED_FOLLOWERS } from "./new-followers.js";
import type { FollowTrimmer } from "./quota.js";
import { requireHasThreads } from "./rules.js";

export const replyAdmitter =
  ({ cluster }: Deps, trimmer: FollowTrimmer): AdmitReply =>
  (ref, caller, mentions) => {
    requireHasThreads(ref);
    // Such a node would take a reply out of its thread whenever it stored an edit or a reaction.
    if (cluster.nodes("logic").some((node) => node.address !== cluster.self.address && isOfFirstRelease(node)))
      throw new Refusal("NOT_CONFIGURED", "Threads can be used once no logic node runs release 0.1.0.");
    trimmer.note(caller.app, [caller.userId, ...mentions.slice(0, MAX_MENTIONED_FOLLOWERS)]);
  };
