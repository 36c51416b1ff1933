import { Refusal } from "../../common/errors.js";
import { internalRow, writeRow, type Row } from "../calls/rows.js";
import type { Context } from "../context.js";

export const sessionRows = ({ credentials, installation, httpUrl, settings }: Context): Row[] => [
  internalRow("internal/authenticate", async ({ token }) => {
    const { app, userId, expiresAt } = await credentials.check(token);
    return { app: app.name, userId, expiresAt };
  }),

  writeRow(["session/hello", "session/renewToken"], async ({ token }, caller) => {
    const { app, userId, expiresAt } = await credentials.check(token);
    if (app !== caller.app || userId !== caller.userId)
      throw new Refusal("TOKEN_INVALID", "This token is another user's. Connect again with it.");
    return {
      userId,
      app: app.name,
      expiresAt,
      httpUrl,
      epoch: installation.epoch,
      maxFrameBytes: settings.maxFrameBytes,
    };
  }),
];
