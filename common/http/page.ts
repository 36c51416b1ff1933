import { readFile } from "node:fs/promises";
import type { FastifyInstance } from "fastify";

/** Each path of a page, and the file and type that it serves. web/build.js writes them. */
const FILES = {
  "": ["index.html", "text/html; charset=utf-8"],
  "main.js": ["main.js", "text/javascript"],
  "main.css": ["main.css", "text/css"],
  "icon.svg": ["icon.svg", "image/svg+xml"],
} as const;

const STRICT_POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
];

/** Serves a built page at `path`, which ends in a slash. `directives` are added to a policy that allows only its own code. */
export function servePage(port: FastifyInstance, path: string, folder: URL, directives: string[]): void {
  const headers = {
    "content-security-policy": [...STRICT_POLICY, ...directives].join("; "),
    "x-content-type-options": "nosniff",
    "referrer-policy": "no-referrer",
    "cache-control": "no-cache",
  };
  for (const [route, [name, type]] of Object.entries(FILES)) {
    port.get(path + route, async (_request, reply) =>
      reply
        .headers(headers)
        .type(type)
        .send(await readFile(new URL(name, folder))),
    );
  }
}
