import type { FastifyInstance } from "fastify";
import { isObject } from "../common/codec/json.js";
import { Refusal } from "../common/errors.js";
import { servePage } from "../common/http/page.js";
import { isId } from "../common/ids.js";
import { isSameSecret } from "../common/secrets.js";

export interface DevPage {
  /** Whoever has it can sign in as any user. */
  key: string;
  wsUrl: string;
  /** Where the page may send and fetch files. */
  fileOrigins: string[];
  sign(userId: string): string;
  onSignIn(userId: string): void;
}

/** Serves the chat page, and stands in for the backend that would give it tokens. */
export function addDevPage(port: FastifyInstance, page: DevPage): void {
  const origins = ["'self'", ...page.fileOrigins].join(" ");
  servePage(port, "/", new URL("../web/page/", import.meta.url), [
    `img-src ${origins} data:`,
    `connect-src ${origins} ${new URL(page.wsUrl).origin}`,
  ]);

  port.addContentTypeParser("application/json", { parseAs: "string" }, port.getDefaultJsonParser("error", "error"));
  port.post("/dev/token", ({ body }, reply) => {
    const { key, userId } = isObject(body) ? body : {};
    if (typeof key !== "string" || !isSameSecret(key, page.key))
      throw new Refusal("TOKEN_INVALID", "Open the link that “tidings dev” printed: it holds the key to this page.");
    if (typeof userId !== "string" || !isId(userId) || !userId.isWellFormed())
      throw new Refusal("INVALID_FIELD", "A name is 1 to 128 bytes, without control characters.");
    page.onSignIn(userId);
    return reply.header("cache-control", "no-store").send({ token: page.sign(userId), url: page.wsUrl });
  });
}
