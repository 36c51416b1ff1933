import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { buildSync } from "esbuild";
import { type Browser, launch, type Page } from "puppeteer-core";
import { ROOT } from "../../stack/node.js";
import { locate } from "../../stack/programs.js";
import { WAIT_MS } from "../support/index.js";

export type BrowserName = "chromium" | "firefox";

/** Browsers treat loopback as secure, but not a name that leads there. A page under this name has no Web Locks. */
export const PLAIN_HOST = "chat.test";

/** The most that the whole SDK may weigh in a bundle, with its dependencies. */
export const MAX_GZIPPED_BYTES = 55_000;

const SOCKET_NOTICE = /(establish a connection to the server at|The connection to) ws:/;

/** Puppeteer drives them, because Playwright needs a Firefox of its own. */
const LAUNCH = {
  chromium: { browser: "chrome", args: ["--no-sandbox", `--host-resolver-rules=MAP ${PLAIN_HOST} 127.0.0.1`] },
  firefox: { browser: "firefox", extraPrefsFirefox: { "network.dns.localDomains": PLAIN_HOST } },
} satisfies Record<BrowserName, Parameters<typeof launch>[0]>;

/** Bundles a program for browsers, in which `@tidings/client` is the built package. */
export function bundle(source: string, options: { minify?: boolean; conditions?: string[] } = {}): string {
  const stdin = { contents: source, resolveDir: ROOT, loader: "jsx" as const };
  return buildSync({ stdin, bundle: true, write: false, jsx: "automatic", ...options }).outputFiles[0]!.text;
}

/** One browser for the enclosing `describe`, and a site that `respond` serves. A script error fails the test. */
export function useBrowser(name: BrowserName, respond: (url: URL) => string) {
  let browser: Browser;
  const pages: Page[] = [];
  const problems: string[] = [];
  const site = createServer((request, response) => {
    const url = new URL(request.url!, "http://site");
    response.setHeader("content-type", url.pathname.endsWith(".js") ? "text/javascript" : "text/html; charset=utf-8");
    response.end(respond(url));
  });

  beforeAll(async () => {
    await once(site.listen(0, "127.0.0.1"), "listening");
    browser = await launch({ executablePath: locate(name), timeout: WAIT_MS, ...LAUNCH[name] });
  });
  afterEach(async () => {
    for (const page of pages.splice(0)) if (!page.isClosed()) await page.close();
    expect(problems.splice(0)).toEqual([]);
  });
  afterAll(async () => {
    await browser.close();
    site.close().closeAllConnections();
  });

  return async function open(host: string, path = "/"): Promise<Page> {
    const page = await browser.newPage();
    pages.push(page);
    // Firefox reports a socket that the test has cut as an error of the page.
    page.on("pageerror", (error) => SOCKET_NOTICE.test(String(error)) || problems.push(String(error)));
    await page.goto(`http://${host}:${(site.address() as AddressInfo).port}${path}`, { timeout: WAIT_MS });
    return page;
  };
}
