import { internal, type Handler } from "../../api/handler.js";
import type { Deps } from "./deps.js";

export function signInHandlers(deps: Deps): Handler[] {
  const { credentials, installation, httpUrl, settings } = deps;
  return [
    internal("internal/authenticate", async (request) => {
      const token = await credentials.check(request.token, request.deviceId);
      const { app, userId, expiresAt } = token;
      const { maxFrameBytes, maxPageItems } = settings;
      return {
        hello: { userId, app: app.name, expiresAt, httpUrl, epoch: installation.epoch, maxFrameBytes, maxPageItems },
        deviceId: token.deviceId,
        issuedAt: Math.min(token.issuedAt, Date.now()),
        revocationVersion: token.version,
        loginPolicy: app.loginPolicy,
      };
    }),

    internal("internal/listRevocations", ({ afterVersion }) => credentials.revocations.list(afterVersion)),
  ];
}
