// What the WebSocket port and the public HTTP port have in common.
import { integer, text } from "./settings.js";
import { publicTlsSettings } from "./tls.js";

const isOrigin = (origin: string) => /^[a-z][a-z\d+.-]*:\/\/[^/\s*]+$/.test(origin);

export const publicPortSettings = {
  ...publicTlsSettings,
  rateLimit: integer(0).default(50).describe("Calls a second per user, with a burst of ten times that. 0 is off."),
  maxFrameBytes: integer(1024, 1 << 24)
    .default(256 * 1024)
    .describe("The largest WebSocket frame or HTTP body that a user may send."),
  allowedOrigins: text()
    .refine((list) => originsIn(list).every(isOrigin), {
      error: "must be origins such as https://app.example.com, with commas between them",
    })
    .optional()
    .describe(
      "The origins of the pages that may connect, with commas between them. By default any: the credential is a token, never a cookie.",
    ),
};

const originsIn = (list: string) =>
  list
    .toLowerCase()
    .split(/[\s,]+/)
    .filter(Boolean)
    .map((origin) => origin.replace(/\/$/, ""));

/** Only browsers send an origin, so a request without one passes. */
export function originCheck(allowedOrigins: string | undefined): (origin: string | undefined) => boolean {
  const allowed = allowedOrigins === undefined ? undefined : new Set(originsIn(allowedOrigins));
  return (origin) => !origin || !allowed || allowed.has(origin.toLowerCase());
}
