import { internal, type Handler } from "../../api/handler.js";
import { Caller } from "../../auth/caller.js";
import type { Moderators } from "../moderation/moderator.js";
import type { Deps } from "./deps.js";

export function signInHandlers(deps: Deps, moderators: Moderators): Handler[] {
  const { credentials, installation, httpUrl, settings } = deps;
  return [
    internal("internal/authenticate", async (request) => {
      const token = await credentials.check(request.token, request.deviceId);
      const { app, userId, expiresAt } = token;
      const { maxFrameBytes, maxPageItems } = settings;
      const moderator = request.platform ? moderators.get(app) : undefined;
      const passes = !moderator || (await moderator.passesPlatform(Caller.signingIn(app, userId), request.platform));
      return {
        hello: { userId, app: app.name, expiresAt, httpUrl, epoch: installation.epoch, maxFrameBytes, maxPageItems },
        deviceId: token.deviceId,
        issuedAt: Math.min(token.issuedAt, Date.now()),
        revocationVersion: token.version,
        loginPolicy: app.loginPolicy,
        dropPlatform: !passes,
      };
    }),

    internal("internal/listRevocations", ({ afterVersion }) => credentials.revocations.list(afterVersion)),
  ];
}
