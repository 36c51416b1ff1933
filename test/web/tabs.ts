import { type Browser, type BrowserContext, chromium, type Page } from "playwright-core";
import { locate } from "../../stack/programs.js";
import { type TestServer, until, WAIT_MS } from "../support/index.js";

export const WIDE = { width: 1200, height: 780 };
export const NARROW = { width: 375, height: 700 };

/** A real 1 × 1 picture. */
export const PNG = Buffer.from(
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==",
  "base64",
);

/** One user at the chat page. */
export class Tab {
  constructor(readonly page: Page) {}

  get composer() {
    return this.page.getByRole("textbox", { name: "Message" });
  }

  button(name: string) {
    return this.page.getByRole("button", { name, exact: true });
  }

  /** The message whose own text, or file name, holds `text`. */
  message(text: string) {
    return this.page.locator("article", { has: this.page.locator(".text, .attachment", { hasText: text }) });
  }

  row(title: string) {
    return this.page.locator(".row", { has: this.page.locator(".title", { hasText: title }) });
  }

  texts(): Promise<string[]> {
    return this.page.locator("article .text").allTextContents();
  }

  async signIn(name: string): Promise<this> {
    await this.page.getByLabel("Your name").fill(name);
    await this.page.keyboard.press("Enter");
    await this.page.getByText("Connected", { exact: true }).waitFor({ state: "attached" });
    return this;
  }

  async writeTo(name: string): Promise<void> {
    await this.button("New chat").click();
    await this.page.getByLabel("Write to").fill(name);
    await this.page.keyboard.press("Enter");
    await this.page.getByRole("heading", { name }).waitFor();
  }

  async say(text: string): Promise<void> {
    await this.composer.fill(text);
    await this.composer.press("Enter");
  }

  async act(text: string, action: string): Promise<void> {
    await this.message(text).hover();
    await this.message(text).getByRole("group").getByRole("button", { name: action }).click();
  }

  attach(name: string, mimeType: string, buffer: Buffer): Promise<void> {
    return this.page.locator("input[type=file]").setInputFiles({ name, mimeType, buffer });
  }
}

/** Opens the page that `tidings dev` links to. A script error, a dialog or a breach of the page's policy fails the test. */
export function useTabs(server: TestServer) {
  let browser: Browser;
  const problems: string[] = [];
  beforeAll(async () => {
    browser = await chromium.launch({ executablePath: locate("chromium") });
  });
  afterAll(() => browser.close());
  afterEach(async () => {
    await Promise.all(browser.contexts().map((context) => context.close()));
    expect(problems.splice(0)).toEqual([]);
  });

  const link = () => until("the link", () => /http:\S+#key=\w+/.exec(server.nodes[0]!.output)?.[0]);

  async function open(options: { viewport?: typeof WIDE; context?: BrowserContext; url?: string } = {}): Promise<Tab> {
    const context = options.context ?? (await browser.newContext({ viewport: options.viewport ?? WIDE }));
    context.setDefaultTimeout(WAIT_MS);
    const page = await context.newPage();
    page.on("pageerror", (error) => problems.push(String(error.stack)));
    page.on("dialog", (dialog) => problems.push(`A dialog: ${dialog.message()}`));
    page.on("console", (line) => line.text().includes("Content Security Policy") && problems.push(line.text()));
    await page.goto(options.url ?? (await link()));
    return new Tab(page);
  }

  return { open, link, signIn: async (name: string, viewport = WIDE) => (await open({ viewport })).signIn(name) };
}
