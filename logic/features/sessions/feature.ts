// Sessions: signing connections in for connect, and signing users out, banning them or silencing them in the app.
import { Dependencies } from "../../../common/dependencies.js";
import type { Feature } from "../../api/feature.js";
import { TRUST_MS } from "../../auth/revocations.js";
import type { Moderators } from "../moderation/moderator.js";
import type { Deps } from "./deps.js";
import { sessionAppSettings } from "./settings.js";
import { signInHandlers } from "./sign-in.js";
import { signOut, signOutHandlers } from "./sign-out.js";
import { eraseReasons, readStanding, standingHandlers } from "./standing.js";

/** Keys are cached, so a JWKS can be down long before a sign-in shows it. `tidings status` fetches it itself. */
function listKeySets({ apps, metrics }: Deps): void {
  for (const { name, jwks } of apps.all) {
    if (jwks) Dependencies.of(metrics).named(`JWKS of app ${name}`, { jwksUrl: jwks.url });
  }
}

export const sessionsFeature = {
  appSettings: sessionAppSettings,
  create(deps: Deps, { moderators }: { moderators: Moderators }) {
    const { catchUp } = deps.credentials.revocations;
    listKeySets(deps);
    return {
      handlers: [...signInHandlers(deps, moderators), ...signOutHandlers(deps), ...standingHandlers(deps)],
      // It also runs while nobody calls, so that each sign-out's arrival is timed, even if the clock is wrong.
      jobs: [{ name: "read the revocations", pauseMs: TRUST_MS, run: catchUp }],
      start: catchUp,
      async eraseUser(user) {
        await signOut(deps, user);
        await eraseReasons(deps.database.writes, user);
      },
      exportUser: async (user) => ({ standing: await readStanding(deps.database.reads, user) }),
    };
  },
} satisfies Feature;
